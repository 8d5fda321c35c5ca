package api

import (
	"bufio"
	"context"
	"io"
	"net"
	"net/http"
	"time"

	"harness/internal/rawio"
)

// Operations on a harness's terminal.
var (
	CaptureScreen = Op[NameRequest, Capture]{"capture", Reads}
	Send          = Op[SendRequest, None]{"send", Changes}
)

// Capture is what a harness's screen shows now, masked.
type Capture struct {
	Name   string `json:"name"`
	Text   string `json:"text"`
	ANSI   string `json:"ansi,omitempty"`
	Cols   int    `json:"cols,omitempty"`
	Rows   int    `json:"rows,omitempty"`
	IdleMS int64  `json:"idle_ms,omitempty"`
}

// SendRequest pastes and submits Text, then presses Keys.
type SendRequest struct {
	Name    string   `json:"name"`
	Text    string   `json:"text,omitempty"`
	NoEnter bool     `json:"no_enter,omitempty"`
	Keys    []string `json:"keys,omitempty"`
	Force   bool     `json:"force,omitempty"` // send text although a dialog is up
}

// AttachRequest opens a viewer. A read-only viewer, or one of size 0x0, never resizes the guest.
type AttachRequest struct {
	Name     string `json:"name"`
	ReadOnly bool   `json:"read_only,omitempty"`
	Cols     int    `json:"cols,omitempty"`
	Rows     int    `json:"rows,omitempty"`
}

// AttachSession is one viewer of a harness.
type AttachSession struct {
	ID          int       `json:"id"`
	Mode        string    `json:"mode"` // rw or ro
	Cols        int       `json:"cols"`
	Rows        int       `json:"rows"`
	CreatedAt   time.Time `json:"created_at"`
	SetsMinimum bool      `json:"sets_minimum,omitempty"`
}

const attachOp = "attach"

// Attach opens a viewer. The connection then carries Frames both ways; ctx bounds only the opening.
func (c *Client) Attach(ctx context.Context, in AttachRequest) (net.Conn, error) {
	request, err := newRequest(ctx, c, attachOp, in)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Connection", "Upgrade")
	request.Header.Set("Upgrade", "harness-attach")
	conn, err := c.dial(ctx)
	if err != nil {
		return nil, c.lost(ctx, err)
	}
	conn = rawio.Conn(conn)
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	reader := bufio.NewReader(conn)
	if err := c.upgrade(conn, reader, request); err != nil {
		conn.Close()
		return nil, err
	}
	return readAhead{conn, reader}, nil
}

func (c *Client) upgrade(conn net.Conn, reader *bufio.Reader, request *http.Request) error {
	if err := request.Write(conn); err != nil {
		return c.lost(request.Context(), err)
	}
	response, err := http.ReadResponse(reader, request)
	if err != nil {
		return c.lost(request.Context(), err)
	}
	defer response.Body.Close()
	return c.check(response, http.StatusSwitchingProtocols)
}

// readAhead keeps the frames that arrived with the response's header.
type readAhead struct {
	net.Conn
	reader *bufio.Reader
}

func (r readAhead) Read(p []byte) (int, error) { return r.reader.Read(p) }

// Viewer serves one attached client until it leaves.
type Viewer func(net.Conn, AttachRequest)

// HandleAttach serves attach with the Viewer that find returns. The client sends nothing before it is answered.
func (s *Server) HandleAttach(find func(AttachRequest) (Viewer, error)) {
	route(s, attachOp, Reads, func(w http.ResponseWriter, r *http.Request, in AttachRequest) error {
		in.ReadOnly = in.ReadOnly || isReadOnly(r)
		serve, err := find(in)
		if err != nil {
			return err
		}
		conn, _, err := http.NewResponseController(w).Hijack()
		if err != nil {
			return err
		}
		defer conn.Close()
		_, err = io.WriteString(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: harness-attach\r\n"+
			versionHeader+": "+Version()+"\r\n\r\n")
		if err == nil {
			serve(rawio.Conn(conn), in)
		}
		return nil
	})
}
