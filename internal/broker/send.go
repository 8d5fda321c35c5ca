package broker

import (
	"context"
	"errors"
	"strings"
	"time"

	"harness/internal/api"
	"harness/internal/problem"
	"harness/internal/screen"
	"harness/internal/wait"
)

const (
	// submitPause follows a paste. Agents take an Enter that comes sooner for a part of it.
	submitPause = 200 * time.Millisecond
	// keyPause keeps Escape and the next key from reading as one.
	keyPause = 60 * time.Millisecond
	// readPatience is how long a guest may leave its input unread.
	readPatience = 10 * time.Second
	maxSend      = 4 << 20
)

// Send pastes the text, submits it, and then presses the keys. Two Sends never interleave.
func (s *Session) Send(ctx context.Context, r api.SendRequest) error {
	select {
	case s.sending <- struct{}{}:
		defer func() { <-s.sending }()
	case <-ctx.Done():
		return ctx.Err()
	}
	in, strokes, err := s.encode(r)
	if err != nil {
		return err
	}
	for i, stroke := range strokes {
		if i > 0 && !wait.Sleep(ctx, strokes[i-1].pause) {
			return ctx.Err()
		}
		err := in.deliver(ctx, stroke.bytes, i < len(strokes)-1)
		if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
			return problem.Newf(api.CodeNotRunning, "%s is not reading its terminal: the input waits there, not submitted", s.name).
				Fix("look with `harness capture " + s.name + "`")
		} else if err != nil {
			return err
		}
		if i < len(strokes)-1 && s.input.Load() != in {
			return problem.Newf(api.CodeNotRunning, "%s ended before all the input was sent", s.name)
		}
	}
	return nil
}

// stroke is one write, and the pause before the next.
type stroke struct {
	bytes []byte
	pause time.Duration
}

// encode checks the whole request before any of it is sent.
func (s *Session) encode(r api.SendRequest) (*input, []stroke, error) {
	if len(r.Text) > maxSend {
		return nil, nil, problem.Newf(api.CodeBadRequest, "the text is %d bytes, and the limit is %d", len(r.Text), maxSend).
			Fix("put it in a file and send the file's path")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	in := s.input.Load()
	if in == nil {
		if s.run != nil {
			return nil, nil, problem.Newf(api.CodeNoScreen, "%s runs without a terminal, so it takes no input", s.name)
		}
		return nil, nil, problem.Newf(api.CodeNotRunning, "%s is not running", s.name).Fix("run `harness start " + s.name + "`")
	}
	s.needScreen()
	var strokes []stroke
	text, keys := r.Text, r.Keys
	if text != "" || len(keys) == 0 {
		if question, open := s.dialog(); open && !r.Force {
			return nil, nil, problem.Newf(api.CodeDialogOpen, "%s is showing a dialog, which text would answer blindly: %s", s.name, question).
				Fix("answer it with --key, or send the text anyway with --force")
		}
		if !r.NoEnter {
			text, keys = strings.TrimRight(text, "\r\n"), append([]string{"Enter"}, keys...)
		}
		if text != "" {
			strokes = append(strokes, stroke{s.screen.Paste(text), submitPause})
		}
	}
	for _, name := range keys {
		key, err := s.screen.Key(name)
		if err != nil {
			return nil, nil, problem.New(api.CodeBadRequest, err.Error()).Fix(problem.From(err).Hint)
		}
		strokes = append(strokes, stroke{key, keyPause})
	}
	return in, strokes, nil
}

// dialog trusts a guest that reports its status: its answers may well contain "do you want to".
func (s *Session) dialog() (question string, open bool) {
	status := s.maskStatus(s.screen.Status())
	if status.State != "" && status.State != screen.StateBlocked {
		return "", false
	}
	label, row := screen.Waiting(s.runText())
	if status.State == screen.StateBlocked && status.Message != "" {
		row = status.Message
	}
	return row, status.State == screen.StateBlocked || label != "" && label != "waiting for input"
}

// deliver writes p. If more follows, it waits until the guest has read p, so that the pause is one
// that the guest sees.
func (in *input) deliver(ctx context.Context, p []byte, more bool) error {
	ctx, cancel := context.WithTimeout(ctx, readPatience)
	defer cancel()
	if err := in.write(ctx, p); err != nil {
		return err
	}
	err := in.wait(ctx)
	for err == nil && more && in.source.unread() {
		if !wait.Sleep(ctx, 5*time.Millisecond) { // the kernel has no event for this
			return ctx.Err()
		}
	}
	return err
}
