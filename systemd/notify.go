package systemd

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/coreos/go-systemd/v22/activation"
	"github.com/coreos/go-systemd/v22/daemon"
	"golang.org/x/sys/unix"
)

// supervisor is what the manager told this process through its environment.
type supervisor struct {
	socket   string
	watchdog time.Duration
}

// takeSupervisor clears the variables as it reads them, so that no child speaks for this service.
var takeSupervisor = sync.OnceValue(func() supervisor {
	s := supervisor{socket: os.Getenv("NOTIFY_SOCKET")}
	os.Unsetenv("NOTIFY_SOCKET")
	s.watchdog, _ = daemon.SdWatchdogEnabled(true) // a malformed value means no watchdog
	return s
})

// notify is sd_notify with descriptors, which go-systemd cannot send. With no manager it does nothing.
func notify(message string, fds ...int) error {
	to := takeSupervisor().socket
	if to == "" {
		return nil
	}
	socket, err := unix.Socket(unix.AF_UNIX, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return fmt.Errorf("notify the service manager: %w", err)
	}
	defer unix.Close(socket)
	var rights []byte
	if len(fds) > 0 {
		rights = unix.UnixRights(fds...)
	}
	for err = unix.EINTR; err == unix.EINTR; {
		err = unix.Sendmsg(socket, []byte(message), rights, &unix.SockaddrUnix{Name: to}, 0)
	}
	if err != nil {
		return fmt.Errorf("notify the service manager: %w", err)
	}
	return nil
}

// Ready ends the service's start job.
func Ready() error { return notify(daemon.SdNotifyReady) }

// Stopping says that the service is on its way down. Do not send it for a hand-over.
func Stopping() error { return notify(daemon.SdNotifyStopping) }

// ExtendTimeout gives the step that the caller is part of at least d more.
func ExtendTimeout(d time.Duration) error {
	return notify("EXTEND_TIMEOUT_USEC=" + strconv.FormatInt(d.Microseconds(), 10))
}

// KeepAlive feeds the watchdog until ctx ends. With no watchdog it returns at once.
func KeepAlive(ctx context.Context) {
	period := takeSupervisor().watchdog / 2
	if period <= 0 {
		return
	}
	ticker := time.NewTicker(period)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			_ = notify(daemon.SdNotifyWatchdog) // the watchdog itself reports a lasting failure
		}
	}
}

// FDStore keeps descriptors in the manager across a crash or a restart of this service, though not
// across a stop. A nil store keeps nothing.
type FDStore struct {
	inherited map[string]*os.File
}

// NewFDStore takes what the previous process stored. Call it once, before starting any child.
// It returns nil when this process is not a service.
func NewFDStore() *FDStore {
	files := activation.Files(true)
	// A shell inside some other service can inherit that service's socket.
	owner := os.Getenv("SYSTEMD_EXEC_PID")
	if takeSupervisor().socket == "" || owner != strconv.Itoa(os.Getpid()) {
		return nil
	}
	s := &FDStore{inherited: make(map[string]*os.File, len(files))}
	for _, f := range files {
		if older := s.inherited[f.Name()]; older != nil {
			older.Close()
		}
		s.inherited[f.Name()] = f
	}
	return s
}

// Available reports whether descriptors outlive this process.
func (s *FDStore) Available() bool { return s != nil }

// Inherited returns the stored files by name. They stay stored until Drop.
func (s *FDStore) Inherited() map[string]*os.File {
	if s == nil {
		return nil
	}
	return s.inherited
}

// Put stores a duplicate of c, in the place of whatever had that name.
func (s *FDStore) Put(name string, c syscall.Conn) error {
	s.Drop(name)
	return s.Add(name, c)
}

// Add is Put for a name that is known to be free.
func (s *FDStore) Add(name string, c syscall.Conn) error {
	if s == nil {
		return nil
	}
	if !isFDName(name) {
		return fmt.Errorf("store a descriptor: %q is not a short ASCII name", name)
	}
	raw, err := c.SyscallConn()
	if err != nil {
		return fmt.Errorf("store %s: %w", name, err)
	}
	// Without FDPOLL=0 the manager drops a terminal when its program exits, with the last output unread.
	if closed := raw.Control(func(fd uintptr) { err = notify("FDSTORE=1\nFDPOLL=0\nFDNAME="+name, int(fd)) }); closed != nil {
		return fmt.Errorf("store %s: %w", name, closed)
	}
	return err
}

// Drop closes the manager's duplicate.
func (s *FDStore) Drop(name string) {
	if s != nil && isFDName(name) {
		_ = notify("FDSTOREREMOVE=1\nFDNAME=" + name) // at worst the next process inherits it and drops it
	}
}

func isFDName(name string) bool {
	return name != "" && len(name) <= 255 && !strings.ContainsFunc(name, func(r rune) bool { return r <= ' ' || r > '~' || r == ':' })
}
