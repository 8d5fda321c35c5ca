package agent

import (
	"time"

	"harness/internal/config"
	"harness/internal/screen"
)

// news is what has happened since the last pass.
type news struct {
	files    map[string]bool // by name; "" for anything at all
	statuses []status
	prices   *map[string]config.Price
	recheck  time.Duration // the pass is a repeat, after this long
}

// maxQueuedStatuses bounds the reports of a program that sends them faster than they are read.
const maxQueuedStatuses = 1024

// fewStatuses is the most reports that one change of state brings at once.
const fewStatuses = 2

// Report takes in an OSC 7501 report. It never blocks; OnChange tells when State has it.
func (t *Tracker) Report(s screen.Status) {
	t.inbox.Lock()
	defer t.inbox.Unlock()
	if len(t.inbox.statuses) == maxQueuedStatuses {
		t.inbox.statuses = keepLast(t.inbox.statuses, maxQueuedStatuses/2)
	}
	t.inbox.statuses = append(t.inbox.statuses, status{s.State, s.Kind, s.Message, s.ID, time.Now()})
	t.startWork()
}

// Reprice replaces Target.Prices, for the calls so far too. It never blocks.
func (t *Tracker) Reprice(prices map[string]config.Price) {
	t.inbox.Lock()
	defer t.inbox.Unlock()
	t.inbox.prices = &prices
	t.startWork()
}

func (t *Tracker) wake(file string) {
	t.inbox.Lock()
	defer t.inbox.Unlock()
	if t.inbox.files == nil {
		t.inbox.files = map[string]bool{}
	}
	t.inbox.files[file] = true
	t.startWork()
}

// lookAgain asks for a pass that no file will announce.
func (t *Tracker) lookAgain(after time.Duration) {
	t.inbox.Lock()
	defer t.inbox.Unlock()
	if t.inbox.timer != nil {
		t.inbox.timer.Stop()
	}
	t.inbox.timer = time.AfterFunc(after, func() {
		t.inbox.Lock()
		defer t.inbox.Unlock()
		t.inbox.recheck = after
		t.startWork()
	})
}

func (t *Tracker) startWork() {
	if !t.inbox.working {
		t.inbox.working = true
		go t.work()
	}
}

// takeNews empties the inbox. The worker retires when it finds it empty.
func (t *Tracker) takeNews(worker bool) (n news, fresh bool) {
	t.inbox.Lock()
	defer t.inbox.Unlock()
	n, t.inbox.news = t.inbox.news, news{}
	fresh = len(n.files) > 0 || len(n.statuses) > 0 || n.recheck > 0 || n.prices != nil
	if worker {
		t.inbox.working = fresh
	}
	return n, fresh
}
