// Package notify runs the [notify] command when something needs a person.
package notify

import (
	"context"
	"log/slog"
	"maps"
	"sync"
	"time"

	"harness/internal/api"
	"harness/internal/config"
	"harness/internal/problem"
)

const (
	queueSize  = 256
	maxRunning = 4 // so that one hung command does not delay other harnesses' notices
	closeGrace = 2 * time.Second
)

// What became of a notice.
const (
	ResultOK         = "ok"
	ResultError      = "error"
	ResultTimeout    = "timeout"
	ResultDropped    = "dropped"
	ResultSuppressed = "suppressed"
)

// Notice is one thing to tell. Its text is masked and bounded before it leaves.
type Notice struct {
	Event    config.NotifyEvent `json:"event"`
	Harness  string             `json:"harness"`
	State    api.State          `json:"state"`
	Message  string             `json:"message"`
	Cause    string             `json:"cause"` // for a failure, the last line of output
	Hint     string             `json:"hint"`
	Time     time.Time          `json:"time"` // now, if left zero
	ExitCode *int               `json:"exit_code,omitempty"`
	Restarts int                `json:"restarts,omitempty"`
	RunID    int64              `json:"run_id,omitempty"`
	Tool     string             `json:"tool,omitempty"`
	Count    int                `json:"count,omitempty"`
	Until    time.Time          `json:"until,omitzero"`
}

// Outcome is the key of Notifier.Outcomes.
type Outcome struct{ Event, Result string }

type topic struct {
	harness string
	event   config.NotifyEvent
}

type delivery struct {
	Notice
	hook *config.Notify
}

// Notifier is goroutine-safe. One harness's notices are delivered in order.
type Notifier struct {
	log     *slog.Logger
	ctx     context.Context
	abort   context.CancelFunc
	workers sync.WaitGroup

	mu       sync.Mutex
	hook     *config.Notify
	queue    []delivery
	running  map[string]bool // by harness
	sentAt   map[topic]time.Time
	outcomes map[Outcome]int64
	last     *api.NotifyDelivery
}

// New returns a notifier that sends nothing until Apply.
func New(log *slog.Logger) *Notifier {
	n := &Notifier{log: log, running: map[string]bool{}, sentAt: map[topic]time.Time{}, outcomes: map[Outcome]int64{}}
	n.ctx, n.abort = context.WithCancel(context.Background())
	return n
}

// Apply takes the current [notify] table, or nil for none. Cooldowns carry on.
func (n *Notifier) Apply(hook *config.Notify) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.hook = hook
	if hook == nil {
		return
	}
	for _, event := range hook.Events {
		for _, result := range []string{ResultOK, ResultError, ResultTimeout, ResultDropped, ResultSuppressed} {
			n.outcomes[Outcome{string(event), result}] += 0
		}
	}
}

// Send queues a notice that is wanted and not cooling down. It never blocks and never retries.
func (n *Notifier) Send(notice Notice) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if notice.Event == config.NotifyRecovered {
		delete(n.sentAt, topic{notice.Harness, config.NotifyFailed})
		delete(n.sentAt, topic{notice.Harness, config.NotifyLoopStopped})
	}
	if !n.hook.Wants(notice.Event) {
		return
	}
	now, key := time.Now(), topic{notice.Harness, notice.Event}
	if at, ok := n.sentAt[key]; ok && now.Sub(at) < n.hook.Cooldown {
		n.outcomes[Outcome{string(notice.Event), ResultSuppressed}]++
		return
	}
	if len(n.queue) >= queueSize {
		n.outcomes[Outcome{string(notice.Event), ResultDropped}]++
		return
	}
	maps.DeleteFunc(n.sentAt, func(_ topic, at time.Time) bool { return now.Sub(at) >= n.hook.Cooldown })
	n.sentAt[key] = now
	if notice.Time.IsZero() {
		notice.Time = now
	}
	n.queue = append(n.queue, delivery{notice, n.hook})
	n.dispatch()
}

// dispatch needs n.mu.
func (n *Notifier) dispatch() {
	left := n.queue[:0]
	for _, d := range n.queue {
		if len(n.running) >= maxRunning || n.running[d.Harness] {
			left = append(left, d)
			continue
		}
		n.running[d.Harness] = true
		n.workers.Go(func() {
			n.deliver(n.ctx, d)
			n.mu.Lock()
			defer n.mu.Unlock()
			delete(n.running, d.Harness)
			n.dispatch()
		})
	}
	n.queue = left
}

func (n *Notifier) deliver(ctx context.Context, d delivery) api.NotifyDelivery {
	result := run(ctx, d.hook, d.Notice)
	if result.Result != ResultOK {
		n.log.Warn("the notify command failed", "event", d.Event, "harness", d.Harness, "error", result.Error)
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.outcomes[Outcome{result.Event, result.Result}]++
	n.last = &result
	return result
}

// Test runs the command now with a test event. A command that fails is a result, not an error.
func (n *Notifier) Test(ctx context.Context) (api.NotifyDelivery, error) {
	n.mu.Lock()
	hook := n.hook
	n.mu.Unlock()
	if hook == nil {
		return api.NotifyDelivery{}, problem.New(api.CodeBadRequest, "there is no [notify] table").
			Fix(`add [notify] with command = ["/path/to/program"] to harness.toml`)
	}
	notice := Notice{Event: config.NotifyTest, Message: "test notice from harness", Time: time.Now()}
	return n.deliver(ctx, delivery{notice, hook}), nil
}

// Status is nil without a [notify] table. It leaves out the arguments, which may hold a token.
func (n *Notifier) Status() *api.NotifyStatus {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.hook == nil {
		return nil
	}
	status := &api.NotifyStatus{Command: n.hook.Command[0], Timeout: n.hook.Timeout.String(), Cooldown: n.hook.Cooldown.String(), Last: n.last}
	for _, event := range n.hook.Events {
		status.Events = append(status.Events, string(event))
	}
	return status
}

// Outcomes counts notices since the start.
func (n *Notifier) Outcomes() map[Outcome]int64 {
	n.mu.Lock()
	defer n.mu.Unlock()
	return maps.Clone(n.outcomes)
}

// Close gives queued notices two seconds, then kills the commands that still run.
func (n *Notifier) Close() {
	n.Apply(nil)
	defer time.AfterFunc(closeGrace, n.abort).Stop()
	n.workers.Wait()
	n.abort()
}
