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
	conn, err := c.dial(ctx)
	if err != nil {
		return nil, c.lost(ctx, err)
	}
	return upgrade(ctx, c, rawio.Conn(conn), attachOp, in)
}

// upgrade asks for an operation that takes the connection over. On failure it closes conn.
func upgrade[In any](ctx context.Context, c *Client, conn net.Conn, name string, in In) (_ net.Conn, err error) {
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	defer func() {
		if err != nil {
			conn.Close()
		}
	}()
	request, err := newRequest(ctx, c, name, in)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Connection", "Upgrade")
	request.Header.Set("Upgrade", "harness-attach")
	reader := bufio.NewReader(conn)
	_, err = c.exchange(conn, reader, request, http.StatusSwitchingProtocols) //nolint:bodyclose // conn is the body
	return readAhead{conn, reader}, err
}

// readAhead keeps the frames that arrived with the response's header.
type readAhead struct {
	net.Conn
	reader *bufio.Reader
}

func (r readAhead) Read(p []byte) (int, error) { return r.reader.Read(p) }

// Terminal is a harness's terminal, as the daemon's viewers reach it.
type Terminal interface {
	// Attach serves a viewer on a connection until it leaves.
	Attach(net.Conn, AttachRequest)
	// Join adds a viewer that is in the daemon itself. It returns nil once the terminal is closed.
	Join(Outlet, AttachRequest) Viewer
}

// Outlet is where the daemon writes one viewer's frames. Write is given whole ones, unless WriteNow took part of one.
type Outlet interface {
	io.Writer
	// WriteNow takes what it can without waiting, and says how much.
	WriteNow([]byte) int
}

// Viewer is the daemon's side of one viewer.
type Viewer interface {
	// Serve writes to the Outlet until that fails, ctx is done or the terminal is closed.
	Serve(context.Context) error
	// Take acts on a frame from the viewer. It fails if the guest has stopped reading.
	Take(context.Context, Frame) error
	Leave()
}

// HandleAttach serves attach with the Terminal that find returns.
func (s *Server) HandleAttach(find func(name string) (Terminal, error)) {
	route(s, attachOp, Reads, func(w http.ResponseWriter, r *http.Request, in AttachRequest) error {
		in.ReadOnly = in.ReadOnly || isReadOnly(r)
		terminal, err := find(in.Name)
		if err != nil {
			return err
		}
		return hijack(w, func(conn net.Conn) { terminal.Attach(rawio.Conn(conn), in) })
	})
}

// hijack answers an upgrade and serves the connection. The client sends nothing before it is answered.
func hijack(w http.ResponseWriter, serve func(net.Conn)) error {
	conn, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return err
	}
	defer conn.Close()
	_, err = io.WriteString(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: harness-attach\r\n"+
		versionHeader+": "+Version()+"\r\n\r\n")
	if err == nil {
		serve(conn)
	}
	return nil
}
