package reconcile

import (
	"context"
	"regexp"
	"time"

	"harness/internal/agent"
	"harness/internal/api"
	"harness/internal/broker"
	"harness/internal/problem"
)

// idleQuiet is the silence that makes a plain program idle, and the time that an agent has to take up what it was sent.
const idleQuiet = 2 * time.Second

// Session is the terminal of a harness.
func (f *Fleet) Session(name string) (*broker.Session, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	m, err := f.find(name)
	if err != nil {
		return nil, err
	}
	return m.session, nil
}

// Send types into a running harness. Text is refused while a dialog is up: it would answer it.
func (f *Fleet) Send(ctx context.Context, in api.SendRequest) (api.None, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	m, err := f.findRunning(in.Name)
	if err != nil {
		return api.None{}, err
	}
	if in.Text != "" && !in.Force && m.seen.Activity == agent.Waiting {
		return api.None{}, problem.Newf(api.CodeDialogOpen, "%s is waiting for an answer: %s", m.name, m.seen.Question).
			Fix("answer with --key, or pass --force")
	}
	// An agent that says it is idle shows no dialog, whatever its last answer looks like.
	in.Force = in.Force || m.seen.Activity == agent.Idle
	m.sentAt = time.Now()
	m.sendEnd = m.sentAt
	f.unlocked(func() { err = m.session.Send(ctx, in) })
	m.sendEnd = time.Now()
	return api.None{}, err
}

// Wait returns once a harness is as the request says.
func (f *Fleet) Wait(ctx context.Context, in api.WaitRequest) (api.Harness, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	m, err := f.find(in.Name)
	if err != nil {
		return api.Harness{}, err
	}
	until := func(holds func() bool) error {
		return f.await(ctx, &m.changed, func() bool { return m.gone || holds() })
	}
	switch in.For {
	case "running":
		err = until(func() bool { return m.running() && m.Run.granted })
	case "stopped":
		err = until(func() bool { return m.Run == nil && m.Next == nil && len(m.queue) == 0 })
	case "waiting":
		err = until(func() bool { return m.shown.activity.waitingFor != "" })
	case "idle":
		err = f.awaitIdle(ctx, m)
	case "":
		err = f.awaitText(ctx, m, in.Text)
	default:
		err = problem.Newf(api.CodeBadRequest, "cannot wait for %q", in.For).Fix("use idle, waiting, running or stopped")
	}
	if err == nil && m.gone && in.For != "stopped" {
		err = problem.New(api.CodeUnknownHarness, m.name+" was removed")
	}
	return f.view(m, f.Clock.Now(), false), err
}

func (f *Fleet) awaitText(ctx context.Context, m *member, text string) error {
	pattern, err := regexp.Compile("(?m)" + text)
	if err != nil {
		return problem.Newf(api.CodeBadRequest, "bad --text: %v", err).Fix("write an RE2 regular expression")
	}
	f.unlocked(func() { err = m.session.WaitText(ctx, pattern) })
	return err
}

// awaitIdle believes an agent that has spoken since the last send. A program that reports nothing
// is idle once its output stops; an agent whose state is unknown never is.
func (f *Fleet) awaitIdle(ctx context.Context, m *member) error {
	for !m.gone {
		var wait time.Duration
		switch {
		case !m.running() || m.shown.activity.waitingFor != "":
			wait = time.Hour
		case m.seen.Activity == agent.Idle && m.seen.LastEvent.After(m.sentAt):
			return nil
		case m.seen.Activity == agent.Idle:
			wait = idleQuiet - time.Since(m.sendEnd)
		case m.def.Agent() == "" && !m.seen.Attributed:
			wait = idleQuiet - min(m.session.Info().Idle, time.Since(m.sendEnd))
		default:
			wait = time.Hour
		}
		if wait <= 0 {
			return nil
		}
		patience, cancel := context.WithTimeout(ctx, wait)
		looks := 0
		_ = f.await(patience, &m.changed, func() bool { looks++; return looks > 1 }) // one change, or the wait
		cancel()
		if err := ctx.Err(); err != nil {
			return err
		}
	}
	return nil
}
