package api

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"sync/atomic"
	"syscall"

	"harness/internal/problem"
)

const (
	versionHeader  = "Harness-Version"
	protoHeader    = "Harness-Proto"
	readOnlyHeader = "Harness-Read-Only"
)

// Dialer opens one connection to a daemon.
type Dialer func(context.Context) (net.Conn, error)

// Client talks to one daemon. It is safe for concurrent use, and each call has a connection of its own.
type Client struct {
	where    string
	dial     Dialer
	readOnly bool
	version  atomic.Pointer[string]
}

// NewClient returns a client of the daemon on a Unix socket.
func NewClient(socket string) *Client { return NewClientWith(socket, SocketDialer(socket)) }

// SocketDialer connects to a Unix socket, and says why it cannot.
func SocketDialer(socket string) Dialer {
	return func(ctx context.Context) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, "unix", socket)
		switch {
		case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ECONNREFUSED):
			return nil, problem.New(CodeDaemonDown, "no daemon listens on "+socket).Fix("start it: harness daemon --detach")
		case errors.Is(err, fs.ErrPermission):
			return nil, problem.New(CodePermission, "cannot open "+socket).Fix("run harness as the user who runs the daemon")
		}
		return conn, err
	}
}

// NewClientWith returns a client that connects with dial; where names the daemon in errors.
func NewClientWith(where string, dial Dialer) *Client {
	return &Client{where: where, dial: dial}
}

// ReadOnly returns a client of the same daemon whose every change is refused.
func (c *Client) ReadOnly() *Client {
	limited := NewClientWith(c.where, c.dial)
	limited.readOnly = true
	return limited
}

// IsReadOnly reports whether the daemon refuses this client's changes.
func (c *Client) IsReadOnly() bool { return c.readOnly }

// DaemonVersion is the build that gave the latest reply, or "" before the first.
func (c *Client) DaemonVersion() string {
	if version := c.version.Load(); version != nil {
		return *version
	}
	return ""
}

func newRequest[In any](ctx context.Context, c *Client, name string, in In) (*http.Request, error) {
	body, err := json.Marshal(in)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://harness/v1/"+name, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set(protoHeader, ProtoVersion)
	if c.readOnly {
		request.Header.Set(readOnlyHeader, "1")
	}
	return request, nil
}

// post does without http.Transport, whose goroutines cost a quick verb more than connecting does.
func post[In any](ctx context.Context, c *Client, name string, in In) (*replyBody, error) {
	request, err := newRequest(ctx, c, name, in)
	if err != nil {
		return nil, err
	}
	request.Close = true
	conn, err := c.dial(ctx)
	if err != nil {
		return nil, c.lost(ctx, err)
	}
	body := &replyBody{conn: conn, unwatch: context.AfterFunc(ctx, func() { conn.Close() })}
	response, err := c.exchange(conn, bufio.NewReader(conn), request, http.StatusOK) //nolint:bodyclose // see replyBody
	if err != nil {
		body.Close()
		return nil, err
	}
	body.Reader, body.size = response.Body, min(max(0, response.ContentLength), MaxRequestBytes)
	return body, nil
}

// replyBody hangs up when it is closed, where net/http's would read a stream to its end.
type replyBody struct {
	io.Reader
	size    int64 // as far as it is known
	conn    net.Conn
	unwatch func() bool
}

func (b *replyBody) Close() error {
	b.unwatch()
	return b.conn.Close()
}

// exchange sends a request, and returns the response if it has the wanted status.
func (c *Client) exchange(conn net.Conn, reader *bufio.Reader, request *http.Request, want int) (*http.Response, error) {
	unsent := request.Write(conn) // a daemon can refuse before it has read it all
	response, err := http.ReadResponse(reader, request)
	if err != nil {
		return nil, c.lost(request.Context(), cmp.Or(unsent, err))
	}
	return response, c.check(response, want)
}

func (c *Client) check(response *http.Response, want int) error {
	version := response.Header.Get(versionHeader)
	c.version.Store(&version)
	if response.StatusCode == want {
		return nil
	}
	var refusal Error
	if err := json.NewDecoder(response.Body).Decode(&refusal); err != nil || refusal.Code == "" {
		return fmt.Errorf("%s answered %s, which no harness daemon does", c.where, response.Status)
	}
	return &refusal
}

// lost explains a broken connection, unless the caller gave up or the dialer already has.
func (c *Client) lost(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if explained, ok := errors.AsType[*Error](err); ok {
		return explained
	}
	return problem.Newf(CodeDaemonLost, "lost the daemon on %s: %v", c.where, err).Fix("see how it is: harness daemon status")
}
