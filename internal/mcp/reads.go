package mcp

import (
	"context"
	"errors"
	"fmt"
	"time"

	"harness/internal/api"
)

type named struct {
	Name string `json:"name" jsonschema:"the harness, by its full name as harness_list gives it"`
}

func (s *server) addReads() error {
	return errors.Join(
		add(s, api.Reads, "list", "Every harness with its state, activity, holds and last exit.", s.list),
		add(s, api.Reads, "describe", "One harness in detail: state, cause of the last failure, config, child processes and viewers.", s.describe),
		add(s, api.Reads, "runs", "Run records, newest first: outcome, exit code, duration, trigger and cost. To page, pass oldest_seq as before_seq.", s.runs),
		add(s, api.Reads, "logs", "What a harness or one of its runs did, as activity entries or as its raw log. Secrets are masked.", s.logs),
		add(s, api.Reads, "capture", "The text on a harness's screen now. It shows a dialog that never reaches the log.", s.capture),
		add(s, api.Reads, "jobs", "Scheduled and triggered harnesses, with their next run and latest result.", s.jobs),
		add(s, api.Reads, "triggers", "Webhooks, channels and queues, with state, last event, last error and counters.", s.sources),
		add(s, api.Reads, "daemon_info", "The daemon's version, uptime, socket and number of harnesses.", s.daemon),
	)
}

type harnessList struct {
	Harnesses []api.Harness `json:"harnesses"`
}

func (s *server) list(ctx context.Context, _ api.None) (harnessList, error) {
	harnesses, err := api.List.Call(ctx, s.client, api.ListRequest{Children: true})
	return harnessList{orEmpty(harnesses)}, err
}

func (s *server) describe(ctx context.Context, in named) (api.Harness, error) {
	return api.Describe.Call(ctx, s.client, api.NameRequest(in))
}

func (s *server) capture(ctx context.Context, in named) (api.Capture, error) {
	screen, err := api.CaptureScreen.Call(ctx, s.client, api.NameRequest(in))
	screen.ANSI = "" // of no use to a model, and larger than the text
	return screen, err
}

type jobList struct {
	Jobs []api.Job `json:"jobs"`
}

func (s *server) jobs(ctx context.Context, none api.None) (jobList, error) {
	jobs, err := api.Jobs.Call(ctx, s.client, none)
	return jobList{orEmpty(jobs)}, err
}

type sourceList struct {
	Sources []api.Source `json:"sources"`
}

func (s *server) sources(ctx context.Context, none api.None) (sourceList, error) {
	sources, err := api.Sources.Call(ctx, s.client, none)
	return sourceList{orEmpty(sources)}, err
}

func (s *server) daemon(ctx context.Context, none api.None) (api.Daemon, error) {
	return api.Status.Call(ctx, s.client, none)
}

const maxRuns = 1000

type runsArguments struct {
	Name      string    `json:"name,omitempty" jsonschema:"one harness; all of them by default"`
	Limit     int       `json:"limit,omitempty" jsonschema:"at most this many, up to 1000; 20 with a name, else 50"`
	Since     time.Time `json:"since,omitzero" jsonschema:"started at or after this RFC 3339 time"`
	Until     time.Time `json:"until,omitzero" jsonschema:"started before this RFC 3339 time"`
	Outcomes  []string  `json:"outcomes,omitempty" jsonschema:"such as success, failed, timed_out or skipped"`
	Triggers  []string  `json:"triggers,omitempty" jsonschema:"such as schedule, manual or webhook"`
	BeforeSeq int64     `json:"before_seq,omitempty" jsonschema:"the oldest_seq of the previous page"`
}

func (s *server) runs(ctx context.Context, in runsArguments) (api.RunsPage, error) {
	request := api.RunsRequest{Limit: 50, Since: in.Since, Until: in.Until, Outcomes: in.Outcomes, Triggers: in.Triggers, BeforeSeq: in.BeforeSeq}
	if in.Name != "" {
		request.Names, request.Limit = []string{in.Name}, 20
	}
	if in.Limit < 0 || in.Limit > maxRuns {
		return api.RunsPage{}, fmt.Errorf("limit is from 1 to %d", maxRuns)
	} else if in.Limit > 0 {
		request.Limit = in.Limit
	}
	page, err := api.Runs.Call(ctx, s.client, request)
	page.Name, page.Runs = in.Name, orEmpty(page.Runs)
	return page, err
}
