package cli

import (
	"strconv"
	"time"

	"harness/internal/api"
	"harness/internal/ui"
)

// transitionLine is "● name → running". A terminal also sees where it came from, and labels for states.
func transitionLine(from string, h *api.Harness, terminal bool) []ui.Span {
	if !terminal {
		return []ui.Span{ui.Plain.Of(ui.StateGlyph(h.State) + " " + h.Name + " → " + string(h.State))}
	}
	label := h.Label()
	if from != "" && from != label {
		from += " → "
	} else {
		from = ""
	}
	tone := ui.LabelTone(label)
	return []ui.Span{tone.Of(ui.Glyph(h) + " "), ui.Strong.Of(h.Name), ui.Faint.Of("  " + from), tone.Of(label)}
}

func (a *app) printTransition(t api.Transition, done string) error {
	h := &t.Harness
	text := a.out.Theme.Line(transitionLine(string(t.From), h, a.out.Terminal)...) + "\n"
	if !a.out.Terminal {
		return a.out.Print(text)
	}
	facts := []string{done}
	if h.PID > 0 {
		facts = append(facts, "pid "+strconv.Itoa(h.PID))
	}
	if h.RestartCount > 0 {
		facts = append(facts, ui.Count(h.RestartCount, "restart"))
	}
	text += a.out.Theme.Line(ui.Faint.Of("  "+ui.Join(append(facts, ui.Next(h, time.Now()), h.Description)...))) + "\n"
	if troubled(h) {
		text += a.out.Theme.Line(ui.Accent.Of(a.hint("  → see why: harness logs "+a.commandName(h)))) + "\n"
	}
	return a.out.Print(text)
}

// printLabel reports a change that leaves the state itself alone.
func (a *app) printLabel(h *api.Harness) error {
	if a.out.Terminal {
		return a.out.Line(transitionLine("", h, true)...)
	}
	return a.out.Line(ui.Plain.Of(ui.Glyph(h) + " " + h.Name + " → " + h.Label()))
}
