package systemd

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	sd "github.com/coreos/go-systemd/v22/dbus"
	"github.com/godbus/dbus/v5"

	"harness/internal/problem"
)

const (
	busName     = "org.freedesktop.systemd1"
	managerPath = dbus.ObjectPath("/org/freedesktop/systemd1")
	unitPaths   = string(managerPath) + "/unit/"

	// patience covers a daemon-reexec or a daemon-reload on a busy machine.
	patience = 30 * time.Second
)

// Conn is the user's systemd. It uses the manager's private socket, as systemctl does:
// that is quicker than the session bus, and outlives it at a logout.
type Conn struct {
	ctx       context.Context // ends at Close
	cancel    context.CancelFunc
	cues      Cues[string]
	exits     Cues[Exit]
	sandboxes atomic.Bool // one has been seen to work
	exiting   atomic.Bool // the manager is shutting down, so a lost connection is no daemon-reexec

	mu       sync.Mutex
	bus      *dbus.Conn
	replaced chan struct{} // closed when bus is
	waiters  map[*jobWaiter]struct{}
	changing map[string]chan struct{} // units whose definition is being changed
}

var _ Manager = (*Conn)(nil)

// errExited is every answer of a manager that has shut down, and taken its units with it.
var errExited = fmt.Errorf("the user manager has exited: %w", ErrUnknownUnit)

// RuntimeDir is where the user's manager keeps its sockets.
func RuntimeDir() string {
	if dir := os.Getenv("XDG_RUNTIME_DIR"); filepath.IsAbs(dir) {
		return filepath.Clean(dir)
	}
	return "/run/user/" + strconv.Itoa(os.Getuid())
}

// Booted reports whether systemd is this host's init.
func Booted() bool { return exists("/run/systemd/system") }

// Connect reaches the user's manager, and keeps reconnecting to it until Close.
func Connect(ctx context.Context) (*Conn, error) {
	c := &Conn{replaced: make(chan struct{}), waiters: map[*jobWaiter]struct{}{}, changing: map[string]chan struct{}{}}
	c.ctx, c.cancel = context.WithCancel(context.WithoutCancel(ctx))
	socket := filepath.Join(RuntimeDir(), "systemd", "private")
	bus, err := c.dialThroughReexec(ctx, socket)
	if err != nil {
		c.cancel()
		return nil, unreachable(err)
	}
	c.bus = bus
	go c.stayConnected(bus, socket)
	return c, nil
}

// dialThroughReexec waits for a manager that has a process and does not listen, as in a daemon-reexec.
// That leaves the socket's file in place, so where there is none it fails at once.
func (c *Conn) dialThroughReexec(ctx context.Context, socket string) (*dbus.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	bus, err := c.dial(ctx, socket)
	if errors.Is(err, os.ErrNotExist) || errors.Is(err, os.ErrPermission) {
		return nil, err
	}
	scope := fmt.Sprintf("/user.slice/user-%d.slice/user@%[1]d.service/init.scope", os.Getuid())
	for err != nil && len(Processes(scope)) > 0 && exists(filepath.Dir(socket)) {
		select {
		case <-ctx.Done():
			return nil, err
		case <-time.After(10 * time.Millisecond):
		}
		bus, err = c.dial(ctx, socket)
	}
	return bus, err
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func unreachable(cause error) error {
	p := problem.Newf(CodeNoManager, "cannot reach your systemd user manager: %v", cause)
	uid := strconv.Itoa(os.Getuid())
	switch own := "/run/user/" + uid; {
	case !Booted():
		return p.Fix("this host was not booted with systemd; use --manager embedded")
	case RuntimeDir() != own:
		return p.Fix("XDG_RUNTIME_DIR is not your login's, as happens after su; run `export XDG_RUNTIME_DIR=" + own +
			"`, and `sudo loginctl enable-linger " + uid + "` if that directory is missing")
	default:
		return p.Fix("su, sudo and cron start no user manager; run `sudo loginctl enable-linger " + uid + "`, or log in directly")
	}
}

func (c *Conn) dial(ctx context.Context, socket string) (*dbus.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	raw, err := new(net.Dialer).DialContext(ctx, "unix", socket)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { raw.Close() })()
	bus, err := dbus.NewConn(newSieve(raw), dbus.WithContext(c.ctx), dbus.WithSignalHandler(&signals{c: c}))
	if err != nil {
		raw.Close()
		return nil, err
	}
	if err = bus.Auth([]dbus.Auth{dbus.AuthExternal(strconv.Itoa(os.Geteuid()))}); err == nil {
		err = greet(bus)
	}
	if err != nil {
		bus.Close()
		return nil, fmt.Errorf("%s: %w", socket, err)
	}
	return bus, nil
}

// greet pings until the manager answers. A message that it reads together with the end of
// the handshake lies in its buffer until another one arrives.
func greet(bus *dbus.Conn) error {
	for wait := time.Millisecond; ; wait *= 2 {
		select {
		case call := <-bus.Object(busName, managerPath).Go("org.freedesktop.DBus.Peer.Ping", 0, nil).Done:
			return call.Err
		case <-time.After(wait):
		}
	}
}

func (c *Conn) stayConnected(bus *dbus.Conn, socket string) {
	for {
		<-bus.Context().Done()
		for wait := 5 * time.Millisecond; ; wait = min(2*wait, time.Second) {
			select {
			case <-c.ctx.Done():
				return
			case <-time.After(wait):
			}
			var err error
			if bus, err = c.dial(c.ctx, socket); err == nil {
				break
			}
		}
		c.exiting.Store(false)
		c.mu.Lock()
		close(c.replaced)
		c.bus, c.replaced = bus, make(chan struct{})
		c.mu.Unlock()
		c.cues.Send("")
	}
}

// connected waits out a reconnection.
func (c *Conn) connected(ctx context.Context) (*dbus.Conn, error) {
	for {
		c.mu.Lock()
		bus, replaced := c.bus, c.replaced
		c.mu.Unlock()
		if bus.Connected() {
			return bus, nil
		}
		if c.exiting.Load() {
			return nil, errExited
		}
		select {
		case <-replaced:
		case <-c.ctx.Done():
			return nil, net.ErrClosed
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(patience):
			return nil, unreachable(errors.New("it went away"))
		}
	}
}

// request is one method call. Its arguments and result are whatever the bus's signature says.
type request struct {
	path   dbus.ObjectPath
	method string
	args   []any
	result any // nil: not wanted
}

func method(name string, args ...any) request {
	return request{path: managerPath, method: busName + ".Manager." + name, args: args}
}

func (r request) into(result any) request {
	r.result = result
	return r
}

// get reads one property of a unit, or of the manager when unit is empty.
func get(unit, kind, property string, result any) request {
	path := managerPath
	if unit != "" {
		path = dbus.ObjectPath(unitPaths + sd.PathBusEscape(unit))
	}
	return request{path, "org.freedesktop.DBus.Properties.Get", []any{busName + "." + kind, property}, result}
}

// send makes its calls in one round trip, and again if the connection is lost on the way.
func (c *Conn) send(ctx context.Context, requests ...request) error {
	for {
		bus, err := c.connected(ctx)
		if err != nil {
			return err
		}
		if err = sendOn(ctx, bus, requests...); err == nil || bus.Connected() {
			return err
		}
	}
}

func sendOn(ctx context.Context, bus *dbus.Conn, requests ...request) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	calls := make([]*dbus.Call, len(requests))
	for i, r := range requests {
		calls[i] = bus.Object(busName, r.path).GoWithContext(ctx, r.method, 0, nil, r.args...)
	}
	for i, call := range calls {
		<-call.Done
		if _, failed := errors.AsType[*net.OpError](call.Err); failed {
			bus.Close() // a write can fail before the reader has seen the end
		}
		if refused(call.Err, "NoSuchUnit") {
			return ErrUnknownUnit
		}
		if call.Err != nil {
			return call.Err
		}
		if requests[i].result != nil {
			if err := call.Store(requests[i].result); err != nil {
				return err
			}
		}
	}
	return nil
}

func refused(err error, name string) bool {
	reply, ok := errors.AsType[dbus.Error](err)
	return ok && reply.Name == busName+"."+name
}

// lock serialises the changes to one unit's definition, which take several calls.
func (c *Conn) lock(unit string) (unlock func()) {
	c.mu.Lock()
	previous, done := c.changing[unit], make(chan struct{})
	c.changing[unit] = done
	c.mu.Unlock()
	if previous != nil {
		<-previous
	}
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if close(done); c.changing[unit] == done {
			delete(c.changing, unit)
		}
	}
}

// Name implements Manager.
func (c *Conn) Name() string { return "systemd" }

// Watch implements Manager.
func (c *Conn) Watch(cue func(unit string)) { c.cues.Watch(cue) }

// WatchExits implements Manager.
func (c *Conn) WatchExits(hear func(Exit)) { c.exits.Watch(hear) }

// Close leaves every unit as it is.
func (c *Conn) Close() error {
	c.cues.Watch(nil)
	c.exits.Watch(nil)
	c.cancel()
	return nil
}
