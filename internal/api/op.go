// Package api is the daemon's control surface: wire types, one table of operations, and the
// HTTP client and handlers that carry them. It is all that a client sees.
package api

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
)

// Access says what an operation may do.
type Access int

// A read-only client may use only Reads.
const (
	Reads Access = iota
	Changes
)

// None is the request or reply of an operation that has none.
type None struct{}

// Op is one request and its reply: POST /v1/NAME, JSON both ways.
type Op[In, Out any] struct {
	Name   string
	Access Access
}

// Call performs the operation. A refusal is a *problem.Error.
func (o Op[In, Out]) Call(ctx context.Context, c *Client, in In) (Out, error) {
	var out Out
	reply, err := o.Raw(ctx, c, in)
	if err != nil {
		return out, err
	}
	if err := decodeReply(reply, &out); err != nil {
		return out, fmt.Errorf("read the reply to %s: %w", o.Name, err)
	}
	return out, nil
}

// Raw is Call for a reply that is passed on as JSON.
func (o Op[In, Out]) Raw(ctx context.Context, c *Client, in In) ([]byte, error) {
	body, err := post(ctx, c, o.Name, in)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	reply := bytes.NewBuffer(make([]byte, 0, body.size+bytes.MinRead))
	if _, err := reply.ReadFrom(body); err != nil {
		return nil, c.lost(ctx, err)
	}
	return reply.Bytes(), nil
}

// Handle serves the operation with do.
func (o Op[In, Out]) Handle(s *Server, do func(context.Context, In) (Out, error)) {
	route(s, o.Name, o.Access, func(w http.ResponseWriter, r *http.Request, in In) error {
		out, err := do(r.Context(), in)
		if err != nil {
			return err
		}
		reply, err := encodeReply(out)
		if err != nil {
			return err
		}
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Content-Length", strconv.Itoa(len(reply)))
		_, _ = w.Write(reply) // fails only when the client has gone
		return nil
	})
}

// Stream is a request answered by JSON lines, as they happen.
type Stream[In, Item any] struct {
	Name   string
	Access Access
}

// streamLine tells a stream that ended from one that was cut off.
type streamLine[Item any] struct {
	Item  *Item  `json:"item,omitempty"`
	Error *Error `json:"error,omitempty"`
	End   bool   `json:"end,omitempty"`
}

// Follow calls each for every item, until the stream ends, each fails or ctx is done.
// A stream that is cut off gives CodeDaemonLost.
func (o Stream[In, Item]) Follow(ctx context.Context, c *Client, in In, each func(Item) error) error {
	body, err := post(ctx, c, o.Name, in)
	if err != nil {
		return err
	}
	defer body.Close()
	for lines := json.NewDecoder(body); ; {
		var line streamLine[Item]
		switch err := lines.Decode(&line); {
		case err != nil:
			return c.lost(ctx, err)
		case line.Error != nil:
			return line.Error
		case line.End:
			return nil
		case line.Item != nil:
			if err := each(*line.Item); err != nil {
				return err
			}
		}
	}
}

// Handle serves the stream with do, which must not call send concurrently.
func (o Stream[In, Item]) Handle(s *Server, do func(ctx context.Context, in In, send func(Item) error) error) {
	route(s, o.Name, o.Access, func(w http.ResponseWriter, r *http.Request, in In) error {
		w.Header().Set("Content-Type", "application/jsonl")
		lines, control := json.NewEncoder(w), http.NewResponseController(w)
		write := func(line streamLine[Item]) error { return errors.Join(lines.Encode(line), control.Flush()) }
		last := streamLine[Item]{End: true}
		if err := do(r.Context(), in, func(item Item) error { return write(streamLine[Item]{Item: &item}) }); err != nil {
			last.Error = describe(r.Context(), err)
		}
		_ = write(last) // fails only when the client has gone
		return nil
	})
}
