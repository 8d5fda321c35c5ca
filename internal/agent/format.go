package agent

import (
	"cmp"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"harness/internal/config"
	"harness/internal/logs"
)

// Format renders an event as one line that cannot control a terminal, without its time.
func Format(e Event) string {
	label, text := string(e.Action), e.Summary
	switch {
	case e.Kind == KindToolResult && e.Error:
		label, text = "failed", strings.TrimSpace(cmp.Or(e.Target, e.Tool)+": "+e.Excerpt)
	case e.Kind == KindToolResult:
		label = "output"
	case e.Kind == KindTool && e.Action == ActionOther:
		label, text = "tool", e.Tool+" "+e.Target
	case e.Kind == KindTool:
		text = cmp.Or(e.Target, e.Tool)
	case e.Kind == KindUsage && e.Tokens != nil:
		label, text = "usage", fmt.Sprintf("%d tokens %s", e.Tokens.Total(), e.Model)
	case e.Action == ActionUserMessage:
		label = "prompt"
	case e.Action == ActionAssistantMessage:
		label = "says"
	}
	if e.Subagent {
		text = "(subagent) " + text
	}
	if e.Ambiguous {
		text = "(ambiguous) " + text
	}
	return strings.TrimSpace(fmt.Sprintf("%-8s %s", oneLine(label), oneLine(text)))
}

// formatWhole is Format, with every line of a message.
func formatWhole(e Event) []string {
	if e.Action != ActionAssistantMessage {
		return []string{Format(e)}
	}
	lines := strings.Split(strings.TrimSpace(logs.Clean(e.Text)), "\n")
	for i, line := range lines {
		label := ""
		if i == 0 {
			label = "says"
		}
		lines[i] = fmt.Sprintf("%-8s %s", label, line)
	}
	return lines
}

func oneLine(text string) string { return strings.Join(strings.Fields(logs.Clean(text)), " ") }

// cut shortens text to about limit bytes, at a character boundary.
func cut(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	for limit > 0 && !utf8.RuneStart(text[limit]) {
		limit--
	}
	return text[:limit] + "…"
}

// StreamFormatter returns a function that renders the lines of one run's stream for a person, in order.
// A line that is not a record is shown as it is. For a kind with no stream, it returns nil.
func StreamFormatter(kind config.Kind) func(line []byte) []string {
	decoder := driverFor(kind).stream
	if decoder == nil {
		return nil
	}
	f, src := &fold{rules: &rules{kind: kind, zone: time.Local}}, &source{Stream: true}
	return func(line []byte) (shown []string) {
		text := strings.TrimRight(string(line), "\r\n")
		if !strings.HasPrefix(text, "{") {
			return []string{f.clean(text, maxMessageBytes)}
		}
		f.decode(src, text, decoder)
		for _, event := range f.events {
			if event.Listed() {
				shown = append(shown, formatWhole(event)...)
			}
		}
		f.events = f.events[:0]
		return shown
	}
}
