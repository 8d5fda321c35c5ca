package ui

import "strings"

// Fields is labelled values, one to a line.
type Fields struct{ rows []field }

type field struct {
	label string
	value Span
}

// Add adds a row unless its value is empty.
func (f *Fields) Add(label, value string) { f.AddSpan(label, Plain.Of(value)) }

// AddSpan is Add with a tone.
func (f *Fields) AddSpan(label string, value Span) {
	if value.Text != "" {
		f.rows = append(f.rows, field{Clean(label), Span{Clean(value.Text), value.Tone}})
	}
}

// Render aligns the values, and wraps them at limit cells unless that is zero.
func (f *Fields) Render(theme *Theme, limit int) string {
	indent := 0
	for _, row := range f.rows {
		indent = max(indent, Width(row.label)+gutter)
	}
	var out strings.Builder
	for _, row := range f.rows {
		out.WriteString(theme.Paint(Faint, row.label) + strings.Repeat(" ", indent-Width(row.label)))
		out.WriteString(theme.Hang(row.value, indent, limit) + "\n")
	}
	return out.String()
}

// Hang paints text that starts at column indent, and wraps it under itself at limit cells unless that is zero.
func (t *Theme) Hang(span Span, indent, limit int) string {
	const narrowest = 20
	text := CleanLines(span.Text)
	if limit-indent >= narrowest {
		text = wrap(text, limit-indent)
	}
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = t.Paint(span.Tone, line)
	}
	return strings.Join(lines, "\n"+strings.Repeat(" ", indent))
}

// wrap breaks only at spaces. The libraries also break at hyphens, which spoils a path or a flag for copying.
func wrap(text string, width int) string {
	var out strings.Builder
	for line := range strings.Lines(text) {
		column := 0
		for i, word := range strings.Split(line, " ") {
			if cells := Width(word); i == 0 {
				column = cells
			} else if column += 1 + cells; column > width {
				out.WriteByte('\n')
				column = cells
			} else {
				out.WriteByte(' ')
			}
			out.WriteString(word)
		}
	}
	return out.String()
}

// Fields writes labelled values that fit the output.
func (o *Output) Fields(fields *Fields) error { return o.Print(fields.Render(o.Theme, o.Width)) }
