package trigger

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/time/rate"

	"harness/internal/api"
	"harness/internal/config"
)

const maxInFlight = 64

// webhook is one served route. A reload replaces it whole.
type webhook struct {
	*source
	config  *config.Webhook
	limiter *rate.Limiter // nil is no limit
	bound   bool
}

type webhookReply struct {
	Error    string       `json:"error,omitempty"`
	Webhook  string       `json:"webhook,omitempty"`
	EventID  string       `json:"event_id,omitempty"`
	Decision outcome      `json:"decision,omitempty"`
	Firings  []api.Firing `json:"firings,omitzero"`
	Enqueued string       `json:"enqueued,omitempty"`
}

func reply(w http.ResponseWriter, status int, body webhookReply) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // a sender that has gone will retry
}

// turnAway answers without waiting for the rest of the request.
func turnAway(w http.ResponseWriter, status int, word string) {
	w.Header().Set("Connection", "close")
	reply(w, status, webhookReply{Error: word})
}

func (s *Sources) route(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	header.Set("Content-Security-Policy", "default-src 'none'; frame-ancestors 'none'")
	header.Set("X-Frame-Options", "DENY")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "strict-origin-when-cross-origin")
	header.Set("Cache-Control", "no-store")
	if r.TLS != nil {
		header.Set("Strict-Transport-Security", "max-age=31536000")
	}
	hook, health := s.webhookAt(r.URL.Path), r.URL.Path == "/healthz"
	switch {
	case health && (r.Method == http.MethodGet || r.Method == http.MethodHead):
		header.Set("Content-Type", "text/plain; charset=utf-8")
		_, _ = io.WriteString(w, "ok")
	case health:
		header.Set("Allow", "GET, HEAD")
		turnAway(w, http.StatusMethodNotAllowed, "method_not_allowed")
	case hook == nil:
		turnAway(w, http.StatusNotFound, "not_found")
	case r.Method != http.MethodPost:
		header.Set("Allow", http.MethodPost)
		turnAway(w, http.StatusMethodNotAllowed, "method_not_allowed")
	default:
		defer s.inFlight.Add(-1)
		if s.inFlight.Add(1) > maxInFlight {
			header.Set("Retry-After", "1")
			turnAway(w, http.StatusServiceUnavailable, "unavailable")
			return
		}
		hook.receive(w, r)
	}
}

func (s *Sources) webhookAt(path string) *webhook {
	name, ok := strings.CutPrefix(path, "/hooks/")
	s.mu.Lock()
	defer s.mu.Unlock()
	if src := s.byName["webhook."+name]; ok && src != nil {
		return src.hook
	}
	return nil
}

func (h *webhook) receive(w http.ResponseWriter, r *http.Request) {
	body, err := h.readBody(w, r)
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		h.refuse(outcomeTooLarge, "the body is over max_body")
		turnAway(w, http.StatusRequestEntityTooLarge, "payload_too_large")
		return
	}
	if err != nil {
		h.refuse(outcomeInvalid, "the body was cut off, or came too slowly")
		turnAway(w, http.StatusBadRequest, "bad_request")
		return
	}
	if err := verify(h.config, r.Header, body, time.Now()); err != nil {
		h.refuse(outcomeUnauthorized, err.Error())
		reply(w, http.StatusUnauthorized, webhookReply{Error: "unauthorized"})
		return
	}
	e := h.event(r.Header, body)
	if len(h.config.Events) > 0 && !slices.Contains(h.config.Events, e.Webhook.Event) {
		h.count(outcomeIgnored)
		reply(w, http.StatusAccepted, webhookReply{Webhook: h.config.Name, Decision: outcomeIgnored})
		return
	}

	spool := h.owner.options.Spool
	var firings []api.Firing
	if spool.Seen(h.name, e.DeliveryID()) {
		err = ErrDuplicate
	} else if h.limiter != nil && !h.limiter.Allow() {
		h.refuse(outcomeRateLimited, "over rate_limit")
		wait := (1 - h.limiter.Tokens()) / float64(h.limiter.Limit())
		w.Header().Set("Retry-After", strconv.Itoa(max(1, int(math.Ceil(wait)))))
		reply(w, http.StatusTooManyRequests, webhookReply{Error: "rate_limited"})
		return
	} else {
		// A sender that hangs up must not leave its event half accepted.
		firings, err = h.accept(context.WithoutCancel(r.Context()), e)
	}
	switch {
	case err == nil:
		reply(w, http.StatusAccepted, webhookReply{
			Webhook: h.config.Name, EventID: e.ID, Decision: outcomeFired,
			Firings: append([]api.Firing{}, firings...), Enqueued: h.config.Enqueue,
		})
	case errors.Is(err, ErrDuplicate) && spool.Sync() == nil: // the first may still be on its way to disk
		h.count(outcomeDuplicate)
		reply(w, http.StatusAccepted, webhookReply{Webhook: h.config.Name, EventID: e.ID, Decision: outcomeDuplicate})
	default:
		w.Header().Set("Retry-After", "5")
		reply(w, http.StatusServiceUnavailable, webhookReply{Error: "unavailable"})
	}
}

// accept enqueues first: if firing then fails, the sender's retry is published only once.
func (h *webhook) accept(ctx context.Context, e *Event) ([]api.Firing, error) {
	e.Typed = e.Webhook.typed(h.config.Verify, h.config.TrustedActors)
	if h.config.Enqueue != "" {
		duplicate, err := h.owner.forward(ctx, h.config, e)
		switch {
		case err != nil:
			h.refuse(outcomeError, err.Error())
			return nil, err
		case !h.bound && duplicate:
			return nil, ErrDuplicate
		case !h.bound:
			h.count(outcomeFired)
			return nil, nil
		}
	}
	return h.fire(ctx, e)
}

func (h *webhook) readBody(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	if r.ContentLength > h.config.MaxBody {
		return nil, &http.MaxBytesError{Limit: h.config.MaxBody}
	}
	limits, control := h.owner.limits, http.NewResponseController(w)
	// The claimed length is trusted only so far, as the sender is not yet known.
	body := bytes.NewBuffer(make([]byte, 0, min(max(r.ContentLength, 0), 256<<10)+bytes.MinRead))
	_, err := body.ReadFrom(impatientReader{http.MaxBytesReader(w, r.Body, h.config.MaxBody), control, limits.stall, time.Now().Add(limits.read)})
	_ = control.SetWriteDeadline(time.Now().Add(limits.write)) // fails only on a connection that is closed
	return body.Bytes(), err
}

// impatientReader gives up on a sender that stalls, which holds one of few places.
type impatientReader struct {
	body    io.Reader
	control *http.ResponseController
	stall   time.Duration
	end     time.Time
}

func (r impatientReader) Read(p []byte) (int, error) {
	if err := r.control.SetReadDeadline(time.Now().Add(min(r.stall, time.Until(r.end)))); err != nil {
		return 0, err
	}
	return r.body.Read(p)
}

func (h *webhook) event(header http.Header, body []byte) *Event {
	s := schemeOf(h.config)
	w := &WebhookEvent{
		Event: header.Get(s.event), Delivery: header.Get(s.delivery),
		ContentType: header.Get("Content-Type"), Headers: map[string]string{},
	}
	w.Payload = newPayload(body, isJSONType(w.ContentType))
	for _, name := range []string{"Content-Type", "User-Agent", s.event, s.delivery, timestampHeader} {
		if value := header.Get(name); value != "" {
			w.Headers[name] = value
		}
	}
	if h.config.Verify == config.VerifyStandardWebhooks {
		w.Event = w.document().first("type").Str
	}
	e := newEvent(KindWebhook, h.name, w.Delivery)
	e.Webhook = w
	return e
}
