package workflow

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"harness/internal/api"
	"harness/internal/problem"
	"harness/internal/runner"
)

// Walk is one process's pass over a flow run.
type Walk struct {
	Settings
	Agent  Agent
	Env    []string // of the hooks, and of the runs unless they have a harness
	Daemon runner.Daemon
	State  *State
	Report Reporter

	began                          time.Time
	ran, failed, skipped, retreats int
	spentMicros, spentMS           int64
	costUnknown                    bool
	warned                         map[string]bool
	replaying                      bool
}

// handoff is one value that a section handed on.
type handoff struct {
	name  string
	value json.RawMessage
}

// attempt is one pass over a section.
type attempt struct {
	section  *Node
	number   int
	session  string // each open section and its attempt
	handoffs []handoff

	conversation *api.RunRef
	unheard      []string // what commands printed since the agent's last turn
	given        map[string]json.RawMessage
	fault        string // the first thing that kept it from being clean
}

func (a *attempt) fail(why string) {
	if a.fault == "" {
		a.fault = why
	}
}

var errPaused = errors.New("paused")

// Run walks the flow, and reports whether it came out clean or paused. After an error it can be resumed.
func (w *Walk) Run(ctx context.Context) (ok bool, err error) {
	w.began, w.warned, w.replaying = time.Now(), map[string]bool{}, w.State.unread > 0
	for _, past := range w.State.past {
		for _, l := range past {
			if l.Void {
				w.spend(l)
			}
		}
	}
	root := w.Flow.Root
	w.Report.Event(Event{Kind: FlowStarted, Flow: root.ID, ID: w.State.ID, Steps: len(root.steps())})
	_, clean, err := w.section(ctx, root, "", nil)
	switch {
	case errors.Is(err, errPaused):
		return true, nil
	case err == nil:
		ending := w.ending(FlowFinished)
		ending.Ran, ending.Clean = &w.ran, &clean
		return clean, errors.Join(w.Report.End(ending), w.State.finish())
	case ctx.Err() != nil:
		w.warn("flow-cancelled", "interrupted")
		return false, ctx.Err()
	case problem.Is(err, CodeCancelled):
		w.warn("flow-cancelled", err.Error())
	default:
		w.warn("flow-aborted", err.Error())
	}
	return false, err
}

func (w *Walk) ending(kind string) Ending {
	ending := Ending{Kind: kind, Flow: w.Flow.Root.ID, ID: w.State.ID, Failed: w.failed, Skipped: w.skipped, Retreats: w.retreats}
	if !w.costUnknown {
		ending.Cost = &w.spentMicros
	}
	return ending
}

func (w *Walk) emit(event Event) {
	event.Replayed = w.replaying
	w.Report.Event(event)
}

func (w *Walk) warn(code, message string) { w.emit(Event{Kind: Warning, Code: code, Message: message}) }

func (w *Walk) warnOnce(code, message string) {
	if !w.warned[message] {
		w.warned[message] = true
		w.warn(code, message)
	}
}

// once gives the journal's result for a step or a hook, or else does the work and records it.
// The caller reports the result, then calls caughtUp.
func (w *Walk) once(at string, work func() (line, error)) (line, error) {
	result, done := w.State.result(at)
	if done {
		w.State.unread--
	} else {
		var err error
		if result, err = work(); err != nil {
			return result, err
		}
		result.At, result.Done = at, true
		if err := w.State.journal.Commit(result); err != nil {
			return result, err
		}
	}
	w.spend(result)
	return result, nil
}

func (w *Walk) caughtUp() { w.replaying = w.State.unread > 0 }

func (w *Walk) spend(l line) {
	w.spentMS, w.costUnknown = w.spentMS+l.DurationMS, w.costUnknown || l.CostUnknown
	if l.Cost != nil {
		w.spentMicros += *l.Cost
	}
}

// section makes attempts until one is clean or none is left.
func (w *Walk) section(ctx context.Context, section *Node, outer string, inherited []handoff) (gave []handoff, clean bool, err error) {
	for number := 1; ; number++ {
		a := &attempt{
			section: section, number: number, session: fmt.Sprintf("%s.%s.%d", outer, section.ID, number),
			handoffs: slices.Clone(inherited), given: map[string]json.RawMessage{},
		}
		w.emit(Event{Kind: GroupEntered, Path: section.Path, Layers: len(section.Layers), Attempt: number, Of: section.Attempts})
		hopeless, err := w.attempt(ctx, a)
		if err != nil {
			return nil, false, err
		}
		clean = a.fault == ""
		if !clean && !hopeless && number < section.Attempts {
			w.retreats++
			w.emit(Event{Kind: GroupRepeating, Path: section.Path, Attempt: number, Of: section.Attempts, Reason: a.fault})
			continue
		}
		left := Event{Kind: GroupLeft, Path: section.Path, Failed: new(!clean), Attempts: number, Exhausted: new(!clean && !hopeless && number > 1)}
		if clean {
			left.Gave = section.Gives
			for _, name := range section.Gives {
				gave = append(gave, handoff{name, a.given[name]})
			}
		}
		w.emit(left)
		return gave, clean, nil
	}
}

// attempt leaves its verdict in a.fault. hopeless means that it failed in a way that is not retried.
func (w *Walk) attempt(ctx context.Context, a *attempt) (hopeless bool, err error) {
	if err := w.gate(ctx, a, transition{Moment: "enter"}); err != nil {
		return false, err
	}
	if a.fault != "" {
		for _, node := range a.section.Nodes {
			w.skip(node, a.fault)
		}
		return true, nil
	}
	if err := w.layers(ctx, a); err != nil {
		return false, err
	}
	if a.conversation != nil {
		w.emit(Event{Kind: Session, ID: w.State.ID + a.session, Path: w.State.path, Run: a.conversation.String()})
	}
	collected := map[string]json.RawMessage{}
	if a.fault == "" || a.number == a.section.Attempts {
		maps.Copy(collected, a.given)
		if missing := slices.DeleteFunc(slices.Clone(a.section.Gives), func(name string) bool { return a.given[name] != nil }); len(missing) > 0 {
			w.emit(Event{Kind: HandoffIncomplete, Path: a.section.Path, Missing: missing})
			hopeless = a.fault == ""
			a.fail("its handoff is incomplete")
		}
	}
	return hopeless, w.gate(ctx, a, transition{Moment: "leave", Failed: new(a.fault != ""), Handoff: collected})
}

func (w *Walk) layers(ctx context.Context, a *attempt) error {
	spoiled := map[string]string{} // id -> "failed" or "was skipped"
	for _, layer := range a.section.Layers {
		w.emit(Event{Kind: LayerReady, Path: a.section.Path, Nodes: ids(layer)})
		for _, node := range layer {
			if i := slices.IndexFunc(node.Needs, func(id string) bool { return spoiled[id] != "" }); i >= 0 {
				w.skip(node, node.Needs[i]+" "+spoiled[node.Needs[i]])
				spoiled[node.ID] = "was skipped"
				continue
			}
			passed, err := w.node(ctx, a, node)
			if err != nil {
				return err
			}
			if !passed {
				spoiled[node.ID] = "failed"
				a.fail(node.ID + " failed")
			}
		}
	}
	return nil
}

func (w *Walk) node(ctx context.Context, a *attempt, node *Node) (passed bool, err error) {
	if err := ctx.Err(); err != nil {
		return false, err
	}
	if !node.IsSection() {
		return w.step(ctx, a, node)
	}
	gave, clean, err := w.section(ctx, node, a.session, a.handoffs)
	for _, value := range gave {
		a.handoffs = append(slices.DeleteFunc(a.handoffs, func(h handoff) bool { return h.name == value.name }), value)
	}
	return clean, err
}

func (w *Walk) skip(node *Node, because string) {
	for _, inner := range node.all() {
		if w.emit(Event{Kind: NodeSkipped, Path: inner.Path, Because: because}); !inner.IsSection() {
			w.skipped++
		}
	}
}

// gate asks the hooks in order. The first that does not agree fails the attempt.
func (w *Walk) gate(ctx context.Context, a *attempt, about transition) error {
	about.Hook, about.Workspace, about.Flow = "transition", w.Workspace, w.Flow.ID
	about.Path, about.Attempt, about.Of = a.section.Path, a.number, a.section.Attempts
	defer w.caughtUp()
	for i, hook := range w.Hooks {
		w.caughtUp()
		result, err := w.once(fmt.Sprintf("%s..%s.%d", a.session, about.Moment, i+1), func() (line, error) {
			began := time.Now()
			decision, reason := hook.ask(ctx, about, w.Env)
			return line{Decision: decision, Note: reason, DurationMS: time.Since(began).Milliseconds()}, ctx.Err()
		})
		if err != nil {
			return err
		}
		w.emit(Event{Kind: HookRan, Point: about.Hook, Decision: result.Decision})
		if result.Decision != proceed {
			w.emit(Event{Kind: TransitionRefused, Path: about.Path, Moment: about.Moment, Attempt: a.number, Reason: result.Note})
			a.fail(fmt.Sprintf("a hook refused to %s %s: %s", about.Moment, about.Path, result.Note))
			break
		}
	}
	return nil
}
