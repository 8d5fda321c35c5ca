// Package history answers runs, stats and logs from the ledger and the files of
// runs. The daemon serves it, and a client calls it when no daemon runs.
package history

import (
	"errors"
	"path/filepath"

	"harness/internal/api"
	"harness/internal/logs"
	"harness/internal/paths"
	"harness/internal/problem"
	"harness/internal/redact"
	"harness/ledger"
)

// Live is what only a running daemon knows.
type Live interface {
	Known(name string) bool
	Unlogged(name string) []string // masked lines still on the screen
	TraceURL() string              // with {trace_id}, or empty
}

// History is safe for concurrent use.
type History struct {
	layout paths.Layout
	ledger *ledger.Ledger
	live   Live
}

// New returns a History. live is nil when there is no daemon.
func New(layout paths.Layout, records *ledger.Ledger, live Live) *History {
	return &History{layout, records, live}
}

// checkName accepts a harness that exists or has left something behind.
func (h *History) checkName(name string) error {
	if plainName(name) &&
		(h.live != nil && h.live.Known(name) || h.ledger.Summary(name).LastID > 0 || logs.Exists(h.layout.Log(name))) {
		return nil
	}
	if h.live == nil {
		return problem.Newf(api.CodeUnknownHarness, "no harness named %q has run here", name).Fix("see those that have: harness runs --since 90d")
	}
	return problem.Newf(api.CodeUnknownHarness, "no harness named %q", name).Fix("see the names: harness list")
}

// plainName keeps a name from leading out of the state directory.
func plainName(name string) bool { return filepath.IsLocal(name) && filepath.Clean(name) == name }

func (h *History) find(name string, id int64) (ledger.Run, error) {
	run, err := h.ledger.Get(name, id)
	if errors.Is(err, ledger.ErrNotFound) {
		return run, problem.Newf(api.CodeUnknownRun, "%s has no run %d on record", name, id).Fix("see its runs: harness runs " + name)
	}
	return run, err
}

// safe masks stored text again, because the rules may have grown, and keeps it from controlling a terminal.
func safe(text string) string {
	if text == "" {
		return ""
	}
	return redact.String(logs.Clean(text))
}
