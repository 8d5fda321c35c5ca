package tui

import (
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/charmbracelet/x/ansi"

	"harness/internal/api"
	"harness/internal/reconnect"
	"harness/internal/ui"
	"harness/internal/wait"
)

const (
	keptLogLines = 5000
	// longestLogLine, in bytes, keeps one line from costing a frame its time.
	longestLogLine = 4 << 10
)

// logTail is the end of a log that is being followed.
type logTail struct {
	changed chan struct{}

	mu    sync.Mutex
	lines []string
	err   error
}

func followLog(ctx context.Context, client *api.Client, request api.LogsRequest) *logTail {
	t := &logTail{changed: make(chan struct{}, 1)}
	go func() {
		defer close(t.changed)
		for {
			err := reconnect.Through(ctx, client, func() error { return t.follow(ctx, client, request) })
			t.update(func() { t.err = err })
			if !reconnect.Away(err) || !wait.Sleep(ctx, lastRetry) {
				return
			}
		}
	}()
	return t
}

func (t *logTail) follow(ctx context.Context, client *api.Client, request api.LogsRequest) error {
	afresh := true
	return api.FollowLogs.Follow(ctx, client, request, func(reply api.LogsReply) error {
		lines := slices.Clone(reply.Notices)
		for line := range strings.Lines(reply.Text) {
			lines = append(lines, strings.TrimSuffix(line, "\n"))
		}
		lines = keepLast(lines, keptLogLines)
		for i, line := range lines {
			if len(line) > longestLogLine {
				line = strings.ToValidUTF8(line[:longestLogLine], "") + "…"
			}
			lines[i] = ui.Clean(strings.ReplaceAll(line, "\t", "    "))
		}
		t.update(func() {
			if afresh {
				t.lines, t.err, afresh = nil, nil, false
			}
			t.lines = keepLast(append(t.lines, lines...), keptLogLines)
		})
		return nil
	})
}

func (t *logTail) update(change func()) {
	t.mu.Lock()
	change()
	t.mu.Unlock()
	select {
	case t.changed <- struct{}{}:
	default:
	}
}

func (t *logTail) Changed() <-chan struct{} { return t.changed }

func (t *logTail) Err() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.err
}

// Rows is the last rows of the log, wrapped: at most height of them.
func (t *logTail) Rows(width, height int) (rows []string) {
	t.mu.Lock()
	lines := keepLast(t.lines, height)
	t.mu.Unlock()
	for _, line := range lines {
		if len(line) <= width {
			rows = append(rows, line)
		} else {
			rows = append(rows, strings.Split(ansi.Hardwrap(line, max(width, 2), true), "\n")...)
		}
	}
	return keepLast(rows, height)
}
