package agent

import (
	"cmp"
	"maps"
	"strings"
	"time"
)

// status is an OSC 7501 report, as it arrived.
type status struct {
	state, kind, message, scope string
	at                          time.Time
}

// report is the latest status within one scope.
type report struct {
	Activity Activity `json:"activity"`
	Question string   `json:"question,omitempty"`
}

// applyStatus takes in a report. With soleWitness, there is no transcript to tell of the error that it names.
func (f *fold) applyStatus(s status, soleWitness bool) {
	r := f.reader(&source{}, s.at)
	var next report
	switch s.state {
	case "working":
		next.Activity = Working
	case "blocked":
		next = report{Waiting, f.line(cmp.Or(s.message, strings.TrimSpace(s.kind+" "+s.scope), "input"))}
	case "idle", "done", "error":
		next.Activity = Idle
	case "clear":
		maps.DeleteFunc(f.Reports, func(scope string, _ report) bool {
			return s.scope == "" || scope == s.scope || strings.HasPrefix(scope, s.scope+"/")
		})
		f.noteWaiting(s.at)
		return
	default:
		return
	}
	if f.Reports[s.scope] == next {
		return // a repaint, or the same report again after a daemon restart
	}
	if f.Reports == nil {
		f.Reports = map[string]report{}
	}
	if s.scope != "" && next.Activity == Idle {
		delete(f.Reports, s.scope)
	} else if _, known := f.Reports[s.scope]; known || s.scope == "" || len(f.Reports) < maxListed {
		f.Reports[s.scope] = next
	}
	f.Facts.LastEvent = later(f.Facts.LastEvent, r.at)
	if s.state == "error" && s.message != "" && soleWitness {
		r.fail(failure{text: s.message})
	}
	f.noteWaiting(s.at)
}

// noteWaiting marks the start and the end of a wait for a person.
func (f *fold) noteWaiting(at time.Time) {
	activity, question := f.activity()
	if waiting := activity == Waiting; waiting == f.Waited {
		return
	} else if f.Waited = waiting; waiting {
		f.reader(&source{}, at).mark(ActionWaiting, question)
	} else {
		f.reader(&source{}, at).mark(ActionResumed, "")
	}
}
