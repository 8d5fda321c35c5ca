package launch

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"harness/internal/paths"
	"harness/internal/problem"
	"harness/systemd"
)

// StoreName is the launch socket's name in the fd store.
const StoreName = "launch"

// Handler is the daemon. Each call has its own goroutine. Any process of the user's, sandboxed
// or not, can cause any of them: only the PIDs come from the kernel.
type Handler interface {
	// Launch holds a launcher until it grants it a program or stops its unit. ctx ends when the
	// launcher dies. If Launch returns having done neither, the launcher asks again.
	Launch(ctx context.Context, r *Request)
	// Exited says that Exits has news. The unit stays in ExecStopPost until it returns.
	Exited(id string)
	// Due says that a timer elapsed.
	Due(id string)
}

// Listen opens the launch socket, or takes it from the store. The caller holds the instance's lock.
func Listen(l paths.Layout, store *systemd.FDStore) (net.Listener, error) {
	path := filepath.Join(l.LaunchDir(), socketName)
	if stored := store.Inherited()[StoreName]; stored != nil {
		defer stored.Close()
		if _, err := os.Stat(path); err == nil {
			return net.FileListener(stored)
		}
	}
	var listener *net.UnixListener
	err := os.MkdirAll(l.LaunchDir(), 0o700)
	if err == nil {
		_ = os.Remove(path) // if it is still in the way, listening says so
		err = withSocket(l, func(address *net.UnixAddr) (err error) {
			listener, err = net.ListenUnix("unix", address)
			return err
		})
	}
	if err != nil {
		return nil, fmt.Errorf("open the launch socket: %w", err)
	}
	listener.SetUnlinkOnClose(false) // the next daemon may inherit it
	if err := errors.Join(os.Chmod(path, 0o600), store.Put(StoreName, listener)); err != nil {
		listener.Close()
		return nil, fmt.Errorf("open the launch socket: %w", err)
	}
	return listener, nil
}

// Serve answers helpers until the listener is closed.
func Serve(listener net.Listener, h Handler) {
	for {
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil { // out of descriptors, for now
			time.Sleep(retryPause)
			continue
		}
		go serve(conn.(*net.UnixConn), h)
	}
}

const (
	helloTimeout = 30 * time.Second
	maxFromPeer  = 256 << 10
)

func serve(conn *net.UnixConn, h Handler) {
	defer conn.Close()
	peer, err := peerOf(conn)
	if err != nil || int(peer.Uid) != os.Geteuid() {
		return
	}
	in := json.NewDecoder(io.LimitReader(conn, maxFromPeer))
	var hi hello
	if conn.SetReadDeadline(time.Now().Add(helloTimeout)) != nil || in.Decode(&hi) != nil ||
		conn.SetReadDeadline(time.Time{}) != nil || !isID(hi.ID) {
		return
	}
	switch hi.Verb {
	case verbDue:
		h.Due(hi.ID)
	case verbExited:
		_ = send(conn, signalWait) // the records are there even if the helper has left
		h.Exited(hi.ID)
		_ = send(conn, signalDone)
	case verbLaunch:
		if !isID(hi.Invocation) || send(conn, signalWait) != nil {
			return
		}
		ctx, cancel := context.WithCancel(context.Background())
		defer cancel()
		r := &Request{ID: hi.ID, Invocation: hi.Invocation, PID: int(peer.Pid), conn: conn, outcome: make(chan error, 1)}
		go func() {
			r.outcome <- readOutcome(in)
			cancel()
		}()
		h.Launch(ctx, r)
	}
}

func send(conn net.Conn, signal byte) error {
	_, err := conn.Write([]byte{signal})
	return err
}

func peerOf(conn *net.UnixConn) (peer *unix.Ucred, err error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return nil, err
	}
	closed := raw.Control(func(fd uintptr) { peer, err = unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED) })
	return peer, errors.Join(closed, err)
}

func readOutcome(in *json.Decoder) error {
	var outcome error = problem.New(CodeLauncherGone, "the unit was stopped before its program started")
	for {
		var r report
		if in.Decode(&r) != nil {
			return outcome
		}
		if r.Problem != nil {
			return r.Problem
		}
		outcome = nil
	}
}

// Request is a launcher that waits for admission.
type Request struct {
	ID         string
	Invocation string
	PID        int

	conn    *net.UnixConn
	outcome chan error
}

// Program is what a launcher becomes.
type Program struct {
	Path     string // Argv[0] when empty; with no slash, it is looked up in Env's PATH
	Argv     []string
	Env      []string // the whole environment; of a repeated name, the last value counts
	Dir      string
	Stdio    [3]*os.File
	Terminal bool // Stdio[1] becomes the controlling terminal
	Verify   Verify
}

// Grant returns once the program runs, or with the problem that prevented it; the launcher then
// exits with one of FinalExitCodes. Call it once. The caller still owns p.Stdio.
func (r *Request) Grant(p Program) error {
	if len(p.Argv) == 0 {
		return problem.New(CodeCannotStart, "there is no command to run")
	}
	if p.Path == "" {
		p.Path = p.Argv[0]
	}
	var fds []int
	for _, f := range p.Stdio {
		raw, err := f.SyscallConn()
		if err == nil {
			err = raw.Control(func(fd uintptr) { fds = append(fds, int(fd)) })
		}
		if err != nil {
			return fmt.Errorf("pass the program's stdio: %w", err)
		}
	}
	return r.send(grant{version, []byte(p.Path), convert[[]byte](p.Argv),
		convert[[]byte](programEnv(p.Env, r.Invocation)), []byte(p.Dir), p.Terminal, p.Verify}, fds)
}

func (r *Request) send(g grant, fds []int) error {
	body, err := json.Marshal(g)
	if err != nil {
		return fmt.Errorf("encode the grant: %w", err)
	}
	if _, _, err = r.conn.WriteMsgUnix([]byte{signalGrant}, unix.UnixRights(fds...), nil); err == nil {
		_, err = r.conn.Write(body)
	}
	if err != nil {
		r.conn.Close()
	}
	return <-r.outcome
}

// programEnv leaves out what the manager meant for the daemon, and names the program's own invocation.
func programEnv(env []string, invocation string) []string {
	seen := map[string]bool{"NOTIFY_SOCKET": true, "JOURNAL_STREAM": true, "SYSTEMD_EXEC_PID": true, "FDSTORE": true,
		"LISTEN_PID": true, "LISTEN_PIDFDID": true, "LISTEN_FDS": true, "LISTEN_FDNAMES": true, "WATCHDOG_PID": true, "WATCHDOG_USEC": true,
		"MEMORY_PRESSURE_WATCH": true, "MEMORY_PRESSURE_WRITE": true, "INVOCATION_ID": true}
	out := []string{"INVOCATION_ID=" + invocation}
	for _, entry := range slices.Backward(env) {
		if name, _, _ := strings.Cut(entry, "="); !seen[name] {
			seen[name] = true
			out = append(out, entry)
		}
	}
	slices.Reverse(out)
	return out
}
