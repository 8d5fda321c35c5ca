package api

import (
	"context"
	"errors"
	"net"
	"net/http"
	"time"

	"golang.org/x/sys/unix"
)

// LendRequest asks the daemon to run an attach session itself, on the client's terminal.
type LendRequest struct {
	Name   string            `json:"name"`
	Among  []string          `json:"among,omitempty"`
	Prefix string            `json:"prefix"`
	Cols   int               `json:"cols,omitempty"`
	Rows   int               `json:"rows,omitempty"`
	Colors map[string]string `json:"colors,omitempty"` // the variables that choose the bar's colours; none for no colour
}

// Frames from the daemon to a lender, which also gets FramePing and FrameClosed. It sends
// FrameResize, FramePong and FrameDetached. The daemon closes once it has let go.
const (
	// FrameUndo is what resets the modes that the daemon has set, or is about to. It replaces the one before.
	FrameUndo FrameType = 'U'
	// FrameHopped is the name of the harness that is now on show.
	FrameHopped FrameType = 'N'
	// FrameDetached ends the session. Without it or FrameClosed, the client carries the session on.
	// From the lender it takes the terminal back: one that closes without it has died.
	FrameDetached FrameType = 'D'
)

const lendOp = "lend"

// Loan is the lender's end of a connection.
type Loan struct{ net.Conn }

// Tell sends a frame. It fails only if the daemon has gone or hangs, and then its frames end too.
func (l Loan) Tell(kind FrameType, data []byte) {
	_ = l.SetWriteDeadline(time.Now().Add(time.Second))
	_, _ = l.Write(AppendFrame(nil, kind, data))
}

// Lend gives the daemon a copy of a terminal's descriptor. It fails unless a Unix socket leads there.
func (c *Client) Lend(ctx context.Context, in LendRequest, terminal int) (Loan, error) {
	conn, err := c.dial(ctx)
	if err != nil {
		return Loan{}, c.lost(ctx, err)
	}
	socket, ok := conn.(*net.UnixConn)
	if !ok {
		return Loan{}, errors.Join(errors.ErrUnsupported, conn.Close())
	}
	if conn, err = upgrade(ctx, c, conn, lendOp, in); err != nil {
		return Loan{}, err
	}
	if _, _, err := socket.WriteMsgUnix([]byte{0}, unix.UnixRights(terminal), nil); err != nil {
		return Loan{}, errors.Join(err, conn.Close())
	}
	return Loan{conn}, nil
}

// HandleLend serves each loan with host, which closes the terminal. A loan outlasts Shutdown.
func (s *Server) HandleLend(host func(ctx context.Context, lender net.Conn, in LendRequest, terminal int)) {
	route(s, lendOp, Changes, func(w http.ResponseWriter, r *http.Request, in LendRequest) error {
		return hijack(w, func(conn net.Conn) {
			if terminal, ok := receiveDescriptor(conn); ok {
				host(context.WithoutCancel(r.Context()), conn, in, terminal)
			}
		})
	})
}

// receiveDescriptor fails on a socket that something like ssh has forwarded, which drops descriptors.
func receiveDescriptor(conn net.Conn) (int, bool) {
	socket, ok := conn.(*net.UnixConn)
	if !ok {
		return 0, false
	}
	control := make([]byte, unix.CmsgLen(4)) // room for one, so the kernel closes any others
	_, n, _, _, _ := socket.ReadMsgUnix(make([]byte, 1), control)
	if messages, _ := unix.ParseSocketControlMessage(control[:n]); len(messages) > 0 {
		if fds, _ := unix.ParseUnixRights(&messages[0]); len(fds) > 0 {
			return fds[0], true
		}
	}
	return 0, false
}
