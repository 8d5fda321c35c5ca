package broker

import (
	"errors"
	"os"
	"syscall"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"
)

// source is our end of a terminal or pipe: non-blocking, and known to Go's poller.
type source struct {
	file *os.File
	raw  syscall.RawConn
	fd   int // valid until file is closed
}

// newSource takes a copy of file and closes it. Asking an os.File for its descriptor may turn it
// blocking, and a copy is the only way to be sure of what Go's poller thinks of it.
func newSource(file *os.File) (source, error) {
	defer file.Close()
	fd, err := unix.FcntlInt(file.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return source{}, os.NewSyscallError("dup", err)
	}
	err = unix.SetNonblock(fd, true)
	s := source{file: os.NewFile(uintptr(fd), file.Name()), fd: fd}
	if err == nil {
		s.raw, err = s.file.SyscallConn()
	}
	if err != nil {
		return source{}, errors.Join(err, s.file.Close())
	}
	return s, nil
}

func openTerminal(cols, rows int) (source, *os.File, error) {
	master, slave, err := pty.Open()
	if err != nil {
		return source{}, nil, err
	}
	s, guest, err := pair(master, slave)
	if err != nil {
		return source{}, nil, err
	}
	s.resize(cols, rows)
	// Without IUTF8, erasing in a cooked line removes one byte of a character.
	if modes, err := unix.IoctlGetTermios(s.fd, unix.TCGETS); err == nil {
		modes.Iflag |= unix.IUTF8
		_ = unix.IoctlSetTermios(s.fd, unix.TCSETS, modes)
	}
	return s, guest, nil
}

func openPipe() (source, *os.File, error) {
	ours, theirs, err := os.Pipe()
	if err != nil {
		return source{}, nil, err
	}
	return pair(ours, theirs)
}

func pair(ours, guest *os.File) (source, *os.File, error) {
	err := unix.SetNonblock(int(guest.Fd()), false)
	s, sourceErr := newSource(ours)
	if err = errors.Join(err, sourceErr); err != nil {
		_, _ = s.file.Close(), guest.Close()
		return source{}, nil, err
	}
	return s, guest, nil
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
	_ = s.raw.Control(func(fd uintptr) {
		peer, _, errno := unix.Syscall(unix.SYS_IOCTL, fd, unix.TIOCGPTPEER, unix.O_RDONLY|unix.O_NOCTTY|unix.O_CLOEXEC)
		if errno != 0 {
			return
		}
		defer unix.Close(int(peer))
		poll := []unix.PollFd{{Fd: int32(peer), Events: unix.POLLIN}}
		_, _ = unix.Poll(poll, 0)
		waiting = poll[0].Revents&unix.POLLIN != 0
	})
	return waiting
}
