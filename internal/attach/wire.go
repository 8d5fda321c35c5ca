package attach

import (
	"context"
	"errors"
	"net"
	"time"

	"harness/internal/api"
)

// A daemon that takes no input for this long must not keep the user from detaching.
const sendTimeout = 5 * time.Second

// socketWire leads to a daemon in another process.
type socketWire struct {
	conn    net.Conn
	renewed time.Time // when the write deadline was last moved
	encoded []byte
}

func dialSocket(client *api.Client) dialer {
	return func(ctx context.Context, request api.AttachRequest) (wire, error) {
		conn, err := client.Attach(ctx, request)
		return &socketWire{conn: conn}, err
	}
}

func (w *socketWire) listen(ctx context.Context, r receiver) error {
	defer w.conn.Close()
	defer context.AfterFunc(ctx, func() { w.conn.Close() })()
	frames := api.NewFrameReader(w.conn)
	for frame, err := frames.Next(); err == nil; frame, err = frames.Next() {
		r.frame(frame, frames.Buffered())
	}
	return nil
}

func (w *socketWire) send(frame api.Frame) {
	w.encoded = api.AppendFrame(w.encoded[:0], frame.Type, frame.Data)
	if now := time.Now(); now.Sub(w.renewed) > time.Second {
		_, w.renewed = w.conn.SetWriteDeadline(now.Add(sendTimeout)), now // the write reports a dead connection
	}
	if _, err := w.conn.Write(w.encoded); err != nil {
		w.conn.Close()
	}
}

var (
	errDismissed = errors.New("the daemon is handing over")
	errBroken    = errors.New("the guest stopped reading")
)

// callWire leads to a terminal of this process. A key or an echo crosses it on one goroutine.
type callWire struct {
	viewer api.Viewer
	ctx    context.Context
	end    context.CancelCauseFunc
	receiver
}

func dialCalls(find func(name string) (api.Terminal, error)) dialer {
	return func(ctx context.Context, request api.AttachRequest) (wire, error) {
		terminal, err := find(request.Name)
		if err != nil {
			return nil, err
		}
		w := &callWire{}
		if w.viewer = terminal.Join(w, request); w.viewer == nil {
			return nil, errDismissed
		}
		w.ctx, w.end = context.WithCancelCause(ctx)
		return w, nil
	}
}

func (w *callWire) listen(ctx context.Context, r receiver) error {
	defer w.viewer.Leave()
	defer context.AfterFunc(ctx, func() { w.end(nil) })()
	w.receiver = r
	_ = w.viewer.Serve(w.ctx) // Write never fails
	if w.end(errDismissed); errors.Is(context.Cause(w.ctx), errBroken) {
		return nil
	}
	return context.Cause(w.ctx)
}

func (w *callWire) send(frame api.Frame) {
	if w.viewer.Take(w.ctx, frame) != nil {
		w.end(errBroken)
	}
}

func (w *callWire) Write(frames []byte) (int, error) {
	for rest := frames; len(rest) > 0; {
		var frame api.Frame
		frame, rest = api.CutFrame(rest)
		w.frame(frame, len(rest) > 0)
	}
	return len(frames), nil
}

// WriteNow takes a lone frame of output. The first frame is never that, so listen has begun.
func (w *callWire) WriteNow(frames []byte) int {
	if frame, rest := api.CutFrame(frames); frame.Type == api.FrameOutput && len(rest) == 0 && w.frameNow(frame) {
		return len(frames)
	}
	return 0
}
