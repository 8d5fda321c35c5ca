// Package rawio reads and writes non-blocking descriptors without telling Go's scheduler.
//
// An ordinary system call in an idle process wakes the runtime's monitor thread, which then polls
// for a while. On the path of one keystroke that costs more than the work itself.
package rawio

import (
	"errors"
	"io"
	"net"
	"os"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Read is read(2) on a descriptor that must be non-blocking.
func Read(fd int, p []byte) (int, error) { return call(syscall.SYS_READ, fd, p) }

// Write is write(2) on a descriptor that must be non-blocking.
func Write(fd int, p []byte) (int, error) { return call(syscall.SYS_WRITE, fd, p) }

func call(number uintptr, fd int, p []byte) (int, error) {
	for {
		n, _, errno := syscall.RawSyscall(number, uintptr(fd), uintptr(unsafe.Pointer(unsafe.SliceData(p))), uintptr(len(p)))
		switch errno {
		case 0:
			return int(n), nil
		case syscall.EINTR:
		default:
			return 0, errno
		}
	}
}

// Events fills events with those that an epoll set has ready, without waiting, and returns how many.
func Events(epoll int, events []unix.EpollEvent) int {
	n, _, errno := syscall.RawSyscall6(syscall.SYS_EPOLL_PWAIT, uintptr(epoll), uintptr(unsafe.Pointer(&events[0])), uintptr(len(events)), 0, 0, 0)
	if errno != 0 {
		return 0
	}
	return int(n)
}

// Settings are a terminal's, or zero if it has gone.
func Settings(terminal int) (settings unix.Termios) {
	_, _, _ = syscall.RawSyscall(syscall.SYS_IOCTL, uintptr(terminal), unix.TCGETS, uintptr(unsafe.Pointer(&settings)))
	return settings
}

// Stream reads and writes a socket, or a non-blocking file, and waits in Go's poller.
// Deadlines and Close work on it as on its owner.
type Stream struct {
	Raw syscall.RawConn
	// Check, if not nil, comes before each system call, and may fail in its place.
	Check func(fd int) error
}

func (s Stream) call(number, fd uintptr, p []byte) (int, error) {
	if s.Check != nil {
		if err := s.Check(int(fd)); err != nil {
			return 0, err
		}
	}
	return call(number, int(fd), p)
}

func (s Stream) Read(p []byte) (n int, err error) {
	if waitErr := s.Raw.Read(func(fd uintptr) bool {
		n, err = s.call(syscall.SYS_READ, fd, p)
		return !errors.Is(err, syscall.EAGAIN)
	}); waitErr != nil {
		return 0, waitErr
	}
	if n == 0 && err == nil && len(p) > 0 {
		return 0, io.EOF
	}
	return n, os.NewSyscallError("read", err)
}

// WriteTo is for io.Copy from a terminal. A short read has emptied that, so it waits without asking again.
func (s Stream) WriteTo(w io.Writer) (total int64, err error) {
	buffer := make([]byte, 4<<10-1) // all that a terminal holds
	if waitErr := s.Raw.Read(func(fd uintptr) bool {
		for n := len(buffer); n == len(buffer); total += int64(n) {
			if n, err = s.call(syscall.SYS_READ, fd, buffer); n == 0 {
				return !errors.Is(err, syscall.EAGAIN)
			}
			if _, err = w.Write(buffer[:n]); err != nil {
				return true
			}
		}
		return false
	}); waitErr != nil {
		return total, waitErr
	}
	return total, err
}

func (s Stream) Write(p []byte) (written int, err error) {
	if waitErr := s.Raw.Write(func(fd uintptr) bool {
		for err = nil; written < len(p) && err == nil; {
			var n int
			n, err = s.call(syscall.SYS_WRITE, fd, p[written:])
			written += n
		}
		return !errors.Is(err, syscall.EAGAIN)
	}); waitErr != nil {
		return written, waitErr
	}
	return written, os.NewSyscallError("write", err)
}

// WriteNow writes as much as fits without waiting. A Write of the rest meets any error again.
func (s Stream) WriteNow(p []byte) (n int) {
	_ = s.Raw.Control(func(fd uintptr) { n, _ = s.call(syscall.SYS_WRITE, fd, p) })
	return n
}

// Conn returns conn with the reads and writes of a Stream, if it is a Unix socket.
func Conn(conn net.Conn) net.Conn {
	if socket, ok := conn.(*net.UnixConn); ok {
		if raw, err := socket.SyscallConn(); err == nil {
			return streamConn{socket, Stream{Raw: raw}}
		}
	}
	return conn
}

type streamConn struct {
	*net.UnixConn
	stream Stream
}

func (c streamConn) Read(p []byte) (int, error)  { return c.stream.Read(p) }
func (c streamConn) Write(p []byte) (int, error) { return c.stream.Write(p) }
