package trigger

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"harness/internal/api"
	"harness/internal/wait"
	"harness/ledger"
)

// verdict is what to do with a message: outcomeSucceeded, outcomeRetried or outcomeReturned.
type verdict struct {
	outcome outcome
	cause   string
}

// follow keeps the message alive until its runs end, then settles it. A message that is no longer
// held may be running elsewhere, so only a success is reported for it.
func (q *queue) follow(ctx context.Context, c *claim, held bool) {
	running, ended := context.WithCancel(ctx)
	var keeper sync.WaitGroup
	if held {
		keeper.Go(func() { q.keepAlive(running, c) })
	}
	v := q.await(ctx, c)
	ended()
	keeper.Wait()
	switch {
	case v.outcome == "": // stopping; the claim stays
	case held || v.outcome == outcomeSucceeded:
		q.settle(ctx, c, v)
	default:
		c.drop()
	}
}

func (q *queue) keepAlive(ctx context.Context, c *claim) {
	every := min(q.config.AckWait/4, 5*time.Second)
	// A message just pulled is fresh; one taken up again may be about to lapse.
	if info, err := os.Stat(c.path); err == nil {
		wait.Sleep(ctx, every-time.Since(info.ModTime()))
	}
	for ; ctx.Err() == nil; wait.Sleep(ctx, every) {
		if q.eventually(ctx, acknowledge(c, "+WPI")) == nil {
			_ = os.Chtimes(c.path, time.Time{}, time.Now()) // an older time is the safe side
		}
	}
}

// acknowledge speaks JetStream's protocol itself, as the library can only answer a message
// on the connection that delivered it.
func acknowledge(c *claim, word string) func(context.Context, *link) error {
	return func(ctx context.Context, l *link) error {
		_, err := l.conn.RequestWithContext(ctx, c.Reply, []byte(word))
		return err
	}
}

// await returns no verdict if ctx ends first.
func (q *queue) await(ctx context.Context, c *claim) verdict {
	v := verdict{outcome: outcomeSucceeded}
	if len(c.Firings) == 0 {
		v.outcome = outcomeReturned
	}
	for _, f := range c.Firings {
		f.Firing.Seq = f.Seq
		var run ledger.Run
		var err error
		if f.Decision != api.Undecided {
			run, err = q.owner.sink.Await(ctx, f.Firing)
		}
		switch {
		case err != nil && ctx.Err() != nil:
			return verdict{}
		case run.Outcome == ledger.Success:
		case usesAnAttempt(run):
			v = verdict{outcomeRetried, fmt.Sprintf("%s run %d: %s", f.Harness, run.ID, run.Outcome)}
		case v.outcome == outcomeSucceeded:
			v.outcome = outcomeReturned
		}
	}
	return v
}

// usesAnAttempt tells what the message may have caused from what befell the host.
func usesAnAttempt(run ledger.Run) bool {
	return run.Outcome.Failure() || run.Outcome == ledger.Stalled || run.Reason == ledger.ReasonTemplateUnresolved ||
		run.Reason == ledger.ReasonDaemonCrash || (run.Outcome == ledger.Cancelled && run.Reason == ledger.ReasonOperator)
}

// settle tells the server, waiting out an outage. Once ctx has ended it tries only briefly.
func (q *queue) settle(ctx context.Context, c *claim, v verdict) {
	graceful, cancel := wait.Outlast(ctx, closeGrace)
	defer cancel()

	if v.outcome == outcomeRetried && c.Attempt >= q.config.MaxDeliver {
		v.outcome = outcomeDeadLettered
	}
	word := "+ACK"
	if v.outcome == outcomeRetried {
		waits := q.config.Backoff
		word = fmt.Sprintf(`-NAK {"delay":%d}`, waits[min(c.Attempt, len(waits))-1])
	}
	err := q.eventually(graceful, func(ctx context.Context, l *link) error {
		if v.outcome == outcomeReturned || v.outcome == outcomeDeadLettered {
			if err := q.republish(ctx, l, c, v); err != nil {
				q.refusals.Do(func() {
					q.owner.log.Warn("cannot store a message again", "source", q.name, "as", v.outcome, "error", q.scrub.text(err))
				})
				if v.outcome == outcomeDeadLettered {
					return err
				}
				// The stream is full or the like: using up an attempt beats holding the message.
				return acknowledge(c, "-NAK")(ctx, l)
			}
		}
		if err := acknowledge(c, word)(ctx, l); !errors.Is(err, nats.ErrNoResponders) {
			return err
		}
		// Nobody answers while a server starts, or ever again if the consumer was deleted.
		_, err := l.stream.Consumer(ctx, q.config.Consumer)
		if errors.Is(err, jetstream.ErrConsumerNotFound) {
			return nil
		}
		return nats.ErrNoResponders
	})
	if err != nil {
		return // stopping; the claim stays
	}
	c.drop()
	q.count(v.outcome)
	if v.outcome == outcomeDeadLettered {
		q.owner.log.Warn("message dead-lettered", "source", q.name, "message", c.messageID(q.config.Stream), "attempts", c.Attempt, "cause", v.cause)
	}
}

// republish makes a dead letter, or returns a message to the queue. A plain negative
// acknowledgement would count as an attempt, though nothing was tried.
func (q *queue) republish(ctx context.Context, l *link, c *claim, v verdict) error {
	stream := q.config.Stream
	message := &nats.Msg{Subject: q.config.Subject, Data: c.data, Header: nats.Header{
		headerID: {c.messageID(stream)}, headerAttempts: {strconv.Itoa(c.Attempt - 1)},
	}}
	if scheme := c.header.Get(headerVerify); scheme != "" {
		message.Header.Set(headerVerify, scheme)
	}
	if v.outcome == outcomeDeadLettered {
		message.Subject = "harness.dead." + stream
		message.Header.Set(headerAttempts, strconv.Itoa(c.Attempt))
		message.Header.Set(headerCause, v.cause)
		dead := jetstream.StreamConfig{Name: stream + "_dead", Subjects: []string{message.Subject}, Replicas: l.stream.CachedInfo().Config.Replicas}
		if _, err := l.ensureStream(ctx, dead); err != nil {
			return err
		}
	}
	_, err := l.js.PublishMsg(ctx, message, jetstream.WithMsgID(fmt.Sprintf("again-%d-%d", c.Sequence, c.Stored.UnixNano())))
	if errors.Is(err, nats.ErrMaxPayload) && v.outcome == outcomeDeadLettered {
		message.Header = nil // another client filled the message to the brim
		_, err = l.js.PublishMsg(ctx, message)
	}
	return err
}
