package trigger

import (
	"bufio"
	"bytes"
	"io"
)

// maxSSEEvent bounds the memory that one server-sent event may take.
const maxSSEEvent = 1 << 20

type sseEvent struct {
	id       string // the latest that the stream has given
	name     string
	data     []byte
	tooLarge bool // and data is dropped
}

// sseReader parses text/event-stream. The MCP SDK's reader is not exported.
type sseReader struct {
	in      *bufio.Reader
	id      string
	line    []byte
	afterCR bool
	started bool
}

func newSSEReader(r io.Reader, lastID string) *sseReader {
	return &sseReader{in: bufio.NewReader(r), id: lastID}
}

// next returns the next whole event. One that the stream's end cuts short is dropped.
func (r *sseReader) next() (sseEvent, error) {
	var event sseEvent
	for {
		line, err := r.readLine()
		if err != nil {
			return sseEvent{}, err
		}
		if len(line) == 0 {
			event.id, event.data = r.id, bytes.TrimSuffix(event.data, []byte("\n"))
			return event, nil
		}
		field, value, _ := bytes.Cut(line, []byte(":"))
		value = bytes.TrimPrefix(value, []byte(" "))
		switch string(field) {
		case "data":
			if event.tooLarge || len(event.data)+len(line) > maxSSEEvent {
				event.data, event.tooLarge = nil, true
			} else {
				event.data = append(append(event.data, value...), '\n')
			}
		case "event":
			event.name = string(value)
		case "id":
			// It goes back in a header, which a control character would make unsendable.
			if len(value) <= 1024 && !bytes.ContainsFunc(value, func(c rune) bool { return c < ' ' || c == 0x7f }) {
				r.id = string(value)
			}
		}
	}
}

// readLine ends a line at LF, CR or CRLF, and keeps one byte more than an event may hold.
func (r *sseReader) readLine() ([]byte, error) {
	r.line = r.line[:0]
	for {
		c, err := r.in.ReadByte()
		if err != nil {
			return nil, err
		}
		afterCR := r.afterCR
		r.afterCR = c == '\r'
		switch {
		case c == '\n' && afterCR:
		case c == '\n' || c == '\r':
			if !r.started {
				r.started = true
				return bytes.TrimPrefix(r.line, []byte("\ufeff")), nil
			}
			return r.line, nil
		case len(r.line) <= maxSSEEvent:
			r.line = append(r.line, c)
		}
	}
}
