package ui

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"
)

// None stands in a cell that has no value.
const None = "—"

// Span is text in one tone. Whatever prints a Span cleans its text first.
type Span struct {
	Text string
	Tone Tone
}

// Of returns text in this tone.
func (t Tone) Of(text string) Span { return Span{text, t} }

// Line cleans, paints and joins spans.
func (t *Theme) Line(spans ...Span) string {
	var line strings.Builder
	for _, span := range spans {
		line.WriteString(t.Paint(span.Tone, Clean(span.Text)))
	}
	return line.String()
}

// Clean makes anyone's text one line that cannot control a terminal or reorder what follows it.
func Clean(text string) string {
	if printableASCII(text) {
		return text
	}
	return strings.Map(func(r rune) rune {
		switch {
		case r == '\n', r == '\t', r == '\r', r == '\u2028', r == '\u2029':
			return ' '
		case unicode.IsControl(r), '\u202a' <= r && r <= '\u202e', '\u2066' <= r && r <= '\u2069':
			return utf8.RuneError
		}
		return r
	}, text)
}

// CleanLines is Clean for text whose line breaks stay.
func CleanLines(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = Clean(line)
	}
	return strings.Join(lines, "\n")
}

// Width is the number of terminal cells that text fills.
func Width(text string) int {
	if printableASCII(text) {
		return len(text)
	}
	return ansi.StringWidth(text)
}

// Truncate cuts text to width cells, and marks the cut.
func Truncate(text string, width int) string { return ansi.Truncate(text, width, "…") }

func printableASCII(text string) bool {
	for i := range len(text) {
		if text[i] < ' ' || text[i] > '~' {
			return false
		}
	}
	return true
}

// Join separates the parts that are not empty with a dot.
func Join(parts ...string) string {
	joined := ""
	for _, part := range parts {
		if joined != "" && part != "" {
			joined += " · "
		}
		joined += part
	}
	return joined
}

// Count is "1 run" or "3 runs".
func Count(n int, noun string) string {
	switch {
	case n == 1:
	case strings.HasSuffix(noun, "s"):
		noun += "es"
	default:
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}

// YesNo spells a boolean.
func YesNo(yes bool) string {
	if yes {
		return "yes"
	}
	return "no"
}

// Positive is a number, or empty for one that is not known.
func Positive[N int | int64](n N) string {
	if n <= 0 {
		return ""
	}
	return strconv.FormatInt(int64(n), 10)
}

// Labelled is "label: a, b", or empty without items.
func Labelled(label string, items []string) string {
	if len(items) == 0 {
		return ""
	}
	return label + ": " + strings.Join(items, ", ")
}
