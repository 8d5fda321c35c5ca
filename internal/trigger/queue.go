package trigger

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"harness/internal/config"
	"harness/internal/wait"
)

const (
	queueRetryMin = 100 * time.Millisecond
	queueRetryMax = 10 * time.Second
	pullFor       = 5 * time.Minute
	pullHeartbeat = 30 * time.Second
	// readyWithin is how long a message may wait for a host that has become busy since it pulled.
	readyWithin = 100 * time.Millisecond
	// skipPause keeps a host that looks ready, and skips, from spinning on one message.
	skipPause = time.Second
)

// queue is one [queue.NAME] under one set of settings.
type queue struct {
	*source
	config *config.Queue
	scrub  scrubber
	link   chan *link // holds the one link, or nil; taking it is the lock
	closed chan struct{}
	claims sync.WaitGroup
}

func newQueue(s *source, c *config.Queue) *queue {
	secrets := reveal(c.Env)
	// An error must be able to name a file that is missing.
	maps.DeleteFunc(secrets, func(name, value string) bool {
		return name != "NATS_PASSWORD" && name != "NATS_TOKEN" && strings.ContainsAny(value, "/.") && !strings.Contains(value, " ")
	})
	q := &queue{source: s, config: c, scrub: newScrubber(c.URL, secrets), link: make(chan *link, 1), closed: make(chan struct{})}
	q.link <- nil
	return q
}

// run consumes if a harness is bound. Otherwise the queue is only published to: it then keeps a
// connection to show its state, or, if idle, connects when Enqueue asks.
func (q *queue) run(ctx context.Context, bound, idle bool) {
	defer q.close()
	q.resumeClaims(ctx)
	if idle {
		<-ctx.Done()
	}
	for retry := (backoff{min: queueRetryMin, max: queueRetryMax}); ctx.Err() == nil; wait.Sleep(ctx, retry.next()) {
		started := time.Now()
		err := q.serve(ctx, bound)
		if time.Since(started) > queueRetryMax {
			retry.reset()
		}
		state := StateBackoff
		if isPermanent(err) {
			state = StateError
		}
		q.lost(ctx, state, q.scrub.text(err))
	}
}

func (q *queue) close() {
	q.claims.Wait()
	close(q.closed)
	if l := <-q.link; l != nil {
		l.conn.Close()
	}
}

// serve works on one connection until that fails.
func (q *queue) serve(ctx context.Context, bound bool) error {
	l, err := q.connect(ctx)
	if err != nil {
		return err
	}
	online, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(l.alive, cancel)()
	if bound {
		err = q.consume(ctx, online, l)
	} else {
		q.connected(ctx)
		<-online.Done()
	}
	if online.Err() != nil {
		return fmt.Errorf("the connection was lost: %w", cmp.Or(l.conn.LastError(), nats.ErrConnectionClosed))
	}
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		l.conn.Close() // the next connection makes it again
	}
	return err
}

// consume pulls one message at a time, and only for a run that would start now.
func (q *queue) consume(ctx, online context.Context, l *link) error {
	consumer, err := l.ensureConsumer(online, q.config)
	if err != nil {
		return err
	}
	q.connected(ctx)
	for online.Err() == nil {
		if err := q.owner.sink.Ready(online, q.name); err != nil {
			return err
		}
		pull, cancel := context.WithTimeout(online, pullFor)
		message, err := consumer.Next(jetstream.FetchContext(pull), jetstream.FetchHeartbeat(pullHeartbeat))
		cancel()
		if err == nil {
			err = q.take(ctx, message)
		}
		if err != nil && !errors.Is(err, nats.ErrTimeout) && !errors.Is(err, context.DeadlineExceeded) {
			return err
		}
	}
	return online.Err()
}

func (q *queue) take(ctx context.Context, message jetstream.Msg) error {
	meta, err := message.Metadata()
	if err != nil {
		return err
	}
	earlier, _ := strconv.ParseUint(message.Headers().Get(headerAttempts), 10, 16) // 0 when absent
	c := &claim{
		Version: claimVersion, Reply: message.Reply(), Sequence: meta.Sequence.Stream, Stored: meta.Timestamp,
		Attempt: int(earlier + meta.NumDelivered), header: message.Headers(), data: message.Data(),
	}
	if c.Attempt > q.config.MaxDeliver {
		c.Attempt--
		q.claims.Go(func() { q.settle(ctx, c, verdict{outcomeRetried, "its last attempt was never reported"}) })
		return nil
	}
	giveBack := func() { q.claims.Go(func() { q.settle(ctx, c, verdict{outcome: outcomeReturned}) }) }

	// A pull may be minutes old. The lock keeps two queues from both counting on one free place.
	q.owner.admitting.Lock()
	brief, cancel := context.WithTimeout(ctx, readyWithin)
	ready := q.owner.sink.Ready(brief, q.name) == nil
	cancel()
	if ready {
		c.Firings, err = claimed(q.fire(context.WithoutCancel(ctx), q.event(c)))
	}
	q.owner.admitting.Unlock()
	if !ready || err != nil {
		giveBack()
		return err
	}
	q.saveClaim(c)
	q.claims.Go(func() { q.follow(ctx, c, true) })
	if !c.startedAny() {
		wait.Sleep(ctx, skipPause)
	}
	return nil
}

func (q *queue) event(c *claim) *Event {
	e := newEvent(KindQueue, q.name, c.messageID(q.config.Stream))
	e.Queue = &QueueEvent{MessageID: c.messageID(q.config.Stream), Sequence: c.Sequence, Attempt: c.Attempt}
	var inner Event
	scheme := config.Verify(c.header.Get(headerVerify))
	if scheme == "" || json.Unmarshal(c.data, &inner) != nil || inner.Webhook == nil {
		e.Queue.Payload = newPayload(c.data, true)
		return e
	}
	// Anyone who may publish can write this header, so the fields are checked again here.
	e.Queue.Verify, e.Webhook = scheme, inner.Webhook
	e.Typed = inner.Webhook.typed(scheme, []string{inner.Typed["actor"]})
	return e
}
