// Package metrics serves the daemon's Prometheus metrics. Counters are fed as things happen;
// everything else is read at the scrape, so an idle daemon does no work for them.
package metrics

import (
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"harness/internal/agent"
	"harness/internal/api"
	"harness/internal/notify"
	"harness/ledger"
)

const (
	otherLabel  = "__other__"
	maxLabelled = 50
	// maxTracked bounds memory when names come and go and nobody scrapes.
	maxTracked = 10_000
)

// Inputs are called at each scrape, with no lock held. Any may be nil.
type Inputs struct {
	Harnesses func() []api.Harness // in config order, with Usage and Definition
	Sources   func() []api.Source
	Notices   func() map[notify.Outcome]int64
	Observer  func() agent.Stats
	Daemon    func() Daemon
}

// Daemon holds the figures that belong to no harness.
type Daemon struct {
	LedgerBytes        int64
	LedgerAppendErrors int64
	CostTodayUSD       *float64 // nil is unknown
	RunsInFlight       int
	ConcurrencyLimit   int              // 0 is none
	FeedDropped        map[string]int64 // daemon events lost, by subscriber
	AgentEventsDropped map[string]int64 // agent events lost, by subscriber
}

// Metrics is goroutine-safe. Its Observe methods are quick and call nothing, so they may be called under a lock.
type Metrics struct {
	inputs   Inputs
	registry func() *prometheus.Registry

	mu        sync.Mutex
	tracked   map[string]*tracked
	departed  *tracked // keeps the counters of __other__ from falling when a member goes
	leftOut   float64
	ambiguous float64
}

// tracked is what has been counted for one harness.
type tracked struct {
	tally
	label     string // fixed at its first scrape
	lastEvent time.Time
	lastEnded int64   // run id
	endedCPU  float64 // seconds
	programs  programs
}

// New returns metrics with every counter at zero.
func New(inputs Inputs) *Metrics {
	m := &Metrics{inputs: inputs, tracked: map[string]*tracked{}, departed: &tracked{tally: newTally()}}
	m.registry = sync.OnceValue(m.newRegistry)
	return m
}

// of needs m.mu.
func (m *Metrics) of(name string) *tracked {
	t := m.tracked[name]
	if t == nil {
		if len(m.tracked) >= maxTracked {
			return m.departed
		}
		t = &tracked{tally: newTally()}
		m.tracked[name] = t
	}
	return t
}

// forget needs m.mu.
func (m *Metrics) forget(name string) {
	if t := m.tracked[name]; t != nil && t.label != name {
		m.departed.absorb(t.tally)
	}
	delete(m.tracked, name)
}

func (m *Metrics) count(name string, f *family, labels ...string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.of(name).add(f, 1, labels...)
}

// Observe takes every event of the daemon's feed.
func (m *Metrics) Observe(e api.Event) {
	switch e.Kind {
	case api.EventStateChanged:
		m.count(e.Name, transitions, string(e.To))
	case api.EventRunStarted:
		m.count(e.Name, admissions, "admitted", "")
	case api.EventRemoved:
		m.mu.Lock()
		defer m.mu.Unlock()
		m.forget(e.Name)
	}
}

// ObserveBadTemplate counts a start that failed because a template file no longer parses.
func (m *Metrics) ObserveBadTemplate(name string) { m.count(name, renderFailures, "grammar") }

// ObserveUntrusted counts a prompt that quoted untrusted text.
func (m *Metrics) ObserveUntrusted(name string) { m.count(name, untrustedRenders) }

// ObserveRun takes each record once, when it has ended. That includes skips and misses.
func (m *Metrics) ObserveRun(run ledger.Run) {
	m.mu.Lock()
	defer m.mu.Unlock()
	t := m.of(run.Harness)
	kind := string(run.Kind)
	if kind == "" {
		kind = string(ledger.OneShot)
	}
	t.add(runs, 1, kind, string(run.Outcome))
	if run.Reason == ledger.ReasonTemplateUnresolved {
		t.add(renderFailures, 1, "unresolved")
	}
	if run.Outcome == ledger.Skipped {
		t.add(admissions, 1, "skipped", run.Reason)
	}
	if !run.Ran() {
		return
	}
	if !run.EndedAt.IsZero() {
		t.observeDuration(kind, run.Duration().Seconds())
	}
	if run.Trigger == ledger.TriggerSchedule || (run.Trigger == ledger.TriggerCatchUp && !run.Window.IsZero()) {
		t.flag(scheduledRuns, run.Outcome == ledger.Success, "success")
		t.flag(scheduledRuns, run.Outcome.Failure(), "failure")
	}
	if tokens := run.Tokens; tokens != nil {
		t.add(runTokens, float64(tokens.Input), "input")
		t.add(runTokens, float64(tokens.Output), "output")
		t.add(runTokens, float64(tokens.CacheRead), "cache_read")
		t.add(runTokens, float64(tokens.CacheWrite), "cache_write")
	}
	if run.Cost != nil {
		t.add(runCost, *run.Cost, string(run.CostSource))
	}
	t.lastEnded = run.ID
	if run.CPUMS > 0 {
		t.endedCPU += float64(run.CPUMS) / 1000
		t.raiseCPU(t.endedCPU)
	}
}

// raiseCPU keeps the counter level between a unit's end and its record.
func (t *tracked) raiseCPU(seconds float64) {
	s := series{family: cpu}
	t.values[s] = max(t.values[s], seconds)
}
