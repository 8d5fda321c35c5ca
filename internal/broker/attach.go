package broker

import (
	"context"
	"net"
	"syscall"
	"time"

	"harness/internal/api"
	"harness/internal/rawio"
	"harness/internal/wait"
)

const (
	maxSilence = 60 * time.Second
	// lastKeysPatience is for what a viewer typed just before it left.
	lastKeysPatience = 5 * time.Second
)

// Attach serves the viewer on a connection until it leaves or the session closes.
func (s *Session) Attach(conn net.Conn, r api.AttachRequest) {
	ctx, hangUp := context.WithCancel(context.Background())
	defer hangUp()
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	out := socket{Conn: conn}
	if direct, ok := conn.(syscall.Conn); ok {
		out.raw, _ = direct.SyscallConn()
	}
	v := s.Join(out, r)
	if v == nil {
		return
	}
	defer v.Leave()
	go func() {
		defer hangUp()
		if v.Serve(ctx) != nil {
			wait.Sleep(ctx, lastKeysPatience) // the reader ends ctx once it has passed them on
		}
	}()
	frames := api.NewFrameReader(conn)
	var renewed time.Time
	for {
		if now := time.Now(); now.Sub(renewed) > time.Second {
			_, renewed = conn.SetReadDeadline(now.Add(maxSilence)), now
		}
		if frame, err := frames.Next(); err != nil || v.Take(ctx, frame) != nil {
			return
		}
	}
}

// socket is the Outlet of a viewer in another process.
type socket struct {
	net.Conn
	raw syscall.RawConn // nil if Conn has no descriptor
}

func (s socket) WriteNow(p []byte) int {
	if s.raw == nil {
		return 0
	}
	return rawio.Stream{Raw: s.raw}.WriteNow(p)
}
