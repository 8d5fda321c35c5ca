package cli

import (
	"fmt"

	"harness/internal/ui"
	"harness/internal/workflow"
)

// flowReporter shows a walk as JSON lines on stdout, or else for a person on stderr.
type flowReporter struct {
	*app
	quiet bool
	step  progress // of the one under way
}

func (r *flowReporter) Event(e workflow.Event) {
	if r.json {
		_ = printJSONLine(r.app, e) // End reports a broken stdout
		return
	}
	say := func(word string, mark ui.Span, text, context string) {
		if context != "" {
			context = "  " + context
		}
		_ = r.errs.Line(ui.Faint.Of(word+" "), mark, ui.Plain.Of(" "+text), ui.Faint.Of(context)) // progress only
	}
	if e.Kind == workflow.StepStarted {
		r.step = progress{app: r.app, to: r.errs}
	}
	switch {
	case e.Replayed:
	case e.Kind == workflow.Warning && e.Code != "flow-cancelled" && e.Code != "flow-aborted": // those two end in an error
		if r.quiet || e.Code != "step-command" && e.Code != "step-stopped" { // the step's own line says these
			r.warn(e.Message)
		}
	case e.Kind == workflow.HandoffIncomplete:
		r.warn(fmt.Sprintf("%s did not hand on %q", e.Path, e.Missing))
	case e.Kind == workflow.TransitionRefused:
		r.warn(fmt.Sprintf("a hook refused to %s %s: %s", e.Moment, e.Path, e.Reason))
	case r.quiet:
	case e.Kind == workflow.FlowStarted:
		say("flow", ui.Good.Of("●"), e.ID, ui.Count(e.Steps, "step"))
	case e.Kind == workflow.GroupEntered:
		say("flow", ui.Busy.Of("▸"), fmt.Sprintf("%s (attempt %d of %d)", e.Path, e.Attempt, e.Of), "")
	case e.Kind == workflow.StepStarted && r.errs.Terminal:
		say("step", ui.Busy.Of("◌"), e.Path, e.State)
	case e.Kind == workflow.StepEvent && e.Event.Text != "":
		_ = r.step.event(*e.Event) // it cannot fail for a person
	case e.Kind == workflow.StepFinished && *e.Failed:
		say("step", ui.Bad.Of("✗"), e.Path, ui.Join(e.Run, microDollars(e.Cost), e.Note))
	case e.Kind == workflow.StepFinished:
		say("step", ui.Good.Of("✓"), e.Path, ui.Join(e.Run, microDollars(e.Cost), e.Note))
	case e.Kind == workflow.NodeSkipped:
		say("skip", ui.Off.Of("○"), e.Path, e.Because)
	case e.Kind == workflow.GroupRepeating:
		say("retreat", ui.Warn.Of("↺"), fmt.Sprintf("%s (%d of %d): %s", e.Path, e.Attempt, e.Of, e.Reason), "")
	}
}

func (r *flowReporter) End(e workflow.Ending) error {
	if r.json {
		return printJSONLine(r.app, e)
	}
	if e.Kind == workflow.FlowPaused {
		theme := r.out.Theme
		return r.out.Print(theme.Line(ui.Warn.Of("⏸ paused"), ui.Plain.Of(" at "), ui.Strong.Of(e.Path)) + "\n" + ui.CleanLines(e.Reason) + "\n" +
			theme.Line(ui.Faint.Of("when that is done: "), ui.Accent.Of(r.hint(resumeFlowCommand(e.ID)))) + "\n")
	}
	verdict := ui.Bad.Of("✖ not clean")
	if *e.Clean {
		verdict = ui.Good.Of("✔ clean")
	}
	counts := fmt.Sprintf("%d ran, %d failed, %d skipped, %s", *e.Ran, e.Failed, e.Skipped, ui.Count(e.Retreats, "retreat"))
	return r.out.Line(verdict, ui.Faint.Of(" · "+ui.Join(counts, microDollars(e.Cost))))
}

func microDollars(micros *int64) string {
	if micros == nil || *micros == 0 {
		return ""
	}
	return ui.Dollars(float64(*micros) / 1e6)
}
