package reconcile

import (
	"context"
	"strconv"

	"harness/internal/agent"
	"harness/internal/api"
	"harness/internal/config"
	"harness/internal/problem"
	"harness/ledger"
)

// Demand asks for one run now, in a unit of its own, beside whatever else its harness is doing.
type Demand struct {
	Def    *config.Harness // its Name is what the run is recorded, budgeted and parked under
	Record ledger.Run      // what the asker knows of it: Trigger, Source, EventID, Parent, Override
	Input  agent.Input
	Prior  agent.Usage
	Env    []string // nil: the daemon's
	NoWait bool     // refuse with api.CodeBusy rather than wait for a place

	// Recorded is called under the fleet's lock once the run has its id, before anything can start.
	// It may still change Def. If it fails, so does the run.
	Recorded func(ledger.Run) error
}

func onDemandName(harness string, id int64) string { return harness + ":" + strconv.FormatInt(id, 10) }

// onDemand is the member of an on-demand run, and never a harness that happens to have its name.
func (f *Fleet) onDemand(harness string, id int64) *member {
	if m := f.members[onDemandName(harness, id)]; m != nil && m.Scope == scopeOnDemand {
		return m
	}
	return nil
}

// asking stands for the run's member until the run has an id.
func (d Demand) asking() *member {
	return &member{name: d.Def.Name, def: d.Def, Scope: scopeOnDemand, Env: d.Env}
}

// Definition is a harness as it is configured now. The caller must not change it.
func (f *Fleet) Definition(name string) (*config.Harness, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	m, err := f.find(name)
	if err != nil {
		return nil, err
	}
	if !m.durable() {
		return nil, problem.New(api.CodeUnknownHarness, name+" is in no config").Fix("name a configured harness, or a kind of agent")
	}
	return m.def, nil
}

// Enforceable says why this host could not give a run of def its limits or its sandbox.
func (f *Fleet) Enforceable(ctx context.Context, def *config.Harness) error {
	return f.Manager.Enforceable(ctx, f.Units.OnDemand(def.Name, def))
}

// Demand admits a run, waiting for a free place under max_concurrent, and returns its open record.
func (f *Fleet) Demand(ctx context.Context, demand Demand) (ledger.Run, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	asking := demand.asking()
	var refusal error
	if err := f.await(ctx, &f.changed, func() bool {
		refusal = f.demandRefusal(asking, demand.Record.Override)
		return refusal != nil || demand.NoWait || f.hasRoom(demand.Def)
	}); err != nil {
		return ledger.Run{}, err
	}
	if refusal != nil {
		return ledger.Run{}, refusal
	}
	if !f.hasRoom(demand.Def) {
		return ledger.Run{}, problem.New(api.CodeBusy, "every place under max_concurrent is taken")
	}
	for id := f.Ledger.Summary(asking.name).LastID + 1; f.members[onDemandName(asking.name, id)] != nil; id++ {
		f.Ledger.Reserve(asking.name, id) // a harness has that name, and so its unit
	}
	record := f.admitRecord(asking, demand.Record, f.Clock.Now())
	m := f.add(onDemandName(record.Harness, record.ID), demand.Def, scopeOnDemand)
	m.Env = demand.Env
	f.carry(m, record)
	m.Run.Input, m.Run.Prior = demand.Input, demand.Prior
	record = m.Run.Record
	if err := demand.Recorded(record); err != nil {
		m.failToStart(err, true)
	}
	f.touch(m)
	return record, nil
}

func (f *Fleet) demandRefusal(asking *member, override bool) error {
	if f.closing || f.halted {
		return errClosing
	}
	if f.draining && f.ownerOf(asking) == asking {
		return fleetDrained()
	}
	now := f.Clock.Now()
	s := f.standing(asking, now)
	s.Override = override
	if holds := admit(s, now); len(holds) > 0 {
		return holds[0].refusal(asking.name)
	}
	return f.ledgerRefusal(asking)
}

// Decline records a demand that was accepted to wait for a place, and will not run after all.
func (f *Fleet) Decline(demand Demand, outcome ledger.Outcome, reason, detail string) (ledger.Run, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	asking, now := demand.asking(), f.Clock.Now()
	demand.Record.Reason, demand.Record.Detail = reason, detail
	record, err := f.Ledger.Decide(asking.describeRun(demand.Record, outcome, now))
	if record.ID == 0 {
		return record, err
	}
	f.announceEnd(asking, record, now)
	f.noticeEnd(asking, record)
	return record, demand.Recorded(record)
}

// ownAccount reports whether an on-demand run has its caller's credentials, which no park knows anything of.
func (m *member) ownAccount() bool { return m.Scope == scopeOnDemand && m.Env != nil }

// Cancel ends one run, if it is live, and leaves its harness's schedule alone. For a resident it is stop.
func (f *Fleet) Cancel(ctx context.Context, name string, id int64) {
	by := verbBy(ctx, "cancel")
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, m := range []*member{f.onDemand(name, id), f.members[name]} {
		if m == nil || m.Run == nil || m.Run.Record.ID != id {
			continue
		}
		if m.end(order{Outcome: ledger.Cancelled, Reason: ledger.ReasonOperator}); !m.fired() {
			f.stop(m, lifecycle{}, by)
		}
		f.touch(m)
	}
}
