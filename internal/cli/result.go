package cli

import (
	"fmt"
	"strconv"
	"strings"

	"harness/internal/api"
	"harness/internal/ui"
	"harness/ledger"
)

func whyEnded(run *api.Run) string {
	if run.MissingPath != "" {
		return fmt.Sprintf("%s ({{%s}} has no value for a %s run)", run.Reason, run.MissingPath, run.Trigger)
	}
	return ui.Join(run.Reason, run.Detail)
}

func runNumber(id int64) string { return "run #" + strconv.FormatInt(id, 10) }

// endedLine is resultLine for a run that goes by NAME:ID.
func endedLine(run *api.Run) []ui.Span { return resultLine(api.RefOf(*run).String(), run) }

func resultLine(name string, run *api.Run, facts ...string) []ui.Span {
	outcome, glyph := ui.Outcome(run), "○ "
	if run.Outcome == ledger.Success {
		glyph = "✔ "
	} else if run.Outcome.Failure() {
		glyph = "✖ "
	}
	if run.DurationMS > 0 {
		facts = append(facts, ui.Millis(run.DurationMS))
	}
	if run.ExitCode != nil && *run.ExitCode > 0 && !strings.HasPrefix(run.Detail, "exit ") {
		facts = append(facts, "exit "+strconv.Itoa(*run.ExitCode))
	}
	if run.Cost != nil {
		facts = append(facts, ui.Dollars(*run.Cost))
	}
	line := []ui.Span{outcome.Tone.Of(glyph), ui.Strong.Of(name), ui.Plain.Of(" → "), outcome}
	if text := ui.Join(append(facts, whyEnded(run))...); text != "" {
		line = append(line, ui.Faint.Of(" · "+text))
	}
	return line
}

// runExitCode makes a run script like the command that it wraps.
func runExitCode(run *api.Run) int {
	switch {
	case run.Outcome == ledger.Success:
		return 0
	case run.Outcome == ledger.TimedOut:
		return exitTimeout
	case run.Outcome == ledger.Skipped:
		return exitSkipped
	case run.ExitCode != nil && *run.ExitCode >= 1 && *run.ExitCode <= 255:
		return *run.ExitCode
	}
	return exitFailure
}
