package metrics

import (
	"time"

	"harness/internal/api"
	"harness/ledger"
)

const activeWithin = 10 * time.Minute

// harnessRows returns a tally for each value of the harness label.
func (m *Metrics) harnessRows(daemon tally) map[string]tally {
	if m.inputs.Harnesses == nil {
		return nil
	}
	harnesses := m.inputs.Harnesses()
	listed := make(map[string]bool, len(harnesses))
	for i := range harnesses {
		listed[harnesses[i].Name] = true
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
	rows, zeroed := map[string]tally{otherLabel: newTally()}, map[shape]bool{}
	for i := range harnesses {
		h := &harnesses[i]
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
		s := shape{
			label: t.label, scheduled: h.Schedule != "", agent: h.Agent != "" || !t.lastEvent.IsZero(),
			oneShot: h.IsJob() || h.Prompt+h.PromptFile+h.PromptTemplate+h.PromptTemplateFile != "",
		}
		if !zeroed[s] {
			zeroed[s] = true
			s.addZeros(row)
		}
		addHarness(row, h)
		if s.agent {
			row.flag(sessionActive, time.Since(t.lastEvent) < activeWithin)
			row.moment(lastCall, h.LastSuccessfulCallAt)
		}
	}
	rows[otherLabel].absorb(m.departed.tally)
	daemon.add(overflowed, float64(len(harnesses)-labelled))
	return rows
}

func stateOf(h *api.Harness) string {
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

// shape decides which series a harness has from the start. Those that share a label and a shape need them only once.
type shape struct {
	label                     string
	oneShot, scheduled, agent bool
}

func (s shape) addZeros(row tally) {
	row.zeros(state, "running", "failed", "flapping", "stopped")
	for _, to := range []api.State{api.Stopped, api.Starting, api.Running, api.Degraded, api.Restarting, api.Stopping, api.Failed} {
		row.add(transitions, 0, string(to))
	}
	for _, f := range []*family{restarts, failures, waiting, parked} {
		row.add(f, 0)
	}
	kind := ledger.Resident
	if s.oneShot {
		kind = ledger.OneShot
		row.zeros(renderFailures, "unresolved", "grammar")
		row.add(runs, 0, string(kind), string(ledger.TimedOut))
		row.add(runs, 0, string(kind), string(ledger.Skipped))
		row.add(queued, 0)
	}
	row.add(runs, 0, string(kind), string(ledger.Success))
	row.add(runs, 0, string(kind), string(ledger.Failed))
	if s.scheduled {
		row.zeros(scheduledRuns, "success", "failure")
	}
	if s.agent {
		row.zeros(modelCalls, "success", "error")
		row.zeros(modelErrors, "quota", "auth", "timeout", "transport", "other")
		row.add(unclassified, 0)
		row.add(sessionsStarted, 0)
	}
}

func addHarness(row tally, h *api.Harness) {
	row.add(state, 1, stateOf(h))
	row.positive(restarts, float64(h.RestartCount))
	row.positive(failures, float64(h.Failures))
	row.positive(queued, float64(h.Queued))
	row.moment(nextRun, h.NextRun)
	if h.Waiting {
		row.add(waiting, 1)
	}
	if !h.ParkedUntil.IsZero() {
		row.add(parked, 1)
	}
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
