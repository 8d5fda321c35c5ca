package attach

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"harness/internal/api"
	"harness/internal/ui"
)

const (
	// The host pings and the lender answers. So a daemon that hangs cannot keep the keys, and with
	// them the one that detaches, and none keeps the terminal of a client that is stopped.
	hostPing   = 2 * time.Second
	maxSilence = 5 * time.Second
	// recallPatience is how long the daemon has to let go of the terminal.
	recallPatience = time.Second
)

// lend has the daemon run the session on this terminal, and reports whether it ended there.
// The painter inherits what the daemon left, to clean it up or to carry on.
func (s *session) lend(ctx context.Context, in, out *os.File) (ended bool, err error) {
	loan, ok := s.openLoan(ctx, in, out)
	if !ok {
		return false, nil
	}
	defer loan.Close()
	defer loan.Tell(api.FrameDetached, nil) // for a silent daemon to find when it wakes
	var resumed bool
	recall := func() {
		loan.Tell(api.FrameDetached, nil)
		time.AfterFunc(recallPatience, func() { loan.Close() })
	}
	for frames, done := hostFrames(loan), ctx.Done(); frames != nil; {
		select {
		case <-done:
			done, ended, err = nil, true, context.Cause(ctx)
			recall()
		case s.Size = <-s.resumed:
			resumed = true
			recall()
		case s.Size = <-s.Resize:
			loan.Tell(api.FrameResize, api.AppendSize(nil, s.Size.Cols, s.Size.Rows))
		case frame, open := <-frames:
			switch {
			case !open:
				frames = nil
			case frame.Type == api.FramePing:
				loan.Tell(api.FramePong, nil)
			case frame.Type == api.FrameUndo:
				s.painter = inherit(frame.Data)
			case frame.Type == api.FrameHopped:
				s.noteHop(string(frame.Data))
			case frame.Type == api.FrameDetached:
				ended = true
			case frame.Type == api.FrameClosed:
				ended, err = true, Closed(frame.Data)
			}
		}
	}
	if s.painter.inherited && resumed && !ended {
		s.painter.reopen()
		s.painter.inherited = true
	}
	return ended, err
}

// openLoan opens the terminal anew, so that the daemon's copy stays non-blocking whatever a shell does to ours.
// A viewer that cannot type has nothing to gain.
func (s *session) openLoan(ctx context.Context, in, out *os.File) (api.Loan, bool) {
	if s.ReadOnly {
		return api.Loan{}, false
	}
	fd, err := unix.Open(fmt.Sprintf("/proc/self/fd/%d", in.Fd()), unix.O_RDWR|unix.O_NOCTTY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return api.Loan{}, false
	}
	defer unix.Close(fd)
	if !sameTerminal(fd, int(in.Fd())) || !sameTerminal(fd, int(out.Fd())) {
		return api.Loan{}, false
	}
	request := api.LendRequest{Name: s.Name, Among: s.Among, Prefix: s.prefixName, Cols: s.Size.Cols, Rows: s.Size.Rows}
	if hasColor(s.Theme) {
		request.Colors = map[string]string{}
		ui.NewTheme(func(name string) string {
			request.Colors[name] = os.Getenv(name)
			return request.Colors[name]
		})
	}
	loan, err := s.client.Lend(ctx, request, fd)
	return loan, err == nil
}

func sameTerminal(a, b int) bool {
	first, err := unix.IoctlGetUint32(a, unix.TIOCGDEV)
	second, secondErr := unix.IoctlGetUint32(b, unix.TIOCGDEV)
	return err == nil && secondErr == nil && first == second
}

// hostFrames is closed when the daemon has let go, or has gone silent.
func hostFrames(loan api.Loan) <-chan api.Frame {
	frames := make(chan api.Frame)
	go func() {
		defer close(frames)
		for reader := api.NewFrameReader(loan); ; {
			_ = loan.SetReadDeadline(time.Now().Add(maxSilence)) // the read reports a closed connection
			frame, err := reader.Next()
			if err != nil {
				return
			}
			frames <- api.Frame{Type: frame.Type, Data: bytes.Clone(frame.Data)}
		}
	}()
	return frames
}
