package attach

import (
	"context"
	"net"
	"sync"
	"time"

	"harness/internal/api"
	"harness/internal/problem"
)

const (
	firstRetry = 20 * time.Millisecond
	lastRetry  = time.Second
	// A daemon that takes no input for this long must not keep the user from detaching.
	sendTimeout = 5 * time.Second
)

// link is the connection to one harness. It is made again whenever it breaks.
type link struct {
	client *api.Client
	stop   context.CancelFunc

	mu      sync.Mutex // taken after a session's
	request api.AttachRequest
	conn    net.Conn  // nil while it is broken
	renewed time.Time // when the write deadline was last moved
	frame   []byte
}

// receiver hears of a link's life, on the link's goroutine.
type receiver struct {
	connected func(up bool)
	frame     func(f api.Frame, more bool) // more has already arrived
}

// run receives frames until the session is closed or refused, or ctx is done. conn may be nil.
func (l *link) run(ctx context.Context, conn net.Conn, r receiver) error {
	for wait := firstRetry; ; wait = min(2*wait, lastRetry) {
		var err error
		l.mu.Lock()
		asked := l.request
		l.mu.Unlock()
		if conn == nil {
			conn, err = l.client.Attach(ctx, asked)
		}
		if err == nil {
			wait, conn, err = firstRetry, nil, l.receive(ctx, conn, asked, r)
		}
		if err != nil && !problem.Is(err, api.CodeDaemonDown) && !problem.Is(err, api.CodeDaemonLost) {
			return err
		}
		r.connected(false)
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(wait):
		}
	}
}

// receive returns nil when the connection breaks.
func (l *link) receive(ctx context.Context, conn net.Conn, asked api.AttachRequest, r receiver) error {
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	if request := l.use(conn); request != asked {
		l.resize(request)
	}
	defer l.use(nil)
	r.connected(true)
	for frames := api.NewFrameReader(conn); ; {
		frame, err := frames.Next()
		switch {
		case err != nil:
			return ctx.Err()
		case frame.Type == api.FrameClosed:
			return Closed(frame.Data)
		case frame.Type == api.FramePing:
			l.send(api.FramePong, nil)
		}
		r.frame(frame, frames.Buffered())
	}
}

func (l *link) use(conn net.Conn) api.AttachRequest {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.conn, l.renewed = conn, time.Time{}
	return l.request
}

// send drops what it is given while the link is broken.
func (l *link) send(kind api.FrameType, data []byte) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.conn == nil {
		return
	}
	l.frame = api.AppendFrame(l.frame[:0], kind, data)
	if now := time.Now(); now.Sub(l.renewed) > time.Second {
		_, l.renewed = l.conn.SetWriteDeadline(now.Add(sendTimeout)), now // the write reports a dead connection
	}
	if _, err := l.conn.Write(l.frame); err != nil {
		l.conn.Close()
	}
}

func (l *link) resize(request api.AttachRequest) {
	l.mu.Lock()
	l.request = request
	l.mu.Unlock()
	l.send(api.FrameResize, api.AppendSize(nil, request.Cols, request.Rows))
}
