package trigger

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"harness/internal/api"
	"harness/internal/config"
	"harness/internal/problem"
)

const defaultReplayLimit = 1 << 20

// Replay reads an event file for a manual run of h. Nothing in it is taken as validated.
func Replay(data []byte, h *config.Harness, cfg *config.Config) (*Event, error) {
	invalid := func(format string, args ...any) (*Event, error) {
		return nil, problem.New(api.CodeInvalidEvent, "the event file "+fmt.Sprintf(format, args...)).
			Fix("pass a RUN_ID.event.json that one of this harness's sources wrote")
	}
	limit := replayLimit(h, cfg)
	// The envelope and JSON escapes make a real file larger than its body.
	if int64(len(data)) > 6*limit+128<<10 {
		return invalid("is larger than a body of %d bytes can make it", limit)
	}
	var e Event
	if err := json.Unmarshal([]byte(strings.TrimPrefix(string(data), "\ufeff")), &e); err != nil {
		return invalid("is not an event: %v", err)
	}
	switch {
	case e.Version != eventVersion:
		return invalid("has version %d, not %d", e.Version, eventVersion)
	case !slices.Contains(h.Triggers, e.Source):
		return invalid("is from %q, which is not among the triggers of %s", e.Source, h.Name)
	case !strings.HasPrefix(e.Source, string(e.Kind)+".") || !e.hasItsSection():
		return invalid("needs the kind of its source, and the one section of that name")
	case int64(e.bodySize()) > limit:
		return invalid("holds a body of over %d bytes", limit)
	}
	fresh := newEvent(e.Kind, e.Source, e.ID)
	e.ID, e.ReplayedAt = fresh.ID, fresh.ReceivedAt
	if e.ReceivedAt.IsZero() {
		e.ReceivedAt = fresh.ReceivedAt
	}
	e.Typed = Typed{}
	if e.Channel != nil {
		e.Typed = e.Channel.typed()
	} else if e.Webhook != nil && e.Queue != nil {
		e.Typed = e.Webhook.typed(e.Queue.Verify, nil)
	} else if i := slices.IndexFunc(cfg.Webhooks, func(w *config.Webhook) bool { return w.Source() == e.Source }); i >= 0 {
		e.Typed = e.Webhook.typed(cfg.Webhooks[i].Verify, cfg.Webhooks[i].TrustedActors)
	}
	if _, err := e.Encode(); err != nil {
		return invalid("is not an event: %v", err)
	}
	return &e, nil
}

func replayLimit(h *config.Harness, cfg *config.Config) int64 {
	var limit int64
	for _, w := range cfg.Webhooks {
		if slices.Contains(h.Triggers, w.Source()) {
			limit = max(limit, w.MaxBody)
		}
	}
	if limit == 0 || slices.ContainsFunc(h.Triggers, func(source string) bool { return !strings.HasPrefix(source, "webhook.") }) {
		limit = max(limit, defaultReplayLimit)
	}
	return limit
}

func (e *Event) hasItsSection() bool {
	switch e.Kind {
	case KindWebhook:
		return e.Webhook != nil && e.Channel == nil && e.Queue == nil
	case KindChannel:
		return e.Channel != nil && e.Webhook == nil && e.Queue == nil
	case KindQueue:
		return e.Queue != nil && e.Channel == nil
	}
	return false
}

func (e *Event) bodySize() (size int) {
	if e.Webhook != nil {
		size += e.Webhook.size()
	}
	if e.Queue != nil {
		size += e.Queue.size()
	}
	if e.Channel != nil {
		size += len(e.Channel.Content)
	}
	return size
}
