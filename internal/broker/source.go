package broker

import (
	"errors"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// source is our end of a terminal or pipe. It is non-blocking, and unknown to Go's poller.
type source struct {
	file *os.File
	fd   int // valid until file is closed
}

// newSource takes over a descriptor that blocks, which is what keeps Go from polling it.
func newSource(fd int) source {
	file := os.NewFile(uintptr(fd), "output")
	_, _ = unix.FcntlInt(uintptr(fd), unix.F_SETFL, unix.O_NONBLOCK) // cannot fail on an open descriptor
	return source{file, fd}
}

// adoptSource takes a copy of a stored file, which Go may be polling, and closes it.
func adoptSource(stored *os.File) (source, error) {
	defer stored.Close()
	fd, err := duplicate(int(stored.Fd()))
	if err != nil {
		return source{}, err
	}
	_ = unix.SetNonblock(fd, false) // cannot fail on an open descriptor
	return newSource(fd), nil
}

func duplicate(fd int) (int, error) {
	fd, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0)
	return fd, os.NewSyscallError("dup", err)
}

// waiter returns a copy whose writes wait for room, or nil if there is no descriptor to spare.
func (s source) waiter() *os.File {
	fd, err := duplicate(s.fd)
	if err != nil {
		return nil
	}
	return os.NewFile(uintptr(fd), "input")
}

func openTerminal(cols, rows int) (source, *os.File, error) {
	const flags = unix.O_RDWR | unix.O_NOCTTY | unix.O_CLOEXEC
	master, err := unix.Open("/dev/ptmx", flags, 0)
	if err != nil {
		return source{}, nil, &os.PathError{Op: "open", Path: "/dev/ptmx", Err: err}
	}
	s := newSource(master)
	_ = unix.IoctlSetPointerInt(master, unix.TIOCSPTLCK, 0) // if it stays locked, the next call says so
	guest, err := openPeer(uintptr(master), flags)
	if err != nil {
		return source{}, nil, errors.Join(err, s.file.Close())
	}
	s.resize(cols, rows)
	// Without IUTF8, erasing in a cooked line removes one byte of a character.
	if modes, err := unix.IoctlGetTermios(s.fd, unix.TCGETS); err == nil {
		modes.Iflag |= unix.IUTF8
		_ = unix.IoctlSetTermios(s.fd, unix.TCSETS, modes)
	}
	return s, os.NewFile(uintptr(guest), "terminal"), nil
}

// openPeer opens the guest's end of a terminal.
func openPeer(master, flags uintptr) (int, error) {
	peer, _, errno := unix.Syscall(unix.SYS_IOCTL, master, unix.TIOCGPTPEER, flags)
	if errno != 0 {
		return 0, os.NewSyscallError("open a terminal", errno)
	}
	return int(peer), nil
}

func openPipe() (source, *os.File, error) {
	var ends [2]int
	if err := unix.Pipe2(ends[:], unix.O_CLOEXEC); err != nil {
		return source{}, nil, os.NewSyscallError("pipe2", err)
	}
	return newSource(ends[0]), os.NewFile(uintptr(ends[1]), "pipe"), nil
}

// readable waits a while for output.
func (s source) readable(patience time.Duration) bool { return hasInput(s.fd, patience) }

func hasInput(fd int, patience time.Duration) bool {
	poll, timeout := []unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, unix.NsecToTimespec(int64(patience))
	_, err := unix.Ppoll(poll, &timeout, nil)
	return err != nil || poll[0].Revents&unix.POLLIN != 0 // after a signal, the caller looks
}

func (s source) resize(cols, rows int) {
	_ = unix.IoctlSetWinsize(s.fd, unix.TIOCSWINSZ, &unix.Winsize{Col: uint16(cols), Row: uint16(rows)}) // cannot fail on a master
}

// remindOfSize signals the foreground job as a resize would.
func (s source) remindOfSize() {
	if group, err := unix.IoctlGetUint32(s.fd, unix.TIOCGPGRP); err == nil && group > 1 {
		_ = unix.Kill(-int(group), unix.SIGWINCH) // it may have just ended
	}
}

// unread reports whether input is waiting that the guest could read and has not.
func (s source) unread() (waiting bool) {
	raw, _ := s.file.SyscallConn() // fails only for a nil file
	_ = raw.Control(func(master uintptr) {
		if peer, err := openPeer(master, unix.O_RDONLY|unix.O_NOCTTY|unix.O_CLOEXEC); err == nil {
			defer unix.Close(peer)
			waiting = hasInput(peer, 0)
		}
	})
	return waiting
}
