package screen

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
)

// The states that a program reports.
const (
	StateIdle    = "idle"
	StateWorking = "working"
	StateBlocked = "blocked"
	StateDone    = "done"
	StateError   = "error"
	StateClear   = "clear" // withdraws the report with the same ID and those under it; with no ID, all
)

const (
	maxReports      = 16
	maxMessageBytes = 2048
	maxFieldBytes   = 128
)

// Status is what a program says of itself with OSC 7501. No field holds a control character.
type Status struct {
	State   string
	App     string
	Kind    string // what it is blocked on, such as "permission"
	Message string // may hold a command line: mask it
	ID      string // scopes the report; empty is the whole program
}

// Status is the newest report that says blocked, or else the newest. It is zero if none stands.
func (s *Screen) Status() Status {
	var newest Status
	for _, report := range s.reports {
		if newest.State != StateBlocked || report.State == StateBlocked {
			newest = report
		}
	}
	return newest
}

func (s *Screen) report(keys string) {
	value := func(key string) string { return printable(field(keys, ":", key), maxFieldBytes) }
	message, _ := base64.RawStdEncoding.DecodeString(strings.TrimRight(field(keys, ":", "msg"), "=")) // the state counts without it
	report := Status{State: value("state"), App: value("app"), Kind: value("kind"), ID: value("id"), Message: printable(string(message), maxMessageBytes)}
	switch report.State {
	case StateClear:
		s.reports = slices.DeleteFunc(s.reports, func(old Status) bool {
			return report.ID == "" || strings.HasPrefix(old.ID+"/", report.ID+"/")
		})
	case StateIdle, StateWorking, StateBlocked, StateDone, StateError:
		others := slices.DeleteFunc(s.reports, func(old Status) bool { return old.ID == report.ID })
		s.reports = pushBounded(others, report, maxReports)
	default:
		return
	}
	if s.hooks.Status != nil {
		s.hooks.Status(report)
	}
}

func (r Status) appendReport(dst []byte) []byte {
	return fmt.Appendf(dst, "\x1b]7501;state=%s:app=%s:kind=%s:id=%s:msg=%s\a",
		r.State, r.App, r.Kind, r.ID, base64.StdEncoding.EncodeToString([]byte(r.Message)))
}
