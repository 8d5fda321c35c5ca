package mcp

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"harness/internal/api"
)

type named struct {
	Name string `json:"name" jsonschema:"the harness, by its full name as harness_list gives it"`
}

func (s *server) addReads() error {
	return errors.Join(
		add(s, api.Reads, "list", "Every harness with its state, activity, holds and last exit.", listed(s, "harnesses", api.List, api.ListRequest{Children: true})),
		add(s, api.Reads, "describe", "One harness in detail: state, cause of the last failure, config, child processes and viewers.", s.describe),
		add(s, api.Reads, "runs", "Run records, newest first: outcome, exit code, duration, trigger and cost. To page, pass oldest_seq as before_seq.", s.runs),
		add(s, api.Reads, "logs", "What a harness or one of its runs did, as activity entries or as its raw log. Secrets are masked.", s.logs),
		add(s, api.Reads, "capture", "The text on a harness's screen now. It shows a dialog that never reaches the log.", s.capture),
		add(s, api.Reads, "jobs", "Scheduled and triggered harnesses, with their next run and latest result.", listed(s, "jobs", api.Jobs, api.None{})),
		add(s, api.Reads, "triggers", "Webhooks, channels and queues, with state, last event, last error and counters.", listed(s, "sources", api.Sources, api.None{})),
		add(s, api.Reads, "daemon_info", "The daemon's version, uptime, socket and number of harnesses.", s.daemon),
	)
}

// listed is a reply that is a list, as the one member of an object. It is passed on as the daemon wrote it.
func listed[In, Item any](s *server, member string, op api.Op[In, []Item], in In) func(context.Context, api.None) (encoded, error) {
	return func(ctx context.Context, _ api.None) (encoded, error) {
		list, err := op.Raw(ctx, s.client, in)
		if list = bytes.TrimSpace(list); string(list) == "null" {
			list = []byte("[]")
		}
		return slices.Concat([]byte(`{"`+member+`":`), list, []byte("}")), err
	}
}

func (s *server) describe(ctx context.Context, in named) (api.Harness, error) {
	return api.Describe.Call(ctx, s.client, api.NameRequest(in))
}

func (s *server) capture(ctx context.Context, in named) (api.Capture, error) {
	screen, err := api.CaptureScreen.Call(ctx, s.client, api.NameRequest(in))
	screen.ANSI = "" // of no use to a model, and larger than the text
	return screen, err
}

func (s *server) daemon(ctx context.Context, none api.None) (api.Daemon, error) {
	return api.Status.Call(ctx, s.client, none)
}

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
	if in.Limit < 0 || in.Limit > api.MaxRuns {
		return api.RunsPage{}, fmt.Errorf("limit is from 1 to %d", api.MaxRuns)
	} else if in.Limit > 0 {
		request.Limit = in.Limit
	}
	page, err := api.Runs.Call(ctx, s.client, request)
	page.Name = in.Name
	return page, err
}
