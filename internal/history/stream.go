package history

import (
	"bufio"
	"cmp"
	"errors"
	"io"
	"slices"
	"strings"

	"harness/internal/agent"
	"harness/internal/config"
	"harness/internal/logs"
	"harness/internal/paths"
	"harness/ledger"
)

const (
	maxStreamLine = 64 << 10 // shown
	maxStreamTail = 8 << 20
)

func agentOf(run ledger.Run) string {
	if run.Agent == "" && len(run.Sessions) > 0 {
		return run.Sessions[0].Adapter
	}
	return run.Agent
}

// renderStream returns the end of an agent's stdout as readable lines, or as it is if none of it can be read.
func (h *History) renderStream(run ledger.Run) ([]string, error) {
	path := h.path(run, paths.RunStream)
	file, err := logs.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var tail streamTail
	// Records that name no agent are from a time when only Claude Code streamed.
	format := agent.StreamFormatter(cmp.Or(config.Kind(agentOf(run)), config.KindClaudeCode))
	for in := bufio.NewReader(file); format != nil; {
		line, err := in.ReadBytes('\n')
		if errors.Is(err, io.EOF) && (len(line) == 0 || run.Open()) {
			break
		} else if err != nil && !errors.Is(err, io.EOF) {
			return nil, err
		}
		for _, shown := range format(line) {
			tail.add(shown)
		}
	}
	if len(tail.lines) > 0 {
		return slices.Collect(strings.Lines(safe(strings.Join(tail.lines, "")))), nil
	}
	text, _, err := logs.Tail(path, logs.Query{OneRun: true})
	for line := range strings.Lines(text) {
		tail.add(strings.TrimSuffix(line, "\n"))
	}
	return tail.lines, err
}

type streamTail struct {
	lines []string
	bytes int
}

func (t *streamTail) add(line string) {
	if len(line) > maxStreamLine {
		line = strings.ToValidUTF8(line[:maxStreamLine], "") + "…"
	}
	t.lines, t.bytes = append(t.lines, line+"\n"), t.bytes+len(line)+1
	for t.bytes > maxStreamTail {
		t.lines, t.bytes = t.lines[1:], t.bytes-len(t.lines[0])
	}
}
