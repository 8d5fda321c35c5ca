package attach

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"
	"golang.org/x/term"

	"harness/internal/api"
	"harness/internal/broker"
	"harness/internal/paths"
	"harness/internal/problem"
	"harness/internal/screen"
	"harness/internal/ui"
)

// TestMain lets the test binary stand in for the attach verb, so that it has a terminal and signals of its own.
func TestMain(m *testing.M) {
	if socket := os.Getenv("ATTACH_TO"); socket != "" {
		options := Options{Name: os.Args[1], ReadOnly: slices.Contains(os.Args, "--ro"), Theme: ui.NewTheme(os.Getenv)}
		fmt.Println("ended:", RunLocal(context.Background(), api.NewClient(socket), options, os.Stdin, os.Stdout))
		return
	}
	os.Exit(m.Run())
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// eventually waits until check has nothing to complain of.
func eventually(t *testing.T, check func() (complaint string)) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(2 * time.Millisecond) {
		complaint := check()
		if complaint == "" {
			return
		}
		if time.Now().After(deadline) {
			t.Fatal(complaint)
		}
	}
}

func unless(ok bool, format string, args ...string) string {
	if ok {
		return ""
	}
	return format + ": " + strings.Join(args, "\n")
}

// daemon is the real broker behind the real server, with a fixed fleet.
type daemon struct {
	t      *testing.T
	socket string
	prefix string
	broker *broker.Broker
	verbs  chan string
	relays bool // it borrows no terminal, like a daemon that is reached with --host
	loans  atomic.Int32
	hangs  atomic.Bool // once it has a terminal
	stop   func()      // drops every connection, as a restart does
}

var testFleet = []api.Harness{
	{Name: "one", State: api.Running}, {Name: "two", State: api.Stopped}, {Name: "job", State: api.Running, Adapter: "work", Agent: "claude-code"},
}

// bothWays runs a test with the session in the daemon, and with it in the client.
func bothWays(t *testing.T, prefix string, test func(*testing.T, *daemon)) {
	t.Parallel()
	t.Run("lent", func(t *testing.T) { test(t, startDaemon(t, prefix, false)) })
	t.Run("relayed", func(t *testing.T) { test(t, startDaemon(t, prefix, true)) })
}

func startDaemon(t *testing.T, prefix string, relays bool) *daemon {
	t.Parallel()
	dir := t.TempDir()
	d := &daemon{t: t, socket: filepath.Join(dir, "s"), prefix: prefix, relays: relays, verbs: make(chan string, 8)}
	d.broker = broker.New(broker.Options{Layout: paths.New(dir, dir, ""), ScrollbackBytes: 1 << 20, ScrollbackLines: 10000})
	t.Cleanup(d.broker.Close)
	d.serve()
	return d
}

func (d *daemon) serve() {
	alive, drop := context.WithCancel(context.Background())
	server := api.NewServer(nil)
	api.Status.Handle(server, func(context.Context, api.None) (api.Daemon, error) { return api.Daemon{Prefix: d.prefix}, nil })
	api.List.Handle(server, func(context.Context, api.ListRequest) ([]api.Harness, error) { return testFleet, nil })
	api.Events.Handle(server, func(ctx context.Context, _ api.EventsRequest, send func(api.Event) error) error {
		err := send(api.Event{Kind: api.EventSubscribed})
		<-ctx.Done()
		return err
	})
	api.Restart.Handle(server, func(_ context.Context, r api.LifecycleRequest) (api.Transition, error) {
		d.verbs <- "restart " + r.Name
		return api.Transition{}, nil
	})
	api.Start.Handle(server, func(context.Context, api.LifecycleRequest) (api.Transition, error) {
		return api.Transition{}, problem.New(api.CodeOverBudget, "over budget")
	})
	find := func(name string) (api.Terminal, error) {
		if name == "nobody" {
			return nil, problem.New(api.CodeUnknownHarness, "no such harness")
		}
		return droppable{d.broker.Session(name, ""), alive}, nil
	}
	server.HandleAttach(find)
	self := api.NewClient(d.socket)
	host := Host{Client: self, Find: find, Start: verbOf(api.Start, self), Restart: verbOf(api.Restart, self), Log: slog.Default()}
	if !d.relays {
		server.HandleLend(func(_ context.Context, lender net.Conn, in api.LendRequest, terminal int) {
			d.loans.Add(1)
			defer d.loans.Add(-1)
			if d.hangs.Load() {
				<-alive.Done()
			}
			host.Serve(alive, lender, in, terminal)
		})
	}
	listener, err := net.Listen("unix", d.socket)
	must(d.t, err)
	go func() { _ = server.Serve(listener) }()
	d.stop = func() {
		_ = server.Shutdown(context.Background())
		drop()
	}
	d.t.Cleanup(d.stop)
}

// droppable is a terminal whose connections end with a context.
type droppable struct {
	*broker.Session
	alive context.Context
}

func (d droppable) Attach(conn net.Conn, r api.AttachRequest) {
	defer context.AfterFunc(d.alive, func() { conn.Close() })()
	d.Session.Attach(conn, r)
}

// recorder keeps what is written to it.
type recorder struct {
	mu   sync.Mutex
	data []byte
}

func (r *recorder) Write(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.data = append(r.data, p...)
	return len(p), nil
}

// guest is the program's end of a harness's terminal.
type guest struct {
	t *testing.T
	*os.File
	input recorder
}

func (d *daemon) begin(name string, run broker.Run) *guest {
	files, err := d.broker.Session(name, "").Begin(run)
	must(d.t, err)
	g := &guest{t: d.t, File: files[1]}
	d.t.Cleanup(func() {
		for _, file := range files {
			file.Close()
		}
	})
	if !run.Piped {
		_, err = term.MakeRaw(int(g.Fd()))
		must(d.t, err)
		go func() { _, _ = io.Copy(&g.input, files[0]) }()
	}
	return g
}

func (g *guest) print(text string) {
	_, err := g.WriteString(text)
	must(g.t, err)
}

// receives waits for exactly this input since the last call.
func (g *guest) receives(want string) {
	g.t.Helper()
	eventually(g.t, func() string {
		g.input.mu.Lock()
		defer g.input.mu.Unlock()
		if got := string(g.input.data); got != want {
			return fmt.Sprintf("the guest received %.300q, want %.300q", got, want)
		}
		g.input.data = nil
		return ""
	})
}

func (g *guest) hasSize(cols, rows int) {
	g.t.Helper()
	eventually(g.t, func() string {
		return unless(sizeOf(g.File) == Size{cols, rows}, "the guest's size", fmt.Sprint(sizeOf(g.File)))
	})
}

// terminal is a user's terminal with an attach process in it.
type terminal struct {
	t           *testing.T
	master, tty *os.File
	cmd         *exec.Cmd
	before      *term.State
	stalled     sync.Mutex // held while the terminal takes no output

	mu      sync.Mutex
	screen  *screen.Screen
	queries int
}

func (d *daemon) attach(cols, rows int, args ...string) *terminal {
	master, tty, err := pty.Open()
	must(d.t, err)
	u := &terminal{t: d.t, master: master, tty: tty, cmd: exec.Command(os.Args[0], args...)}
	u.screen = screen.New(cols, rows, screen.Hooks{Reply: func([]byte) { u.queries++ }})
	_, _ = u.Write([]byte("$ attach\r\n"))
	u.resize(cols, rows)
	u.before, err = term.GetState(int(tty.Fd()))
	must(d.t, err)
	u.cmd.Env = []string{"ATTACH_TO=" + d.socket, "TERM=xterm-256color"}
	u.cmd.Stdin, u.cmd.Stdout, u.cmd.Stderr = tty, tty, tty
	u.cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	must(d.t, u.cmd.Start())
	go func() { _, _ = io.Copy(u, master) }()
	d.t.Cleanup(func() {
		_ = u.cmd.Process.Kill()
		_ = u.cmd.Wait()
		tty.Close()
		master.Close()
	})
	return u
}

func (u *terminal) Write(p []byte) (int, error) {
	u.stalled.Lock()
	defer u.stalled.Unlock()
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.screen.Write(p)
}

func (u *terminal) resize(cols, rows int) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.screen.Resize(cols, rows)
	must(u.t, pty.Setsize(u.master, &pty.Winsize{Cols: uint16(cols), Rows: uint16(rows)}))
}

func (u *terminal) press(keys string) {
	_, err := u.master.WriteString(keys)
	must(u.t, err)
}

func (u *terminal) until(what string, holds func(*screen.Screen) bool) {
	u.t.Helper()
	eventually(u.t, func() string {
		u.mu.Lock()
		defer u.mu.Unlock()
		return unless(holds(u.screen), "never saw "+what, fmt.Sprintf("%+v", u.screen.Modes()), u.screen.Text())
	})
}

func (u *terminal) shows(texts ...string) {
	u.t.Helper()
	for _, text := range texts {
		u.until(text, func(s *screen.Screen) bool { return strings.Contains(s.Text(), text) })
	}
}

// endsClean waits for the process to report its end on a terminal that is as it was before.
func (u *terminal) endsClean(result string) {
	u.t.Helper()
	u.until("a clean end", func(s *screen.Screen) bool {
		return s.Text() == "$ attach\nended: "+result && s.Modes() == screen.Modes{} && s.Title() == "" &&
			!bytes.ContainsRune(s.AppendRow(nil, 1, 80), esc)
	})
	after, err := term.GetState(int(u.tty.Fd()))
	if must(u.t, err); *after != *u.before {
		u.t.Errorf("the terminal's settings went from %v to %v", u.before, after)
	}
}
