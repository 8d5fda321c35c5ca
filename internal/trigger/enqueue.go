package trigger

import (
	"context"
	"crypto/rand"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"cmp"

	"harness/internal/api"
	"harness/internal/config"
	"harness/internal/problem"
)

// The headers of our messages. Any other client may publish without them.
const (
	headerID       = "Harness-Message-Id" // the first id of a message that was published again
	headerAttempts = "Harness-Attempts"   // used up before it was
	headerVerify   = "Harness-Webhook"    // the body is the event of a webhook with this scheme
	headerCause    = "Harness-Cause"      // on a dead letter
)

// headerRoom is kept free in a message for the headers that a return or a dead letter adds.
const headerRoom = 1024

// The codes of Enqueue's errors.
const (
	CodeUnknownQueue     = "unknown_queue"
	CodeQueueUnavailable = "queue_unavailable"
)

// Enqueue publishes body on a queue, named with or without "queue.", and returns once the server
// has stored it. A messageID that any host used in the last 24 hours publishes nothing, and is a duplicate.
func (s *Sources) Enqueue(ctx context.Context, name, messageID string, body []byte) (duplicate bool, err error) {
	return s.publish(ctx, name, messageID, &nats.Msg{Data: body})
}

// forward publishes a webhook's whole event, so that the run on another host has its fields.
func (s *Sources) forward(ctx context.Context, w *config.Webhook, e *Event) (duplicate bool, err error) {
	encoded, err := e.Encode()
	if err != nil {
		return false, err
	}
	return s.publish(ctx, w.Enqueue, e.Source+":"+e.ID, &nats.Msg{Data: encoded, Header: nats.Header{headerVerify: {string(w.Verify)}}})
}

func (s *Sources) publish(ctx context.Context, name, id string, message *nats.Msg) (duplicate bool, err error) {
	name = "queue." + strings.TrimPrefix(name, "queue.")
	var q *queue
	s.mu.Lock()
	if src := s.byName[name]; src != nil {
		q = src.queue
	}
	s.mu.Unlock()
	if q == nil {
		return false, problem.Newf(CodeUnknownQueue, "there is no enabled [%s]", name).Fix("see the queues with `harness triggers`")
	}
	id = safeID(cmp.Or(id, "msg_"+strings.ToLower(rand.Text()))) // any id makes our own retries safe
	message.Subject = q.config.Subject

	ctx, cancel := context.WithTimeout(ctx, natsTimeout)
	defer cancel()
	var tooLarge error
	err = q.eventually(ctx, func(ctx context.Context, l *link) error {
		if limit := l.conn.MaxPayload() - headerRoom; int64(len(message.Data)) > limit {
			tooLarge = problem.Newf(api.CodeBadRequest, "the message is over the %d bytes that %s takes", limit, name).
				Fix("send less, or raise max_payload on the NATS server")
			return nil
		}
		ack, err := l.js.PublishMsg(ctx, message, jetstream.WithMsgID(id), jetstream.WithExpectStream(q.config.Stream))
		duplicate = err == nil && ack.Duplicate
		return err
	})
	switch {
	case tooLarge != nil:
		return false, tooLarge
	case err != nil:
		return false, problem.Newf(CodeQueueUnavailable, "publish to %s: %s", name, q.scrub.text(err)).
			Fix("check that the NATS server runs, and the queue's url and env_file")
	case duplicate:
		q.count(outcomeDuplicate)
	default:
		q.count(outcomeEnqueued)
	}
	return duplicate, nil
}
