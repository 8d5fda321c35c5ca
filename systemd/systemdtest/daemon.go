package systemdtest

import (
	"bytes"
	"context"
	"io"
	"net"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"harness/internal/config"
	"harness/internal/launch"
	"harness/internal/paths"
	"harness/systemd"
	"harness/units"
)

// Daemon is the far end of the launch socket, with the test making each decision.
type Daemon struct {
	systemd.Manager
	Layout paths.Layout
	Units  units.Translator
	Dues   chan string // ids whose timer elapsed
	Exits  chan Exit

	t        testing.TB
	listener net.Listener
	launches chan *Launch
	services sync.Map // id -> systemd.Service
}

// Exit is an exit record, and the unit as it was during ExecStopPost.
type Exit struct {
	launch.Exit
	Status systemd.Status
}

// NewDaemon serves a fresh Layout.
func NewDaemon(t testing.TB, m systemd.Manager) *Daemon {
	l := Layout(t)
	d := &Daemon{Manager: m, Layout: l, Units: units.New(l, filepath.Join(l.Home, ".config", "harness", "harness.toml")),
		Dues: make(chan string, 1000), Exits: make(chan Exit, 1000), t: t, launches: make(chan *Launch, 1000)}
	d.Listen()
	t.Cleanup(func() {
		if m.Name() == "embedded" { // its units must end before their directory goes
			m.Close()
		}
		d.Leave()
	})
	return d
}

// Listen opens the launch socket.
func (d *Daemon) Listen() {
	listener, err := launch.Listen(d.Layout, nil)
	d.Must(err)
	d.listener = listener
	go launch.Serve(listener, handler{d})
}

// Leave closes the launch socket.
func (d *Daemon) Leave() { d.listener.Close() }

// Must ends the test on an error.
func (d *Daemon) Must(err error) {
	if d.t.Helper(); err != nil {
		d.t.Fatal(err)
	}
}

// Harness is a resident that works in the layout's home.
func (d *Daemon) Harness(name string, restart config.Restart) *config.Harness {
	return &config.Harness{Name: name, Kind: config.KindCommand, Workdir: d.Layout.Home, Restart: restart, StopGrace: Patience}
}

// Know lets the daemon find the service of a launch id.
func (d *Daemon) Know(s systemd.Service) systemd.Service {
	d.services.Store(s.ExecStopPost[2], s)
	return s
}

// Up defines and starts a service.
func (d *Daemon) Up(s systemd.Service) systemd.Service {
	d.t.Helper()
	d.Must(d.Define(context.Background(), d.Know(s)))
	d.Must(d.Start(context.Background(), s.Name))
	return s
}

// Look returns a unit's status.
func (d *Daemon) Look(unit string) systemd.Status {
	d.t.Helper()
	status, err := d.Status(context.Background(), unit)
	d.Must(err)
	return status
}

// Await waits until a unit is in a state, with no job.
func (d *Daemon) Await(unit string, state systemd.State) (status systemd.Status) {
	d.t.Helper()
	Eventually(d.t, unit+" is "+string(state), func() bool {
		status = d.Look(unit)
		return status.Active == state && status.Job == systemd.NoJob
	})
	return d.Look(unit)
}

// NextLaunch waits for a launcher.
func (d *Daemon) NextLaunch() *Launch {
	d.t.Helper()
	return Receive(d.t, d.launches)
}

// Receive waits for a value, or ends the test.
func Receive[T any](t testing.TB, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(Patience):
		t.Fatalf("timed out waiting for a %T", value)
	}
	return value
}

// Launch is a launcher that waits.
type Launch struct {
	*launch.Request
	Gone    <-chan struct{} // closed when it has died or become its program
	Release func()          // ends the handler, as a hand-over does

	d *Daemon
}

// Shell grants a script and returns its output so far.
func (l *Launch) Shell(script string) *Output {
	l.d.t.Helper()
	out, err := l.Piped(launch.Program{Argv: []string{"sh", "-c", script}})
	l.d.Must(err)
	return out
}

// Piped grants a program with an empty stdin, checking the limits and sandbox of its service.
func (l *Launch) Piped(p launch.Program) (*Output, error) {
	l.d.t.Helper()
	null, err := os.Open(os.DevNull)
	l.d.Must(err)
	defer null.Close()
	r, w, err := os.Pipe()
	l.d.Must(err)
	defer w.Close()
	p.Stdio = [3]*os.File{null, w, w}
	p.Env = append([]string{"PATH=/usr/bin:/bin", "HOME=" + l.d.Layout.Home}, p.Env...)
	if p.Verify == (launch.Verify{}) {
		s := l.d.service(l.ID)
		p.Verify = launch.Verify{Limits: s.Limits, Sandbox: s.Sandbox}
	}
	return Collect(l.d.t, r), l.Grant(p)
}

func (d *Daemon) service(id string) systemd.Service {
	known, _ := d.services.Load(id)
	s, _ := known.(systemd.Service)
	return s
}

type handler struct{ d *Daemon }

func (h handler) Launch(ctx context.Context, r *launch.Request) {
	held, release := context.WithCancel(ctx)
	defer release()
	h.d.launches <- &Launch{r, ctx.Done(), release, h.d}
	<-held.Done()
}

func (h handler) Exited(id string) {
	// The test may be over; if it is not, it misses the exit and says so.
	status, _ := h.d.Status(context.Background(), h.d.service(id).Name)
	exits, _ := launch.Exits(h.d.Layout, id)
	for _, exit := range exits {
		launch.Forget(h.d.Layout, id, exit.Invocation)
		h.d.Exits <- Exit{exit, status}
	}
}

func (h handler) Due(id string) { h.d.Dues <- id }

// Output is what a program writes.
type Output struct {
	t     testing.TB
	ended chan struct{}
	mu    sync.Mutex
	text  bytes.Buffer
}

// Collect reads r to its end in the background, and closes it.
func Collect(t testing.TB, r io.ReadCloser) *Output {
	o := &Output{t: t, ended: make(chan struct{})}
	go func() {
		defer close(o.ended)
		defer r.Close()
		_, _ = io.Copy(o, r) // a terminal ends with EIO
	}()
	return o
}

func (o *Output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

// Line waits for the next line.
func (o *Output) Line() string {
	o.t.Helper()
	Eventually(o.t, "the program writes a line", func() bool {
		o.mu.Lock()
		defer o.mu.Unlock()
		return bytes.ContainsRune(o.text.Bytes(), '\n')
	})
	o.mu.Lock()
	defer o.mu.Unlock()
	line, _ := o.text.ReadBytes('\n') // seen above
	return string(bytes.TrimSpace(line))
}

// Rest waits for the end, and returns what Line has not.
func (o *Output) Rest() string {
	o.t.Helper()
	Receive(o.t, o.ended)
	return o.text.String()
}
