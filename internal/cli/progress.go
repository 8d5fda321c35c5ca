package cli

import (
	"cmp"

	"harness/internal/api"
	"harness/internal/ui"
	"harness/ledger"
)

// progress shows a run's events: as JSON lines on stdout, or else for a person.
type progress struct {
	*app
	to    *ui.Output
	quiet bool
	said  []ui.Span // a message, held back until it is known not to be the answer
}

func (p *progress) line(spans ...ui.Span) {
	if !p.quiet && !p.json {
		_ = p.to.Line(spans...) // the answer and the exit code do not depend on it
	}
}

func (p *progress) event(event api.RunEvent) error {
	if p.json {
		return printJSONLine(p.app, event)
	}
	tone, text := ui.Faint, event.Text
	if event.Type == api.ToolDenied || event.Payload.Error != "" {
		tone = ui.Warn
	}
	if p.to.Width > 0 { // a terminal that nobody has sized has none
		text = ui.Truncate(text, p.to.Width-2)
	}
	if event.Type == api.RunCompleted || text == "" && !event.Type.Terminal() || event.Type == api.AgentSession {
		return nil
	}
	if p.said != nil {
		p.line(p.said...)
	}
	if p.said = nil; event.Type == api.AssistantMessage {
		p.said = []ui.Span{tone.Of("  " + text)}
	} else if text != "" {
		p.line(tone.Of("  " + text))
	}
	return nil
}

// answer prints how a run ended and, on stdout, what it gave.
func (p *progress) answer(result api.RunResult) error {
	if p.said != nil && result.Answer == "" {
		p.line(p.said...)
	}
	if !p.quiet || result.Run.Outcome == ledger.Success {
		p.line(endedLine(&result.Run)...)
	} else if !p.json {
		_ = p.to.Line(endedLine(&result.Run)...) // even --quiet says why there is no answer
	}
	text := cmp.Or(string(result.Structured), result.Answer)
	if result.Run.Agent == "" || text == "" && result.Run.Outcome == ledger.Success {
		text = result.Output
	}
	if p.json || result.SchemaError != "" {
		return nil
	}
	return p.out.Print(endLine(text))
}
