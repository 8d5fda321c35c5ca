package history

import (
	"strings"

	"harness/internal/logs"
	"harness/internal/paths"
	"harness/ledger"
)

// Record returns one run, with its derived fields.
func (h *History) Record(name string, id int64) (ledger.Run, error) {
	run, err := h.find(name, id)
	if err == nil {
		h.Decorate(&run)
	}
	return run, err
}

// Printed is the end of a run's own log, at most limit bytes, without our lifecycle lines.
func (h *History) Printed(run ledger.Run, limit int) (string, error) {
	const shortLine = 16
	text, _, err := logs.Tail(h.path(run, paths.RunLog), logs.Query{Lines: limit / shortLine, OneRun: true})
	var printed strings.Builder
	for line := range strings.Lines(text) {
		if _, ours := parseNote(line); !ours {
			printed.WriteString(line)
		}
	}
	if text = printed.String(); len(text) > limit {
		text = text[len(text)-limit:]
		if _, whole, _ := strings.Cut(text, "\n"); whole != "" {
			text = whole
		}
	}
	return strings.ToValidUTF8(text, ""), err
}
