package metrics

import (
	"strings"

	"github.com/prometheus/client_golang/prometheus"

	"harness/internal/agent"
)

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
