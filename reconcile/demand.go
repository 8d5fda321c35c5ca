package reconcile

import (
	"context"
	"strconv"

	"harness/internal/agent"
	"harness/internal/api"
	"harness/internal/config"
	"harness/ledger"
)

// Demand asks for one run now, in a unit of its own, beside whatever else its harness is doing.
type Demand struct {
	Def     *config.Harness // its Name is what the run is recorded, budgeted and parked under
	Trigger ledger.Trigger
	Parent  string
	Input   agent.Input
	Prior   agent.Usage
	Env     []string // nil: the daemon's
}

func onDemandName(harness string, id int64) string { return harness + ":" + strconv.FormatInt(id, 10) }

// Demand admits a run, waiting for a free place under max_concurrent, and returns its open record.
func (f *Fleet) Demand(ctx context.Context, demand Demand) (ledger.Run, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if err := f.await(ctx, &f.changed, func() bool { return f.closing || f.hasRoom(demand.Def) }); err != nil {
		return ledger.Run{}, err
	}
	if f.closing {
		return ledger.Run{}, errClosing
	}
	now := f.Clock.Now()
	asking := &member{name: demand.Def.Name, def: demand.Def, live: live{Scope: scopeOnDemand}}
	if holds := admit(f.standing(asking, now), now); len(holds) > 0 {
		return ledger.Run{}, holds[0].refusal(asking.name)
	}
	if err := f.ledgerRefusal(asking); err != nil {
		return ledger.Run{}, err
	}
	record := f.admitRecord(asking, ledger.Run{Trigger: demand.Trigger, Parent: demand.Parent}, now)
	m := f.add(onDemandName(record.Harness, record.ID), demand.Def, scopeOnDemand)
	m.Env = demand.Env
	f.carry(m, record)
	m.Run.Input, m.Run.Prior = demand.Input, demand.Prior
	f.touch(m)
	return m.Run.Record, nil
}

// Cancel ends one run, if it is live, and leaves its harness's schedule alone. For a resident it is stop.
func (f *Fleet) Cancel(ctx context.Context, name string, id int64) (ledger.Run, error) {
	by := verbBy(ctx, "cancel")
	f.mu.Lock()
	for _, m := range []*member{f.members[onDemandName(name, id)], f.members[name]} {
		if m == nil || m.Run == nil || m.Run.Record.ID != id {
			continue
		}
		if m.end(order{Outcome: ledger.Cancelled, Reason: ledger.ReasonOperator}); !m.fired() {
			f.stop(m, lifecycle{}, by)
		}
		f.touch(m)
	}
	f.mu.Unlock()
	return f.AwaitRun(ctx, api.AwaitRequest{Name: name, RunID: id})
}
