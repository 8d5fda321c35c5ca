package agent

import (
	"slices"

	"harness/ledger"
)

// call counts a successful model call.
func (r *reader) call(id string, s spend) {
	r.succeeded()
	s.Model, s.Provider = r.line(s.Model), r.line(s.Provider)
	r.witness().call(id, s)
	r.checkPin(s.Model)
	r.publish(s.Model)
}

func (r *reader) witness() *tally {
	if r.src.Stream {
		return &r.Tallies.Stream
	}
	return &r.Tallies.Transcript
}

// totals adds the agent's own figures for a stretch of the run. billed is nil if it gives no cost.
func (r *reader) totals(models []spend, billed *float64) {
	t := &r.Tallies
	for _, model := range models {
		model.Model = r.line(model.Model)
		t.Totals.add(model)
		t.Totals.Counted = true
	}
	if billed != nil {
		t.Billed = new(deref(t.Billed) + min(max(*billed, 0), maxDollars))
	}
	t.Closed = r.src.Stream
	r.publish("")
}

// publish emits whatever the run's usage has grown by.
func (r *reader) publish(model string) {
	now, _ := r.Tallies.usage(r.rules.prices)
	was := &r.Published
	e := Event{Kind: KindUsage, Action: ActionAdjust, Model: model}
	if model == "" && len(now.Models) > 0 {
		e.Model = now.Models[0].Model
	}
	if now.Calls > was.Calls {
		e.Action, was.Calls = ActionCall, now.Calls
	}
	if grown := excess(deref(now.Tokens), deref(was.Tokens)); grown.Total() > 0 {
		e.Tokens, was.Tokens = &grown, new(deref(was.Tokens).Plus(grown))
	}
	if grown := deref(now.Cost) - deref(was.Cost); grown > 1e-12 {
		e.Cost, was.Cost = &grown, now.Cost
	}
	if e.Action == ActionCall || e.Tokens != nil || e.Cost != nil {
		r.emit(e)
	}
}

func (r *reader) checkPin(served string) {
	pin := r.rules.pin
	if pin == nil || served == "" {
		return
	}
	r.Facts.Attested = true
	if served != pin.Model && served != pin.GatewayModel && !slices.Contains(pin.AcceptServed, served) {
		r.mismatch(ledger.Mismatch{Kind: "model", ServedModel: served})
	}
}

func (r *reader) mismatch(m ledger.Mismatch) {
	if r.Facts.Mismatch == nil {
		m.At = r.at
		r.Facts.Mismatch = &m
	}
}
