package telemetry

import (
	"cmp"
	"crypto/sha256"
	"strings"
	"time"

	"harness/internal/agent"
	"harness/internal/redact"
)

const maxBody = 4096

type severity string

const (
	info    severity = "INFO"
	warning severity = "WARN"
	failure severity = "ERROR"
)

// item is one tool call, mark or stretch of a session, in the form that every destination reads.
type item struct {
	name                 string
	start, end, observed time.Time
	severity             severity
	body                 string
	attributes           map[string]string
	trace                [16]byte
	span, parent         [8]byte
}

// Ids are derived, so that a session keeps its trace across daemon restarts and the ledger can name it.
func digest(parts ...string) []byte {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return sum[:]
}

func traceID(harness, session string) [16]byte { return [16]byte(digest("trace", harness, session)) }

func clean(text string) string {
	text = redact.String(text)
	return strings.Clone(strings.ToValidUTF8(text[:min(len(text), maxBody)], ""))
}

// newItem reads no field that can hold a tool's output.
func (s *session) newItem(e agent.Event, omitPrompts bool) *item {
	it := &item{
		name: string(e.Action), start: e.Time, end: e.Time, observed: time.Now(), severity: info, body: e.Summary,
		attributes: s.attributes(), trace: s.root.trace, span: [8]byte(digest("item", e.Session, e.ID)), parent: s.root.span,
	}
	it.attributes["agent.item.id"], it.attributes["agent.item.kind"] = e.ID, string(e.Kind)
	if e.Kind == agent.KindTool {
		it.name, it.body = clean(cmp.Or(e.Tool, it.name)), cmp.Or(e.Summary, e.Target, e.Tool)
		it.attributes["agent.tool.name"], it.attributes["agent.tool.action"] = it.name, string(e.Action)
	} else {
		it.attributes["agent.mark.type"] = it.name
	}
	switch {
	case e.Action == agent.ActionUserMessage && omitPrompts:
		it.body = ""
	case e.Action == agent.ActionUserMessage || e.Action == agent.ActionAssistantMessage:
		it.body = cmp.Or(e.Text, e.Summary)
	case e.Action == agent.ActionDenied:
		it.severity, it.body = warning, e.Tool
	case e.Kind == agent.KindTool && e.Error:
		it.severity = warning
	case e.Action == agent.ActionError || e.Error:
		it.severity = failure
	}
	if e.Class != "" {
		it.attributes["error.type"] = string(e.Class)
	}
	it.body = clean(it.body)
	return it
}
