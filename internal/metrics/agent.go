package metrics

import (
	"path"
	"slices"
	"strings"

	"harness/internal/agent"
)

const (
	maxPrograms  = 64
	maxOpenCalls = 256
	otherProgram = "other"
)

// ObserveAgent takes each event of a harness's agent.
func (m *Metrics) ObserveAgent(name string, e agent.Event) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if e.Ambiguous {
		m.ambiguous++
		return
	}
	t := m.of(name)
	if e.Time.After(t.lastEvent) {
		t.lastEvent = e.Time
	}
	switch {
	case e.Kind == agent.KindSession:
		t.add(sessionsStarted, 1)
	case e.Kind == agent.KindTool:
		t.add(modelCalls, 1, "success")
		if e.Action == agent.ActionExec || e.Action == agent.ActionVerify {
			t.programs.begin(e.CallID, e.Target)
		}
	case e.Kind == agent.KindToolResult:
		if program, ok := t.programs.end(e.CallID); ok {
			t.flag(programCalls, !e.Error, program, "ok")
			t.flag(programCalls, e.Error, program, "error")
		}
	case e.Action == agent.ActionError:
		class, known := errorClass(e)
		t.add(modelCalls, 1, "error")
		t.add(modelErrors, 1, class)
		t.flag(unclassified, !known)
	}
}

func errorClass(e agent.Event) (class string, known bool) {
	text := strings.ToLower(e.Summary + e.Excerpt)
	mentions := func(words ...string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(text, word) })
	}
	switch {
	case e.Class == agent.ErrorQuota || e.Class == agent.ErrorAuth:
		return string(e.Class), true
	case e.Class == agent.ErrorContext:
		return "other", true
	case mentions("timeout", "timed out", "deadline exceeded"):
		return "timeout", true
	case e.Class == agent.ErrorOverloaded || mentions("connection", "econn", "network", "fetch failed", "disconnected"):
		return "transport", true
	}
	return "other", false
}

// programs pairs commands with their results, and bounds how many names become labels.
type programs struct {
	names []string
	open  map[string]string // by call id
}

func (p *programs) begin(call, command string) {
	name := programOf(command)
	if !slices.Contains(p.names, name) {
		if len(p.names) < maxPrograms {
			name = strings.Clone(name)
			p.names = append(p.names, name)
		} else {
			name = otherProgram
		}
	}
	if p.open == nil || len(p.open) >= maxOpenCalls {
		p.open = map[string]string{} // those calls will never get a result
	}
	p.open[call] = name
}

func (p *programs) end(call string) (string, bool) {
	name, ok := p.open[call]
	delete(p.open, call)
	return name, ok
}

// programOf names a command's program, past assignments, "cd DIR &&" and "sh -c".
func programOf(command string) string {
	words := strings.Fields(command)
	for len(words) > 0 {
		word := strings.Trim(words[0], `'"();`)
		name := path.Base(word)
		switch {
		case strings.Contains(word, "="):
			if strings.ContainsAny(word, `'"\(`) {
				return otherProgram // the next word may be part of the value
			}
			words = words[1:]
		case name == "cd" && len(words) > 3 && words[2] == "&&":
			words = words[3:]
		case strings.HasSuffix(name, "sh") && len(words) > 2 && (words[1] == "-c" || words[1] == "-lc"):
			words = words[2:]
		case len(name) <= 32 && strings.Trim(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789._+-") == "":
			return name
		default:
			return otherProgram
		}
	}
	return otherProgram
}
