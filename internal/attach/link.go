package attach

import (
	"context"
	"sync"
	"time"

	"harness/internal/api"
	"harness/internal/reconnect"
	"harness/internal/wait"
)

const (
	firstRetry = 20 * time.Millisecond
	lastRetry  = time.Second
)

// link is the connection to one harness. It is made again whenever it breaks.
type link struct {
	dial dialer
	stop context.CancelFunc

	mu      sync.Mutex // taken after a session's
	request api.AttachRequest
	wire    wire // nil while it is broken
}

// wire is one connection of a link: a socket, or calls within the daemon.
type wire interface {
	// listen passes frames on until ctx is done or the wire breaks, which gives nil. It then closes the wire.
	listen(ctx context.Context, r receiver) error
	// send breaks the wire if it cannot.
	send(api.Frame)
}

type dialer func(context.Context, api.AttachRequest) (wire, error)

// receiver hears of a link's life, on the link's goroutine.
type receiver struct {
	connected func(up bool)
	frame     func(f api.Frame, more bool) // more has already arrived
	// frameNow is frame for the goroutine that reads the guest. It refuses rather than wait.
	frameNow func(f api.Frame) (taken bool)
}

// run receives frames until the session is closed or refused, or ctx is done. first may be nil.
func (l *link) run(ctx context.Context, first wire, r receiver) error {
	for w, pause := first, firstRetry; ; pause = min(2*pause, lastRetry) {
		var err error
		l.mu.Lock()
		asked := l.request
		l.mu.Unlock()
		if w == nil {
			w, err = l.dial(ctx, asked)
		}
		if err == nil {
			pause, err = firstRetry, l.listen(ctx, w, asked, r)
		}
		if w = nil; err != nil && !reconnect.Away(err) {
			return err
		}
		r.connected(false)
		if !wait.Sleep(ctx, pause) {
			return ctx.Err()
		}
	}
}

// listen returns nil when the wire breaks.
func (l *link) listen(ctx context.Context, w wire, asked api.AttachRequest, r receiver) error {
	if request := l.use(w); request != asked {
		l.resize(request)
	}
	defer l.use(nil)
	r.connected(true)
	live, end := context.WithCancelCause(ctx)
	defer end(nil)
	show := r.frame
	r.frame = func(frame api.Frame, more bool) {
		switch frame.Type {
		case api.FrameClosed:
			end(Closed(frame.Data))
			return
		case api.FramePing:
			l.send(api.FramePong, nil)
		}
		show(frame, more)
	}
	err := w.listen(live, r)
	if live.Err() != nil {
		return context.Cause(live)
	}
	return err
}

func (l *link) use(w wire) api.AttachRequest {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.wire = w
	return l.request
}

// send drops what it is given while the link is broken.
func (l *link) send(kind api.FrameType, data []byte) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.wire != nil {
		l.wire.send(api.Frame{Type: kind, Data: data})
	}
}

func (l *link) resize(request api.AttachRequest) {
	l.mu.Lock()
	l.request = request
	l.mu.Unlock()
	l.send(api.FrameResize, api.AppendSize(nil, request.Cols, request.Rows))
}
