package broker

import (
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"harness/internal/api"
	"harness/internal/logs"
	"harness/internal/paths"
	"harness/internal/screen"
)

const secret = "marker-value-8c1f9d2e"

func layoutIn(dir string) paths.Layout {
	return paths.Layout{State: filepath.Join(dir, "state"), Runtime: filepath.Join(dir, "run")}
}

func newBroker(t testing.TB, o Options) *Broker {
	if o.Layout.State == "" {
		o.Layout = layoutIn(t.TempDir())
	}
	o.ScrollbackBytes, o.ScrollbackLines = 1<<20, 10_000
	b := New(o)
	t.Cleanup(b.Close)
	return b
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// same reports where two long texts part.
func same(t testing.TB, what, got, want string) {
	t.Helper()
	if got == want {
		return
	}
	at := 0
	for at < min(len(got), len(want)) && got[at] == want[at] {
		at++
	}
	from := max(at-100, 0)
	t.Fatalf("%s differs at byte %d (lengths %d and %d)\n got %.300q\nwant %.300q", what, at, len(got), len(want), got[from:], want[from:])
}

func eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("never happened: %s", what)
		}
	}
}

func logged(t testing.TB, path string) string {
	t.Helper()
	text, _, err := logs.Tail(path, logs.Query{})
	check(t, err)
	return text
}

// stored reads a file as it is, without the masking that readers add.
func stored(t testing.TB, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	check(t, err)
	return string(data)
}

func begin(t testing.TB, s *Session, r Run) [3]*os.File {
	t.Helper()
	stdio, err := s.Begin(r)
	check(t, err)
	t.Cleanup(func() {
		for _, file := range stdio {
			file.Close()
		}
	})
	return stdio
}

// guest is the program's end of a terminal in raw mode, played by the test.
type guest struct {
	*os.File
	t testing.TB
}

func beginGuest(t testing.TB, s *Session, r Run) guest {
	t.Helper()
	g := guest{begin(t, s, r)[1], t}
	_, err := term.MakeRaw(int(g.Fd()))
	check(t, err)
	return g
}

func (g guest) print(text string) {
	g.t.Helper()
	_, err := g.WriteString(strings.ReplaceAll(text, "\n", "\r\n"))
	check(g.t, err)
}

func (g guest) expect(want string) {
	g.t.Helper()
	got := make([]byte, len(want))
	_, err := io.ReadFull(g, got)
	check(g.t, err)
	same(g.t, "input", string(got), want)
}

func (g guest) size() string {
	size, err := unix.IoctlGetWinsize(int(g.Fd()), unix.TIOCGWINSZ)
	check(g.t, err)
	return fmt.Sprintf("%dx%d", size.Col, size.Row)
}

func shows(t testing.TB, s *Session, text string) {
	t.Helper()
	eventually(t, "the screen shows "+text, func() bool {
		capture, _ := s.Capture()
		return strings.Contains(capture.Text, text)
	})
}

// client is a viewer on a real socket. It reads only once watch is called.
type client struct {
	net.Conn
	t testing.TB

	mu                     sync.Mutex
	screen                 *screen.Screen
	lines, history, closed string
	received               int
	gone                   bool
}

func attach(t testing.TB, s *Session, r api.AttachRequest) *client {
	t.Helper()
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	check(t, err)
	var conns [2]net.Conn
	for i, fd := range fds {
		file := os.NewFile(uintptr(fd), "attach")
		conns[i], err = net.FileConn(file)
		check(t, err)
		file.Close()
	}
	before := len(s.Info().Viewers)
	go s.Attach(conns[0], r)
	eventually(t, "the viewer joins", func() bool { return len(s.Info().Viewers) > before })
	t.Cleanup(func() { conns[1].Close() })
	return &client{Conn: conns[1], t: t, screen: screen.New(2, 2, noHooks)}
}

func (c *client) watch() *client {
	go func() {
		frames := api.NewFrameReader(c)
		for !c.gone {
			frame, err := frames.Next()
			c.mu.Lock()
			c.gone, c.received = err != nil, c.received+len(frame.Data)
			switch frame.Type {
			case api.FrameSnapshot:
				cols, rows, rest := frame.Size()
				c.screen = screen.New(cols, rows, noHooks)
				_, _ = c.screen.Write(rest)
			case api.FrameOutput:
				_, _ = c.screen.Write(frame.Data)
			case api.FrameLines:
				c.lines += string(frame.Data)
			case api.FrameHistory:
				c.history = string(frame.Data)
			case api.FrameClosed:
				c.closed = string(frame.Data)
			}
			c.mu.Unlock()
		}
	}()
	return c
}

func (c *client) send(kind api.FrameType, data []byte) {
	_, err := c.Write(api.AppendFrame(nil, kind, data))
	check(c.t, err)
}

func (c *client) until(what string, done func() bool) {
	c.t.Helper()
	eventually(c.t, what, func() bool {
		c.mu.Lock()
		defer c.mu.Unlock()
		return done()
	})
}

func numbered(from, to int) string {
	var b strings.Builder
	for i := from; i < to; i++ {
		fmt.Fprintf(&b, "line %d\n", i)
	}
	return b.String()
}
