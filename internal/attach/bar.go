package attach

import (
	"fmt"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"harness/internal/screen"
	"harness/internal/ui"
)

const (
	resetStyle = "\x1b[0m"
	reverse    = "\x1b[7m"
	barColors  = "\x1b[38;5;252;48;5;236m"
)

// renderBar fills exactly cols cells. Hints are cut first, from the least needed on.
func (s *session) renderBar(cols int) string {
	base, theme := reverse, (*ui.Theme)(nil)
	if hasColor(s.Theme) && !s.flash {
		base, theme = barColors, s.Theme.On(ui.DarkBackground)
	}
	left := theme.Line(s.barStatus()...)
	if logo := " ⬡ harness"; ansi.StringWidth(logo+left) < cols-len("^b d detach  ? help ") {
		left = theme.Paint(ui.Accent, logo) + left
	}
	left = ansi.Truncate(left, cols, "…")
	room := cols - ansi.StringWidth(left)
	right := ""
	for lead, hints := s.barHints(); len(hints) > 0; hints = hints[1:] {
		if text := "  " + lead + strings.Join(hints, "  ") + " "; ui.Width(text) <= room {
			right = text
			break
		}
	}
	bar := left + strings.Repeat(" ", room-ui.Width(right)) + right
	return base + strings.ReplaceAll(bar, resetStyle, resetStyle+base) + resetStyle
}

func hasColor(theme *ui.Theme) bool { return theme.Paint(ui.Good, "x") != "x" }

func (s *session) barStatus() []ui.Span {
	var spans []ui.Span
	add := func(span ui.Span) {
		if span.Text != "" {
			spans = append(spans, ui.Plain.Of(" "), span, ui.Plain.Of(" "))
		}
	}
	if s.keyboard.pending {
		add(ui.Warn.Of(keyLabel(s.prefix)))
	}
	if back, ok := s.overlay.(*scrollback); ok {
		add(ui.Strong.Of(back.status(s.Name)))
		return spans
	}
	where := "attached: " + s.Name
	if i := s.position(); i >= 0 && s.notice == "" {
		where += fmt.Sprintf(" · %d of %d", i+1, len(s.fleet))
	}
	add(ui.Strong.Of(where))
	if h := s.harness(); s.offline {
		add(ui.Warn.Of("◌ reconnecting to the daemon"))
	} else if h.Name != "" {
		add(ui.State(&h))
	}
	if s.ReadOnly {
		add(ui.Plain.Of("👁 read-only"))
	}
	if s.view.piped && s.view.raw {
		add(ui.Plain.Of("raw"))
	}
	add(ui.Warn.Of(s.notice))
	return spans
}

func (s *session) barHints() (lead string, hints []string) {
	if s.overlay != nil {
		return "", s.overlay.hints()
	}
	if !s.ReadOnly {
		hints = append(hints, "s start", "r restart")
	}
	hints = append(hints, "h prev", "l next", "[ scrollback")
	if s.view.piped && s.view.format != nil {
		hints = append(hints, "f format")
	}
	return keyLabel(s.prefix) + " ", append(hints, "? help", "d detach")
}

// keyLabel is a prefix key as the bar and the help write it.
func keyLabel(key screen.Key) string {
	label := string(key.Code)
	if key.Code == ' ' {
		label = "space"
	}
	if key.Modifiers&screen.Ctrl != 0 {
		label = "^" + label
	}
	if key.Modifiers&screen.Alt != 0 {
		label = "alt-" + label
	}
	return label
}
