package attach

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"harness/internal/api"
	"harness/internal/rawio"
)

// Signalled says that a signal ended the session.
type Signalled struct{ Signal syscall.Signal }

func (s Signalled) Error() string { return "detached by a signal: " + s.Signal.String() }

// endingSignals are those that would end or stop a Go program, and that it can catch.
func endingSignals() []os.Signal {
	return []os.Signal{
		syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGTSTP, syscall.SIGABRT,
		syscall.SIGILL, syscall.SIGTRAP, syscall.SIGBUS, syscall.SIGFPE, syscall.SIGSEGV, syscall.SIGSYS,
	}
}

// RunLocal is Run on this process's own terminal. It sets In, Out, Size and Resize itself, and
// gives the terminal back on any signal that would end or stop the process.
func RunLocal(ctx context.Context, client *api.Client, options Options, in, out *os.File) error {
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	signals := make(chan os.Signal, 8)
	signal.Notify(signals, append(endingSignals(), syscall.SIGWINCH, syscall.SIGCONT)...)
	defer signal.Stop(signals)

	before, err := term.MakeRaw(int(in.Fd()))
	if err != nil {
		return err
	}
	defer func() { _ = term.Restore(int(in.Fd()), before) }() // fails only when the terminal has gone
	keys, releaseKeys, err := borrow(in)
	if err != nil {
		return err
	}
	defer releaseKeys()
	display, releaseDisplay, err := borrow(out)
	if err != nil {
		return err
	}
	defer releaseDisplay()

	sizes, resumed := make(chan Size), make(chan Size)
	go func() {
		for {
			select {
			case received := <-signals:
				to := sizes
				if received == syscall.SIGCONT {
					to = resumed
					reclaim(in, keys, display)
				} else if received != syscall.SIGWINCH {
					signal.Stop(signals) // a second one is not held up by a terminal that takes no output
					end(Signalled{received.(syscall.Signal)})
					return
				}
				select {
				case to <- sizeOf(out):
				case <-ctx.Done():
				}
			case <-ctx.Done():
				return
			}
		}
	}()
	options.In, options.Out, options.Size, options.Resize, options.resumed = keys, display, sizeOf(out), sizes, resumed
	s, err := prepare(ctx, client, options)
	if err != nil {
		return err
	}
	if ended, err := s.lend(ctx, in, out); ended {
		return err
	}
	return s.run(ctx)
}

// reclaim undoes what a shell does to the terminal when it takes it from a stopped job.
// A terminal that has gone is reported by the next read.
func reclaim(in *os.File, borrowed ...rawio.Stream) {
	_, _ = term.MakeRaw(int(in.Fd()))
	for _, stream := range borrowed {
		_ = stream.Raw.Control(func(fd uintptr) { _ = unix.SetNonblock(int(fd), true) })
	}
}

// borrow makes a terminal non-blocking until release, which also ends a read that is waiting.
func borrow(terminal *os.File) (stream rawio.Stream, release func(), err error) {
	flags, err := unix.FcntlInt(terminal.Fd(), unix.F_GETFL, 0)
	if err != nil {
		return stream, nil, os.NewSyscallError("fcntl", err)
	}
	fd, err := unix.FcntlInt(terminal.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return stream, nil, os.NewSyscallError("dup", err)
	}
	_ = unix.SetNonblock(fd, true) // this cannot fail on an open descriptor, nor can the calls below
	file := os.NewFile(uintptr(fd), terminal.Name())
	stream.Raw, _ = file.SyscallConn()
	return stream, func() {
		file.Close()
		_, _ = unix.FcntlInt(terminal.Fd(), unix.F_SETFL, flags)
	}, nil
}

func sizeOf(terminal *os.File) Size {
	cols, rows, _ := term.GetSize(int(terminal.Fd())) // zero says that it is not known
	return Size{cols, rows}
}
