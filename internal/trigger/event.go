// Package trigger turns webhooks, channels and queues into events, and keeps accepted events on
// disk until their runs have ended. Whether an event starts a run is the Sink's decision.
package trigger

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"mime"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"harness/internal/config"
)

const eventVersion = 1

// Kind is a source's kind, and the trigger of the runs that it fires.
type Kind string

// The kinds of source.
const (
	KindWebhook Kind = "webhook"
	KindChannel Kind = "channel"
	KindQueue   Kind = "queue"
)

// Event is what fired a run, and the content of its event file. It must not change once encoded.
type Event struct {
	Version    int           `json:"version"`
	Kind       Kind          `json:"kind"`
	Source     string        `json:"source"`
	ID         string        `json:"event_id"`
	ReceivedAt time.Time     `json:"received_at"`
	ReplayedAt time.Time     `json:"replayed_at,omitzero"`
	Typed      Typed         `json:"typed"`
	Channel    *ChannelEvent `json:"channel,omitempty"`
	Queue      *QueueEvent   `json:"queue,omitempty"`
	Webhook    *WebhookEvent `json:"webhook,omitempty"` // also on a queue's event that a webhook enqueued

	encoded []byte
}

// ChannelEvent is a channel's notification.
type ChannelEvent struct {
	Content string            `json:"content"`
	Meta    map[string]string `json:"meta,omitempty"`
}

// WebhookEvent is a verified delivery, without its credential.
type WebhookEvent struct {
	Event       string            `json:"event,omitempty"`
	Delivery    string            `json:"delivery,omitempty"`
	ContentType string            `json:"content_type,omitempty"`
	Headers     map[string]string `json:"headers,omitempty"`
	Payload
}

// QueueEvent is one delivery of a queue's message.
type QueueEvent struct {
	MessageID string        `json:"message_id,omitempty"`
	Sequence  uint64        `json:"sequence"`
	Attempt   int           `json:"attempt"`
	Verify    config.Verify `json:"verify,omitempty"` // the scheme of the webhook that enqueued it
	Payload
}

// Payload holds a body in the most readable form that loses nothing.
type Payload struct {
	Body       json.RawMessage `json:"body,omitempty"`
	BodyText   string          `json:"body_text,omitempty"`
	BodyBase64 []byte          `json:"body_base64,omitempty"`
}

func newPayload(body []byte, mayBeJSON bool) Payload {
	switch {
	case !utf8.Valid(body):
		return Payload{BodyBase64: body}
	case mayBeJSON && embeddable(body):
		return Payload{Body: body}
	}
	return Payload{BodyText: string(body)}
}

func (p Payload) size() int { return len(p.Body) + len(p.BodyText) + len(p.BodyBase64) }

// embeddable reports whether body is JSON that stays within the decoder's depth limit of
// 10,000 once it sits two levels down in an event.
func embeddable(body []byte) bool {
	if !json.Valid(body) {
		return false
	}
	return bytes.Count(body, []byte("["))+bytes.Count(body, []byte("{")) < 9000 ||
		json.Valid(fmt.Appendf(nil, "[[%s]]", body))
}

func isJSONType(contentType string) bool {
	media, _, _ := mime.ParseMediaType(contentType)
	return media == "application/json" || strings.HasSuffix(media, "+json")
}

// newEvent takes its id from the sender's, when there is one.
func newEvent(kind Kind, source, id string) *Event {
	if id == "" {
		id = "evt_" + strings.ToLower(rand.Text())
	}
	return &Event{Version: eventVersion, Kind: kind, Source: source, ID: safeID(id), ReceivedAt: time.Now().UTC()}
}

const maxIDLength = 256

func visibleASCII(text string, limit int) bool {
	return text != "" && len(text) <= limit && !strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' })
}

func safeID(id string) string {
	if visibleASCII(id, maxIDLength) {
		return id
	}
	return derivedID(id)
}

// derivedID stands in for an id that is not safe to show or to pass as an argument.
func derivedID(id string) string {
	sum := sha256.Sum256([]byte(id))
	return "evt_" + hex.EncodeToString(sum[:13])
}

// Encode returns the event file: one line of JSON. The result is kept, and sources encode before
// they fire, so Spool.Put costs no encoding under the caller's lock.
func (e *Event) Encode() ([]byte, error) {
	if e.encoded != nil {
		return e.encoded, nil
	}
	// A webhook's body is the last value and is known to be valid. If it is one line already, it is
	// spliced in, since the encoder would scan it all again.
	const standIn, tail = "0", "}}\n"
	envelope := *e
	splice := e.Webhook != nil && len(e.Webhook.Body) > 0 && len(e.Webhook.Body) == e.Webhook.size() && bytes.IndexByte(e.Webhook.Body, '\n') < 0
	if splice {
		webhook := *e.Webhook
		webhook.Body, envelope.Webhook = []byte(standIn), &webhook
	}
	var line bytes.Buffer
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(&envelope); err != nil {
		return nil, fmt.Errorf("encode event %s: %w", e.ID, err)
	}
	e.encoded = line.Bytes()
	if splice {
		e.encoded = slices.Concat(bytes.TrimSuffix(e.encoded, []byte(standIn+tail)), e.Webhook.Body, []byte(tail))
	}
	return e.encoded, nil
}

// DeliveryID is what deduplication goes by. It is empty for an event that may fire again: a
// webhook that names no delivery, a channel's, a replay, and every attempt at a queue's message.
func (e *Event) DeliveryID() string {
	if e.Kind != KindWebhook || e.Webhook == nil || !e.ReplayedAt.IsZero() {
		return ""
	}
	return e.Webhook.Delivery
}

// TodoID is a channel's validated meta.todo_id, or empty.
func (e *Event) TodoID() string { return e.Typed["meta.todo_id"] }

// Attempt counts the deliveries of a queue's message from 1. It is 0 for other events.
func (e *Event) Attempt() int {
	if e.Queue == nil {
		return 0
	}
	return e.Queue.Attempt
}
