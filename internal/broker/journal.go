package broker

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"

	"harness/systemd"
)

// Journal is where lines go besides the logs. *systemd.Journal is one.
type Journal interface {
	Send(message string, priority systemd.Priority, fields map[string]string) error
}

// journald silences a sender that exceeds 10,000 entries in 30 s, and the daemon is one sender for all.
const (
	budgetWindow   = 10 * time.Second
	harnessBudget  = 1000
	overallBudget  = 2500
	reservedBudget = 10 // of each harness, whatever the others have spent
	maxEntry       = 4 << 10
	maxQueuedLines = 4096
)

// budget counts entries in a window that begins with the first.
type budget struct {
	since   time.Time
	spent   int
	leftOut int
}

func (b *budget) renew(now time.Time) {
	if now.Sub(b.since) >= budgetWindow {
		b.since, b.spent = now, 0
	}
}

type entry struct {
	message    string
	priority   systemd.Priority
	name, unit string
	run        int64
}

// journal sends entries from its own goroutine, because journald can block.
type journal struct {
	out     Journal
	entries queue[entry]

	mu      sync.Mutex
	overall budget
}

// admit decides on one line of a harness that has the budget own.
func (j *journal) admit(own *budget, now time.Time) bool {
	if own.renew(now); own.spent >= harnessBudget {
		return false
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	j.overall.renew(now)
	if waiting, _ := j.entries.state(); waiting >= maxQueuedLines || j.overall.spent >= overallBudget && own.spent >= reservedBudget {
		return false
	}
	own.spent++
	j.overall.spent++
	return true
}

func (j *journal) send(e entry) {
	fields := map[string]string{"HARNESS_NAME": e.name, "SYSLOG_IDENTIFIER": e.name}
	if e.unit != "" {
		fields["USER_UNIT"] = e.unit
	}
	if e.run != 0 {
		fields["HARNESS_RUN_ID"] = strconv.FormatInt(e.run, 10)
	}
	_ = j.out.Send(e.message, e.priority, fields) // the log has the line
}

// close gives journald a moment to take what is queued.
func (j *journal) close() {
	if _, drained := j.entries.state(); drained != nil {
		select {
		case <-drained:
		case <-time.After(time.Second):
		}
	}
}

func (s *Session) unitName() string {
	if unit := s.unit.Load(); unit != nil {
		return *unit
	}
	return ""
}

func (s *Session) journalEntry(message string, priority systemd.Priority) {
	e := entry{message: message, priority: priority, name: s.harness(), unit: s.unitName()}
	if s.run != nil {
		e.run = s.run.ID
	}
	if j := s.broker.journal; j.out != nil {
		j.entries.put(e, 2*maxQueuedLines, j.send)
	}
}

func (s *Session) journalNote(text string) { s.journalEntry(text, systemd.PriorityNotice) }

func (s *Session) journalLines(text []byte, now time.Time) {
	j := s.broker.journal
	for j.out != nil && len(text) > 0 {
		line, rest, _ := bytes.Cut(text, []byte("\n"))
		if len(line) > 0 {
			if !j.admit(&s.budget, now) {
				s.leaveOut(bytes.Count(text, []byte("\n")))
				return
			}
			s.journalLeftOut()
			message := string(line[:min(len(line), maxEntry)])
			if len(line) > maxEntry {
				message = strings.ToValidUTF8(message, "") + "…"
			}
			s.journalEntry(message, systemd.PriorityInfo)
		}
		text = rest
	}
}

// leaveOut counts lines over the budget. The count is told before the next line, or when the window ends.
func (s *Session) leaveOut(lines int) {
	if s.budget.leftOut == 0 {
		time.AfterFunc(time.Until(s.budget.since.Add(budgetWindow)), func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.journalLeftOut()
		})
	}
	s.budget.leftOut += lines
}

func (s *Session) journalLeftOut() {
	if n := s.budget.leftOut; n > 0 {
		s.budget.leftOut = 0
		s.journalEntry(fmt.Sprintf("%d lines were left out of the journal; `harness logs %s` has them", n, s.harness()), systemd.PriorityWarning)
	}
}
