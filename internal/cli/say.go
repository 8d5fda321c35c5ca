package cli

import (
	"slices"
	"strings"

	"fmt"

	"harness/internal/ui"
)

// done reports a change: one plain line in a pipe, and on a terminal a tick and some context too.
func (a *app) done(text, context string) error {
	if !a.out.Terminal {
		return a.out.Line(ui.Plain.Of(text))
	}
	if err := a.out.Line(ui.Good.Of("✔ "), ui.Plain.Of(text)); err != nil || context == "" {
		return err
	}
	return a.out.Print("  " + a.out.Theme.Hang(ui.Faint.Of(a.hint(context)), 2, a.out.Width) + "\n")
}

// nothing stands for an empty table. On a terminal it adds the next step.
func (a *app) nothing(text, next string) error {
	if !a.out.Terminal {
		return a.out.Line(ui.Plain.Of(text))
	}
	return a.out.Line(ui.Plain.Of(text), ui.Faint.Of(" → "), ui.Accent.Of(a.hint(next)))
}

// spin shows that the verb is at work, if a person is watching.
func (a *app) spin(text string) *ui.Spinner {
	if a.json || !a.out.Terminal {
		return new(ui.Output).Spin(text)
	}
	return a.out.Spin(text)
}

// note tells the user something on stderr, where it stays out of the result.
func (a *app) note(text string) {
	_ = a.errs.Line(ui.Faint.Of("harness: " + a.hint(text))) // there is nowhere left to report a broken stderr
}

// warn is note for something that needs attention.
func (a *app) warn(text string) {
	a.warned = append(a.warned, text)
	_ = a.errs.Line(ui.Warn.Of("harness warning: "), ui.Plain.Of(a.hint(text))) // as in note
}

func (a *app) warnOnce(warnings []string) {
	for _, text := range warnings {
		if !slices.Contains(a.warned, text) {
			a.warn(text)
		}
	}
}

// endLine ends text that is not empty with a line break.
func endLine(text string) string {
	if text == "" || strings.HasSuffix(text, "\n") {
		return text
	}
	return text + "\n"
}

func progressBar(done, total int, caption string) string {
	bar := []rune("────────────────────")
	for i := range done * len(bar) / max(total, 1) {
		bar[i] = '█'
	}
	return fmt.Sprintf("%s %d/%d  %s", string(bar), done, total, caption)
}
