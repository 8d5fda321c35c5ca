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
	s, err := prepare(ctx, client, options) // first, while Ctrl-C can still end the wait for a daemon that hangs
	if err != nil {
		return err
	}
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
	defer keepFlags(in)()
	defer keepFlags(out)()

	sizes, resumed := make(chan Size), make(chan Size)
	go func() {
		for {
			select {
			case received := <-signals:
				to := sizes
				if received == syscall.SIGCONT {
					to = resumed
					reclaim(in, out)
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
	s.Size, s.Resize, s.resumed = sizeOf(out), sizes, resumed
	ended, verdict := s.lend(ctx, in, out)

	// Only now, because Go's poller would wake this process for each key that the daemon reads.
	keys, err := polled(in)
	if err != nil {
		return err
	}
	defer keys.Close() // which ends a read that is waiting
	display, err := polled(out)
	if err != nil {
		return err
	}
	defer display.Close()
	s.In, s.Out = streamOf(keys), streamOf(display)
	if !ended {
		return s.run(ctx)
	}
	if s.painter.inherited {
		_, _ = s.Out.Write(s.painter.close()) // a terminal that has gone needs no cleaning
	}
	return verdict
}

// reclaim undoes what a shell does to the terminal when it takes it from a stopped job.
// A terminal that has gone is reported by the next read.
func reclaim(in, out *os.File) {
	_, _ = term.MakeRaw(int(in.Fd()))
	_ = unix.SetNonblock(int(in.Fd()), true)
	_ = unix.SetNonblock(int(out.Fd()), true)
}

// keepFlags notes whether a terminal blocks. Neither of its calls can fail on an open file.
func keepFlags(terminal *os.File) (restore func()) {
	fd := terminal.Fd()
	flags, _ := unix.FcntlInt(fd, unix.F_GETFL, 0)
	return func() { _, _ = unix.FcntlInt(fd, unix.F_SETFL, flags) }
}

// polled returns a copy of a terminal that waits in Go's poller. Neither blocks from then on.
func polled(terminal *os.File) (*os.File, error) {
	fd, err := unix.FcntlInt(terminal.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, os.NewSyscallError("dup", err)
	}
	_ = unix.SetNonblock(fd, true) // it cannot fail on an open descriptor
	return os.NewFile(uintptr(fd), terminal.Name()), nil
}

func streamOf(file *os.File) rawio.Stream {
	raw, _ := file.SyscallConn() // fails only for a nil file
	return rawio.Stream{Raw: raw}
}

func sizeOf(terminal *os.File) Size {
	cols, rows, _ := term.GetSize(int(terminal.Fd())) // zero says that it is not known
	return Size{cols, rows}
}
