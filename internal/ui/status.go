package ui

import (
	"strconv"
	"strings"
	"time"

	"harness/internal/api"
	"harness/ledger"
)

// StateGlyph is the symbol of a process state.
func StateGlyph(state api.State) string {
	switch state {
	case api.Running:
		return "●"
	case api.Degraded:
		return "◐"
	case api.Stopped:
		return "○"
	case api.Failed:
		return "✖"
	}
	return "◌"
}

// Glyph is a harness's symbol: its state's, or for a job what fires it.
func Glyph(h *api.Harness) string {
	switch {
	case h.Paused:
		return "⏸"
	case h.Schedule != "":
		return "⏱"
	case len(h.Triggers) > 0:
		return "↯"
	}
	return StateGlyph(h.State)
}

// LabelTone is the tone of a state, or of a label that stands for one.
func LabelTone(label string) Tone {
	switch label {
	case "running":
		return Good
	case "failed":
		return Bad
	case "stopped", "disarmed":
		return Off
	case "starting", "restarting", "stopping", "closing", "draining", "armed":
		return Busy
	}
	return Warn
}

// State is the STATE cell: glyph and label.
func State(h *api.Harness) Span {
	label := h.Label()
	return Span{Glyph(h) + " " + label, LabelTone(label)}
}

// Waiting is the marker of a harness that waits for input, or empty.
func Waiting(h *api.Harness) string {
	if !h.Waiting {
		return ""
	}
	marker := "⏸ waiting for input"
	if h.WaitingFor != "" {
		marker += " (" + h.WaitingFor + ")"
	}
	if h.IdleMS >= 1000 {
		marker += " · screen idle " + Millis(h.IdleMS)
	}
	return marker
}

// Schedule is the SCHEDULE cell: the cadence and the sources, or the operating hours.
func Schedule(h *api.Harness, now time.Time) string {
	var parts []string
	if h.Cadence != "" {
		parts = append(parts, h.Cadence)
	} else if h.Schedule != "" {
		parts = append(parts, withoutOwnZone(h.Schedule, now))
	}
	for _, trigger := range h.Triggers {
		parts = append(parts, trigger.Source)
	}
	if h.OperatingHours != "" {
		parts = append(parts, withoutOwnZone(h.OperatingHours, now))
	}
	return strings.Join(parts, ", ")
}

func withoutOwnZone(expression string, now time.Time) string {
	prefix, rest, _ := strings.Cut(expression, " ")
	if _, zone, ok := strings.Cut(prefix, "TZ="); ok {
		if abbreviation, _ := now.Zone(); zone == abbreviation || zone == now.Location().String() {
			return rest
		}
	}
	return expression
}

// Next is the NEXT cell: the next thing that will happen to a harness by itself, or empty.
func Next(h *api.Harness, now time.Time) string {
	switch {
	case !h.ClosingUntil.IsZero():
		return "stops by " + Clock(h.ClosingUntil, now)
	case h.NextRetryInMS > 0:
		return "retry in " + Millis((h.NextRetryInMS+999)/1000*1000)
	case h.HeldBy != "" && h.HeldBy != api.HoldHours && !h.HeldUntil.IsZero():
		return "resumes " + Clock(h.HeldUntil, now)
	case !h.LeaseUntil.IsZero():
		return "lease until " + Clock(h.LeaseUntil, now)
	case h.ScheduleSuppressed:
		return "suppressed"
	case h.NextRun.After(now):
		return Relative(h.NextRun, now)
	case !h.NextRun.IsZero():
		return "due"
	case !h.HoursNext.IsZero() && !h.InHours && (h.Enabled || h.IsJob()):
		return "opens " + Clock(h.HoursNext, now)
	case len(h.Triggers) > 0:
		return "on event"
	case !h.HoursNext.IsZero() && h.InHours && h.Enabled:
		return "closes " + Clock(h.HoursNext, now)
	}
	return ""
}

// Outcome is how a run ended, with the number of windows or skips that its record stands for.
func Outcome(run *api.Run) Span {
	span := Warn.Of(string(run.Outcome))
	switch {
	case run.Outcome == ledger.Success:
		span.Tone = Good
	case run.Outcome.Failure():
		span.Tone = Bad
	case run.Open():
		span.Tone = Busy
	}
	if run.Outcome == ledger.Missed || run.Outcome == ledger.Skipped {
		if n := max(run.Windows, run.Coalesced); n > 1 {
			span.Text += " ×" + strconv.Itoa(n)
		}
	}
	return span
}
