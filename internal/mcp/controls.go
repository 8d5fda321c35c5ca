package mcp

import (
	"context"
	"errors"
	"fmt"
	"time"

	"harness/internal/api"
	"harness/internal/problem"
	"harness/internal/reconnect"
)

const (
	defaultWait = 10 * time.Minute
	longestWait = 24 * time.Hour
	codeTimeout = "timeout"
)

func (s *server) addControls() error {
	return errors.Join(
		add(s, api.Changes, "start", "Start a harness and keep it enabled. On a job, re-arm its schedule and run it.", s.lifecycle(api.Start)),
		add(s, api.Changes, "stop", "Stop a harness and keep it down. On a job, cancel the run and disarm its schedule.", s.lifecycle(api.Stop)),
		add(s, api.Changes, "restart", "Stop a harness and start it again with its current config.", s.lifecycle(api.Restart)),
		add(s, api.Changes, "trigger", "Run a scheduled or triggered harness now, and optionally wait for its outcome.", s.trigger),
		add(s, api.Changes, "send", "Paste text into a harness's terminal and submit it, then press keys. Text is refused while a dialog is up.", s.send),
		add(s, api.Changes, "wait", "Wait until a harness is idle, waiting, running or stopped, or until its screen matches a pattern.", s.wait),
	)
}

func (s *server) lifecycle(op api.Op[api.LifecycleRequest, api.Transition]) func(context.Context, named) (api.Harness, error) {
	return func(ctx context.Context, in named) (api.Harness, error) {
		transition, err := op.Call(ctx, s.client, api.LifecycleRequest{Name: in.Name})
		return transition.Harness, err
	}
}

func waitLimit(seconds int) (time.Duration, error) {
	switch {
	case seconds == 0:
		return defaultWait, nil
	case seconds < 0 || seconds > int(longestWait.Seconds()):
		return 0, fmt.Errorf("wait_seconds is from 1 to %.0f", longestWait.Seconds())
	}
	return time.Duration(seconds) * time.Second, nil
}

// await performs an operation that blocks, for at most limit and across a daemon restart.
func await[In, Out any](ctx context.Context, s *server, limit time.Duration, op api.Op[In, Out], in In) (Out, error) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	out, err := reconnect.Call(ctx, s.client, op, in)
	if errors.Is(err, context.DeadlineExceeded) {
		err = problem.Newf(codeTimeout, "still waiting after %s; nothing was stopped", limit)
	}
	return out, err
}

type triggerArguments struct {
	named
	Wait        bool `json:"wait,omitempty" jsonschema:"return when the run has ended"`
	WaitSeconds int  `json:"wait_seconds,omitempty" jsonschema:"the longest wait; 600 by default"`
}

// triggerResult is the decision alone or, after a wait, the decision and what came of it.
type triggerResult struct {
	Name      string         `json:"name,omitempty"`
	Decision  api.Decision   `json:"decision,omitempty"`
	Trigger   *api.Triggered `json:"trigger,omitempty"`
	Run       *api.Run       `json:"run,omitempty"`
	WaitError string         `json:"wait_error,omitempty"`
}

func (s *server) trigger(ctx context.Context, in triggerArguments) (triggerResult, error) {
	limit, err := waitLimit(in.WaitSeconds)
	if err != nil {
		return triggerResult{}, err
	}
	t, err := api.Trigger.Call(ctx, s.client, api.TriggerRequest{Name: in.Name})
	switch {
	case err != nil || !in.Wait:
		return triggerResult{Name: t.Name, Decision: t.Decision, Run: t.Run}, err
	case t.Decision == api.Skipped:
		return triggerResult{Trigger: &t, Run: t.Run}, nil
	}
	request := api.AwaitRequest{Name: t.Name, Firing: t.Firing}
	if t.Run != nil {
		request.RunID = t.Run.ID
	}
	run, err := await(ctx, s, limit, api.AwaitRun, request)
	if err != nil { // the trigger itself worked, and must not be repeated
		return triggerResult{Trigger: &t, WaitError: err.Error()}, nil
	}
	return triggerResult{Trigger: &t, Run: &run}, nil
}

type sendArguments struct {
	named
	Text    string   `json:"text,omitempty" jsonschema:"pasted as one piece, then submitted"`
	NoEnter bool     `json:"no_enter,omitempty" jsonschema:"do not submit the text"`
	Keys    []string `json:"keys,omitempty" jsonschema:"pressed after the text, such as enter, esc, down, y or ctrl+c"`
	Force   bool     `json:"force,omitempty" jsonschema:"send the text although a dialog is up"`
}

func (s *server) send(ctx context.Context, in sendArguments) (named, error) {
	if in.Text == "" && len(in.Keys) == 0 {
		return named{}, errors.New("give text or keys")
	}
	_, err := api.Send.Call(ctx, s.client, api.SendRequest{Name: in.Name, Text: in.Text, NoEnter: in.NoEnter, Keys: in.Keys, Force: in.Force})
	return in.named, err
}

type waitArguments struct {
	named
	For         string `json:"for,omitempty" jsonschema:"idle, waiting, running or stopped"`
	Text        string `json:"text,omitempty" jsonschema:"instead of for: a regular expression (RE2) that the screen must match"`
	WaitSeconds int    `json:"wait_seconds,omitempty" jsonschema:"the longest wait; 600 by default"`
}

func (s *server) wait(ctx context.Context, in waitArguments) (api.Harness, error) {
	limit, err := waitLimit(in.WaitSeconds)
	if err != nil {
		return api.Harness{}, err
	} else if (in.For == "") == (in.Text == "") {
		return api.Harness{}, errors.New("give either for or text")
	}
	return await(ctx, s, limit, api.Wait, api.WaitRequest{Name: in.Name, For: in.For, Text: in.Text})
}
