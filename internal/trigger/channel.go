package trigger

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"harness/internal/wait"
)

const (
	channelRetryMin  = time.Second
	channelRetryMax  = 5 * time.Minute
	channelSteady    = 5 * time.Minute // of open streams, after which retries start short again
	catchUpOutage    = time.Minute
	maxChannelParams = 64 << 10
	maxConflicts     = 3
)

// channel keeps one session with a server, and fires its notifications.
type channel struct {
	*source
	session   mcpSession
	retry     backoff
	openFor   time.Duration
	conflicts int
}

func (s *source) runChannel(ctx context.Context, url string, headers map[string]string) {
	client := &http.Client{Transport: s.owner.transport, CheckRedirect: keepOrigin}
	c := channel{
		source:  s,
		session: mcpSession{client: client, url: url, headers: headers},
		retry:   backoff{min: channelRetryMin, max: channelRetryMax},
	}
	scrub := newScrubber(url, headers)
	defer c.session.end(ctx)
	for {
		err := c.listen(ctx)
		if ctx.Err() != nil {
			return
		}
		state, pause := StateBackoff, c.retry.next()
		if isPermanent(err) {
			state, pause = StateError, channelRetryMax
		}
		c.lost(ctx, state, scrub.text(err))
		if state == StateError {
			c.session.end(ctx)
		}
		if !wait.Sleep(ctx, pause) {
			return
		}
	}
}

// listen reads one stream to its end.
func (c *channel) listen(ctx context.Context) error {
	stream, err := c.connect(ctx)
	if err != nil {
		return err
	}
	defer stream.Close()
	defer func(opened time.Time) {
		if c.openFor += time.Since(opened); c.openFor >= channelSteady {
			c.openFor = 0
			c.retry.reset()
		}
	}(time.Now())
	if first, outage := c.connected(ctx); first || outage > catchUpOutage {
		c.owner.sink.CatchUp(c.name)
	}
	for events := newSSEReader(stream, c.session.lastID); ; {
		event, err := events.next()
		if err != nil {
			return fmt.Errorf("the stream ended: %w", err)
		}
		// The id moves on only once the event is stored, so the server replays one that was not.
		if err := c.handle(ctx, event); err != nil {
			return err
		}
		c.session.lastID = event.id
	}
}

func (c *channel) connect(ctx context.Context) (io.ReadCloser, error) {
	if c.session.protocol != "" {
		stream, err := c.session.openStream(ctx)
		if !c.sessionIsGone(err) {
			return stream, err
		}
		c.session.end(ctx)
	}
	c.conflicts = 0
	if err := c.session.initialize(ctx); err != nil {
		c.session.end(ctx)
		return nil, err
	}
	return c.session.openStream(ctx)
}

func (c *channel) sessionIsGone(err error) bool {
	switch status, _ := errors.AsType[statusError](err); status.code {
	case http.StatusNotFound, http.StatusGone, http.StatusBadRequest: // 400: it can no longer replay
		return true
	case http.StatusConflict: // it has not noticed that our last stream broke, and may never
		c.conflicts++
		return c.conflicts >= maxConflicts
	}
	c.conflicts = 0
	return false
}

func (c *channel) handle(ctx context.Context, event sseEvent) error {
	if (event.name != "" && event.name != "message") || (len(event.data) == 0 && !event.tooLarge) {
		return nil
	}
	messages, err := parseRPC(event.data)
	if err != nil {
		c.refuse(outcomeInvalid, "a message is not JSON-RPC, or is over 1 MiB")
		return nil
	}
	for _, m := range messages {
		switch {
		case m.Method != "" && m.ID != nil:
			// A session that is really broken shows on the stream.
			_ = c.session.answer(ctx, m)
		case m.Method == channelMethod:
			notification, ok := parseNotification(m.Params)
			if !ok {
				c.refuse(outcomeInvalid, "params need a string content and a string map as meta, within 64 KiB")
				continue
			}
			e := newEvent(KindChannel, c.name, "")
			e.Channel, e.Typed = notification, notification.typed()
			if _, err := c.fire(ctx, e); err != nil {
				return err
			}
		}
	}
	return nil
}

func parseNotification(params []byte) (*ChannelEvent, bool) {
	var parsed struct {
		Content *string           `json:"content"`
		Meta    map[string]string `json:"meta"`
	}
	if len(params) > maxChannelParams || json.Unmarshal(params, &parsed) != nil || parsed.Content == nil {
		return nil, false
	}
	return &ChannelEvent{Content: *parsed.Content, Meta: parsed.Meta}, true
}
