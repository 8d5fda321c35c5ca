package metrics

import (
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"harness/internal/agent"
	"harness/internal/api"
	"harness/ledger"
)

const activeWithin = 10 * time.Minute

// collector describes nothing in advance, since its series follow the config.
type collector struct{ *Metrics }

func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) {
	daemon := newTally()
	descs := map[*family]*prometheus.Desc{}
	leftOut := 0
	for label, row := range c.harnessRows(daemon) {
		leftOut += emit(out, descs, row, label)
	}
	c.addSources(daemon)
	c.addDaemon(daemon)
	if c.inputs.Observer != nil {
		addObserver(daemon, c.inputs.Observer())
	}
	if c.inputs.Notices != nil {
		for outcome, n := range c.inputs.Notices() {
			daemon.add(notifyDeliveries, float64(n), outcome.Event, outcome.Result)
		}
	}
	leftOut += emit(out, descs, daemon)

	own := newTally()
	c.mu.Lock()
	c.leftOut += float64(leftOut)
	own.add(observerAmbiguous, c.ambiguous)
	own.add(collectionErrors, c.leftOut, "daemon")
	c.mu.Unlock()
	emit(out, descs, own)
}

// emit returns how many series were not valid.
func emit(out chan<- prometheus.Metric, descs map[*family]*prometheus.Desc, t tally, harness ...string) (leftOut int) {
	describe := func(s series) (*prometheus.Desc, []string) {
		names := strings.Fields(s.family.labels)
		if descs[s.family] == nil {
			descs[s.family] = s.family.desc(append([]string{"harness"}[:len(harness)], names...))
		}
		return descs[s.family], append(harness[:len(harness):len(harness)], s.labels[:len(names)]...)
	}
	send := func(metric prometheus.Metric, err error) {
		if err != nil {
			leftOut++
		} else {
			out <- metric
		}
	}
	for s, value := range t.values {
		kind := prometheus.GaugeValue
		if strings.HasSuffix(s.family.name, "_total") {
			kind = prometheus.CounterValue
		}
		desc, labels := describe(s)
		send(prometheus.NewConstMetric(desc, kind, value, labels...))
	}
	for kind, h := range t.durations {
		buckets := map[float64]uint64{}
		for i, bound := range durationBuckets {
			buckets[bound] = h.buckets[i]
		}
		desc, labels := describe(series{runDuration, [2]string{kind}})
		send(prometheus.NewConstHistogram(desc, h.count, h.sum, buckets, labels...))
	}
	return leftOut
}

// harnessRows returns a tally for each value of the harness label.
func (m *Metrics) harnessRows(daemon tally) map[string]tally {
	if m.inputs.Harnesses == nil {
		return nil
	}
	harnesses := m.inputs.Harnesses()
	listed := make(map[string]bool, len(harnesses))
	for _, h := range harnesses {
		listed[h.Name] = true
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	labelled := 0
	for name, t := range m.tracked {
		if !listed[name] {
			m.forget(name)
		} else if t.label == name {
			labelled++
		}
	}
	rows := map[string]tally{otherLabel: newTally()}
	for _, h := range harnesses {
		t := m.of(h.Name)
		if t.label == "" {
			t.label = otherLabel
			if labelled < maxLabelled && t != m.departed {
				t.label, rows[h.Name] = h.Name, newTally()
				labelled++
			}
		} else if t.label != otherLabel {
			rows[t.label] = newTally()
		}
		if h.Usage != nil && h.RunID != t.lastEnded {
			t.raiseCPU(t.endedCPU + float64(h.Usage.CPUMS)/1000)
		}
		row := rows[t.label]
		if t != m.departed {
			row.absorb(t.tally)
		}
		addHarness(row, h)
		if h.Agent != "" || !t.lastEvent.IsZero() {
			addAgent(row, h, t.lastEvent)
		}
	}
	rows[otherLabel].absorb(m.departed.tally)
	daemon.add(overflowed, float64(len(harnesses)-labelled))
	return rows
}

func stateOf(h api.Harness) string {
	switch {
	case h.State == api.Failed:
		return "failed"
	case h.State == api.Degraded || (h.Flapping && h.State != api.Stopped):
		return "flapping"
	case h.State == api.Running || h.State == api.Starting:
		return "running"
	}
	return "stopped"
}

func addHarness(row tally, h api.Harness) {
	row.zeros(state, "running", "failed", "flapping", "stopped")
	row.add(state, 1, stateOf(h))
	row.add(restarts, float64(h.RestartCount))
	row.add(failures, float64(h.Failures))
	row.moment(nextRun, h.NextRun)
	for _, to := range []api.State{api.Stopped, api.Starting, api.Running, api.Degraded, api.Restarting, api.Stopping, api.Failed} {
		row.add(transitions, 0, string(to))
	}
	kind := ledger.Resident
	if h.IsJob() || h.Prompt+h.PromptFile+h.PromptTemplate+h.PromptTemplateFile != "" {
		kind = ledger.OneShot
		row.zeros(renderFailures, "unresolved", "grammar")
		row.add(runs, 0, string(kind), string(ledger.TimedOut))
		row.add(runs, 0, string(kind), string(ledger.Skipped))
		row.add(queued, float64(h.Queued))
	}
	row.add(runs, 0, string(kind), string(ledger.Success))
	row.add(runs, 0, string(kind), string(ledger.Failed))
	if h.Schedule != "" {
		row.zeros(scheduledRuns, "success", "failure")
	}
	row.flag(waiting, h.Waiting)
	row.flag(parked, !h.ParkedUntil.IsZero())
	row.moment(parkedUntil, h.ParkedUntil)
	if h.Usage != nil {
		row.positive(memory, float64(h.Usage.MemoryBytes))
	}
	if b := h.Budget; b != nil {
		row.add(runsToday, float64(b.RunsToday))
		row.positive(runsLimit, float64(b.MaxRunsPerDay))
		row.positive(costLimit, b.DailyCostUSD)
		if b.CostTodayUSD != nil {
			row.add(costToday, *b.CostTodayUSD)
		}
	}
}

func addAgent(row tally, h api.Harness, lastEvent time.Time) {
	row.zeros(modelCalls, "success", "error")
	row.zeros(modelErrors, "quota", "auth", "timeout", "transport", "other")
	row.add(unclassified, 0)
	row.add(sessionsStarted, 0)
	row.flag(sessionActive, time.Since(lastEvent) < activeWithin)
	row.moment(lastCall, h.LastSuccessfulCallAt)
}

func (m *Metrics) addSources(t tally) {
	if m.inputs.Sources == nil {
		return
	}
	for _, s := range m.inputs.Sources() {
		// A source that is not meant to be up is not down.
		if s.State != "disabled" && s.State != "unbound" {
			t.flag(sourceUp, s.State == "listening" || s.State == "connected", s.Source, s.Kind)
		}
		for outcome, n := range s.Counters {
			t.add(sourceEvents, float64(n), s.Source, outcome)
		}
		t.moment(sourceLastEvent, s.LastEvent, s.Source)
		if s.Kind != "webhook" {
			t.add(sourceReconnects, float64(s.Reconnects), s.Source)
		}
	}
}

func (m *Metrics) addDaemon(t tally) {
	if m.inputs.Daemon == nil {
		return
	}
	d := m.inputs.Daemon()
	t.add(ledgerBytes, float64(d.LedgerBytes))
	t.add(ledgerErrors, float64(d.LedgerAppendErrors))
	t.add(runsInFlight, float64(d.RunsInFlight))
	t.positive(concurrencyLimit, float64(d.ConcurrencyLimit))
	if d.CostTodayUSD != nil {
		t.add(daemonCostToday, *d.CostTodayUSD)
	}
	for subscriber, n := range d.FeedDropped {
		t.add(feedDropped, float64(n), subscriber)
	}
	for subscriber, n := range d.AgentEventsDropped {
		t.add(observerDropped, float64(n), subscriber)
	}
}

func addObserver(t tally, stats agent.Stats) {
	t.add(observerDelivered, float64(stats.Events))
	t.add(observerUnowned, 0)
	t.add(observerErrors, float64(stats.Errors))
	t.add(observerSessions, float64(stats.Trackers))
	t.add(observerContested, float64(stats.Contested))
	t.moment(observerLastScan, stats.LastPass)
	for adapter, n := range stats.ParseErrors {
		t.add(observerParse, float64(n), adapter)
	}
}
