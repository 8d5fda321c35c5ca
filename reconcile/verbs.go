package reconcile

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"harness/internal/api"
	"harness/internal/problem"
	"harness/ledger"
)

const (
	defaultLease  = time.Hour
	codeCalledOff = "called_off"
)

// author is who changed an intent.
type author struct{ source, peer string }

// verbBy names a verb and the process that sent it.
func verbBy(ctx context.Context, verb string) author {
	by := author{source: "verb:" + verb}
	if peer := api.PeerOf(ctx); peer.PID != 0 {
		command, _ := os.ReadFile(fmt.Sprintf("/proc/%d/comm", peer.PID)) // it may have gone
		by.peer = strings.TrimSpace(fmt.Sprintf("pid %d %s", peer.PID, command))
	}
	return by
}

// lifecycle is the options of start, stop and restart.
type lifecycle struct {
	api.LifecycleRequest
	replace bool // restart
}

// deadline is when a graceful verb stops waiting, or zero for a plain one.
func (l lifecycle) deadline(m *member, now time.Time) time.Time {
	if !l.Graceful {
		return time.Time{}
	}
	return now.Add(cmp.Or(l.Cap, m.def.HoursShutdownTimeout))
}

func (f *Fleet) setIntent(m *member, enabled bool, by author) {
	m.saved.Enabled = enabled
	m.saved.IntentAt, m.saved.IntentSource, m.saved.IntentPeer = f.Clock.Now(), by.source, by.peer
	if m.durable() {
		f.markUnsaved()
	}
}

// Start sets a harness's intent and returns once its program runs. On a job it re-arms the schedule and runs it.
func (f *Fleet) Start(ctx context.Context, in api.LifecycleRequest) (api.Transition, error) {
	return f.one(ctx, api.VerbStart, in)
}

// Stop clears a harness's intent and returns once no process of it is left. On a job it disarms the schedule.
func (f *Fleet) Stop(ctx context.Context, in api.LifecycleRequest) (api.Transition, error) {
	return f.one(ctx, api.VerbStop, in)
}

// Restart replaces a harness's program. The new one is admitted before the old one is touched.
func (f *Fleet) Restart(ctx context.Context, in api.LifecycleRequest) (api.Transition, error) {
	return f.one(ctx, api.VerbRestart, in)
}

func (f *Fleet) one(ctx context.Context, verb api.Verb, in api.LifecycleRequest) (api.Transition, error) {
	by := verbBy(ctx, string(verb))
	f.mu.Lock()
	defer f.mu.Unlock()
	m, err := f.find(in.Name)
	if err != nil {
		return api.Transition{}, err
	}
	return f.settle(ctx, f.begin(m, verb, in, by))
}

// All applies a verb to the whole fleet. Starting leaves jobs unrun, and takes no lease unless asked to.
func (f *Fleet) All(ctx context.Context, in api.AllRequest, send func(api.Progress) error) error {
	by := verbBy(ctx, string(in.Verb))
	f.mu.Lock()
	members := slices.DeleteFunc(f.listed(), func(m *member) bool { return len(in.Only) > 0 && !slices.Contains(in.Only, m.name) })
	names, results := make([]string, len(members)), make(chan api.Progress, len(members))
	for i, m := range members {
		names[i] = m.name
		begun := f.beginAmongAll(m, in, by)
		go func() {
			f.mu.Lock()
			defer f.mu.Unlock()
			done, err := f.settle(ctx, begun)
			progress := api.Progress{Done: &done}
			if err != nil {
				progress.Error = problem.From(err)
			}
			results <- progress
		}()
	}
	f.mu.Unlock()
	if err := send(api.Progress{Names: names}); err != nil {
		return err
	}
	for range members {
		progress := <-results
		if err := ctx.Err(); err != nil {
			return err // the wait was cut short, which says nothing of the harness
		}
		if err := send(progress); err != nil {
			return err
		}
	}
	return nil
}

func (f *Fleet) beginAmongAll(m *member, in api.AllRequest, by author) begun {
	offHours := !m.def.IsJob() && !m.def.Hours.Contains(f.Clock.Now())
	switch {
	case in.Verb == api.VerbStop, m.hasHad(in.LifecycleRequest):
	case m.def.IsJob() && (in.Verb == api.VerbStart || m.Run == nil), offHours && in.For == 0 && m.Run == nil:
		result := begun{member: m, verb: in.Verb, from: m.state()}
		f.enable(m, by)
		m.noteVerb(in.Key)
		f.touch(m)
		return result
	case !offHours:
		in.For = 0
	}
	return f.begin(m, in.Verb, in.LifecycleRequest, by)
}

// begun is a verb that has been applied, and has yet to take effect.
type begun struct {
	member *member
	verb   api.Verb
	from   api.State
	old    *run // the run that it ends, if any
	err    error
}

// calledOff reports whether the run that the verb waits for is to go on after all.
func (b begun) calledOff() bool {
	return b.old != nil && b.old.Stage == stageMain && b.old.Stop == nil
}

// hasHad reports whether an earlier daemon has applied this very request.
func (m *member) hasHad(in api.LifecycleRequest) bool { return slices.Contains(m.Verbs, in.Key) }

// noteVerb remembers several requests, since all that wait for one turn to end ask again, in any order.
func (m *member) noteVerb(key string) {
	const remembered = 8
	if key != "" && !slices.Contains(m.Verbs, key) {
		m.Verbs = append(m.Verbs[max(0, len(m.Verbs)+1-remembered):], key)
	}
}

func (f *Fleet) begin(m *member, verb api.Verb, in api.LifecycleRequest, by author) begun {
	b := begun{member: m, verb: verb, from: m.state()}
	switch {
	case m.hasHad(in):
	case verb == api.VerbStop:
		f.stop(m, lifecycle{LifecycleRequest: in}, by)
	case verb == api.VerbStart, verb == api.VerbRestart:
		b.err = f.start(m, lifecycle{LifecycleRequest: in, replace: verb == api.VerbRestart}, by)
	default:
		b.err = problem.Newf(api.CodeBadRequest, "%q is not start, stop or restart", verb)
	}
	if b.err == nil {
		m.noteVerb(in.Key)
	}
	if m.Run != nil && (m.Run.Stop != nil || m.Run.Stage == stageDone) {
		b.old = m.Run
	}
	f.touch(m)
	return b
}

// settle waits for a verb to take effect, and for its intent to be on disk.
func (f *Fleet) settle(ctx context.Context, b begun) (api.Transition, error) {
	m, err := b.member, b.err
	var warnings []string
	if err == nil {
		err = f.await(ctx, &m.changed, func() bool {
			return m.gone || b.calledOff() || (b.old == nil || m.Run != b.old) && m.settled(b.verb)
		})
		if b.calledOff() {
			err = problem.Newf(codeCalledOff, "the %s of %s was called off by a later start", b.verb, m.name)
		}
		f.unlocked(func() {
			if err := f.save(); err != nil {
				warnings = append(warnings, "this will be forgotten if the daemon restarts: "+err.Error())
			}
		})
	}
	if err == nil && b.verb != api.VerbStop && m.Run == nil {
		err = m.spawnError
	}
	return api.Transition{From: b.from, Harness: f.view(m, f.Clock.Now(), false), Warnings: warnings}, err
}

func (m *member) settled(verb api.Verb) bool {
	if verb == api.VerbStop {
		return m.Run != nil || !m.Main.Up && !m.Main.Stopping // or someone has started it again
	}
	return m.Run == nil || m.Run.granted && m.Run.Stage != stageDone
}

// enable records that the member should run whenever nothing holds it.
func (f *Fleet) enable(m *member, by author) {
	f.setIntent(m, !m.def.IsJob(), by)
	m.saved.Disarmed, m.Failed, m.spawnError = false, false, nil
}

func (f *Fleet) start(m *member, how lifecycle, by author) error {
	now := f.Clock.Now()
	if f.closing {
		return errClosing
	}
	offHours := !m.fired() && !m.def.Hours.Contains(now)
	if how.For < 0 || how.For > 0 && !offHours && (!how.OverBudget || m.fired()) {
		return problem.New(api.CodeBadRequest, "--for needs a harness that is outside its operating_hours, and a time above zero").
			Fix("start it without --for")
	}
	if how.Fresh && m.Run != nil && !how.replace {
		return problem.New(api.CodeBadRequest, m.name+" is running already").Fix("end its conversation: harness restart " + m.name + " --fresh")
	}
	ending := m.Run != nil && (m.Run.Stop != nil || m.Run.Stage > stageMain)
	if m.Run == nil || ending || how.replace {
		if err := f.admitByHand(m, how, now); err != nil {
			return err
		}
	}
	f.enable(m, by)
	m.saved.ModelHold, m.saved.Unpriced = false, ""
	if how.replace {
		m.end(order{Outcome: ledger.Replaced, Detail: "restarted", Deadline: how.deadline(m, now)})
	}
	if m.fired() {
		return f.startJob(m, how, ending)
	}
	next, leaseEnd := &ticket{Trigger: ledger.TriggerManual}, now.Add(cmp.Or(how.For, defaultLease))
	if offHours && (!how.replace || how.For > 0 || !now.Before(m.saved.LeaseUntil)) {
		m.saved.LeaseUntil, next.Trigger = leaseEnd, ledger.TriggerLease
	}
	if how.OverBudget {
		m.saved.OverrideUntil = leaseEnd
	}
	switch {
	case m.Run != nil && m.Run.Stop.graceful() && !how.replace:
		m.Run.Stop, m.Next, m.saved.Fresh = nil, nil, false
		m.note("the close is called off by start")
	case m.Run == nil || ending || how.replace:
		m.Next, m.Crashes = next, crashes{}
		m.saved.Fresh = m.saved.Fresh || how.Fresh
	}
	return nil
}

// admitByHand is admission for an operator, who gets a lease outside hours and may lift what waits for a person.
func (f *Fleet) admitByHand(m *member, how lifecycle, now time.Time) error {
	s := f.standing(m, now)
	s.Hours, s.ModelHold, s.Unpriced, s.Override = nil, false, "", s.Override || how.OverBudget
	lifts := now.Before(s.Release) && (how.OverBudget || s.Park.Rule == ruleLoginExpired || !now.Before(s.Park.Until))
	if lifts {
		s.Release = time.Time{}
	}
	if holds := admit(s, now); len(holds) > 0 {
		return holds[0].refusal(m.name)
	}
	if err := f.ledgerRefusal(m); err != nil {
		return err
	}
	if lifts {
		f.liftPark(m, now)
	}
	return nil
}

func (f *Fleet) stop(m *member, how lifecycle, by author) {
	f.setIntent(m, false, by)
	m.saved.LeaseUntil, m.saved.OverrideUntil, m.saved.Disarmed = time.Time{}, time.Time{}, m.def.Schedule != nil
	m.Next, m.Failed, m.Crashes = nil, false, crashes{}
	f.cancel(m, order{Outcome: ledger.Cancelled, Reason: ledger.ReasonOperator, Deadline: how.deadline(m, f.Clock.Now())})
}

var errClosing = problem.New(api.CodeDaemonLost, "the daemon is stopping").Fix("start it again: harness daemon --detach")
