package broker

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"harness/internal/api"
	"harness/internal/logs"
	"harness/internal/screen"
	"harness/systemd"
)

func TestMain(m *testing.M) {
	if role := os.Getenv("BROKER_TEST_ROLE"); role != "" {
		playDaemon(role, os.Getenv("BROKER_TEST_DIR"))
	}
	os.Exit(m.Run())
}

// playDaemon is the process that gets killed. It passes the guest's files to the test through the store.
func playDaemon(role, dir string) {
	os.Setenv("LISTEN_PID", strconv.Itoa(os.Getpid()))
	os.Setenv("SYSTEMD_EXEC_PID", strconv.Itoa(os.Getpid()))
	store := systemd.NewFDStore()
	b := New(Options{Layout: layoutIn(dir), Store: store, ScrollbackBytes: 1 << 20, ScrollbackLines: 1000})
	fmt.Println("adopting")
	b.Adopt(store.Inherited())
	s := b.Session("a", "")
	switch role {
	case "terminal", "piped":
		stdio, err := s.Begin(Run{Piped: role == "piped", Secrets: []string{secret}, RunLog: dir + "/1.log", Stream: dir + "/1.jsonl"})
		if err != nil || store.Put("guest-out", stdio[1]) != nil || store.Put("guest-err", stdio[2]) != nil {
			os.Exit(1)
		}
	case "end":
		s.End()
	}
	capture, _ := s.Capture()
	if role == "history" {
		s.mu.Lock()
		capture.Text = string(s.history()) + capture.Text
		s.mu.Unlock()
	}
	if role == "handover" {
		_ = s.WaitText(context.Background(), regexp.MustCompile("the end"))
	}
	_ = json.NewEncoder(os.Stdout).Encode(capture)
	_, _ = io.Copy(io.Discard, os.Stdin)
	b.Handover()
	os.Exit(0)
}

// manager keeps the fd store between daemons, as systemd does.
type manager struct {
	t       *testing.T
	dir     string
	socket  *net.UnixConn
	changes chan change
	files   map[string]*os.File
}

// change stores a file, or drops one if file is nil. One with no name marks the end of a daemon's messages.
type change struct {
	name string
	file *os.File
}

func newManager(t *testing.T) *manager {
	m := &manager{t: t, dir: t.TempDir(), changes: make(chan change, 64), files: map[string]*os.File{}}
	var err error
	m.socket, err = net.ListenUnixgram("unixgram", &net.UnixAddr{Name: filepath.Join(m.dir, "n")})
	check(t, err)
	t.Cleanup(func() { m.socket.Close() })
	go func() {
		message, control := make([]byte, 512), make([]byte, 64)
		for {
			n, controlLength, _, _, err := m.socket.ReadMsgUnix(message, control)
			if err != nil {
				return
			}
			var c change
			_, c.name, _ = strings.Cut(string(message[:n]), "FDNAME=")
			if parts, _ := unix.ParseSocketControlMessage(control[:controlLength]); len(parts) > 0 {
				fds, _ := unix.ParseUnixRights(&parts[0])
				c.file = os.NewFile(uintptr(fds[0]), c.name)
			}
			m.changes <- c
		}
	}()
	return m
}

// run starts a daemon and kills it that long into its adoption. With a negative time it lets the daemon
// play its role and hand over, and returns its screen.
func (m *manager) run(role string, killAfter time.Duration) (capture api.Capture) {
	cmd := exec.Command(os.Args[0])
	names := slices.Sorted(maps.Keys(m.files))
	for _, name := range names {
		cmd.ExtraFiles = append(cmd.ExtraFiles, m.files[name])
	}
	cmd.Env = []string{
		"BROKER_TEST_ROLE=" + role, "BROKER_TEST_DIR=" + m.dir, "NOTIFY_SOCKET=" + m.socket.LocalAddr().String(),
		"LISTEN_FDS=" + strconv.Itoa(len(names)), "LISTEN_FDNAMES=" + strings.Join(names, ":"), "GORACE=atexit_sleep_ms=0",
	}
	var complaints strings.Builder
	cmd.Stderr = &complaints
	stdin, _ := cmd.StdinPipe()
	stdout, _ := cmd.StdoutPipe()
	check(m.t, cmd.Start())
	said := bufio.NewReader(stdout)
	_, _ = said.ReadString('\n')
	if killAfter >= 0 {
		time.Sleep(killAfter)
		_ = cmd.Process.Kill()
	} else {
		_ = json.NewDecoder(said).Decode(&capture)
		stdin.Close()
	}
	if err := cmd.Wait(); err != nil && killAfter < 0 || complaints.Len() > 0 {
		m.t.Fatalf("the daemon failed: %v\n%s", err, &complaints)
	}
	_, err := m.socket.WriteTo([]byte("SYNC"), m.socket.LocalAddr())
	check(m.t, err)
	for c := <-m.changes; c.name != ""; c = <-m.changes {
		m.files[c.name].Close()
		if delete(m.files, c.name); c.file != nil {
			m.files[c.name] = c.file
		}
	}
	return capture
}

func (m *manager) take(name string) *os.File {
	file := m.files[name]
	delete(m.files, name)
	m.t.Cleanup(func() { file.Close() })
	return file
}

// killWhile kills daemons at random while write is called with rising numbers, then while they end the run.
func (m *manager) killWhile(write func(n int)) (last api.Capture) {
	const kills = 60
	var enough, done atomic.Bool
	go func() {
		defer done.Store(true)
		for n := 0; !enough.Load() && n < 2500; n++ {
			write(n)
		}
	}()
	random := rand.New(rand.NewPCG(7, 7))
	for i := 0; !done.Load(); i++ {
		enough.Store(i >= kills)
		if i%10 == 9 {
			m.run("adopt", -1)
		} else {
			m.run("adopt", time.Duration(random.Int64N(int64(12*time.Millisecond))))
		}
	}
	for delay := time.Duration(0); len(m.files) > 0; delay += delay/4 + 100*time.Microsecond {
		m.run("end", delay)
	}
	return m.run("adopt", -1)
}

// wholeLog joins the files of the harness's log without masking them again.
func (m *manager) wholeLog() (text string) {
	rotated, _ := filepath.Glob(strings.TrimSuffix(layoutIn(m.dir).Log("a"), ".log") + "-*.log")
	for _, path := range append(rotated, layoutIn(m.dir).Log("a")) {
		text += stored(m.t, path)
	}
	return text
}

func TestTerminalSurvivesKills(t *testing.T) {
	t.Parallel()
	m := newManager(t)
	m.run("terminal", -1)
	tty := m.take("guest-out")
	m.take("guest-err").Close()
	_, err := term.MakeRaw(int(tty.Fd()))
	check(t, err)
	var replies strings.Builder
	var reading sync.WaitGroup
	reading.Go(func() { _, _ = io.Copy(&replies, tty) })

	var want strings.Builder
	wantScreen, asked := screen.New(defaultCols, defaultRows, noHooks), 0
	capture := m.killWhile(func(n int) {
		lines := numbered(n*600, (n+1)*600) + strings.Repeat("世", 35+n%7) + "%s and on\n"
		fmt.Fprintf(&want, lines, "[REDACTED]")
		out := fmt.Sprintf(strings.ReplaceAll(lines, "\n", "\r\n"), secret) + fmt.Sprintf("\x1b[3%dm\x1b[?%d$p", n%8, 10_000+n)
		_, _ = wantScreen.Write([]byte(out))
		_, _ = tty.WriteString(out)
		asked++
	})
	reading.Wait()

	same(t, "the log", m.wholeLog(), want.String())
	same(t, "the run's log", stored(t, m.dir+"/1.log"), want.String())
	wantRows, rows := strings.Split(wantScreen.Text(), "\n"), strings.Split(capture.Text, "\n")
	same(t, "the last screen", strings.Join(rows[:min(len(rows), 21)], "\n"), strings.Join(wantRows[:21], "\n"))
	answered := regexp.MustCompile(`\d{5}`).FindAllString(replies.String(), -1)
	if n := len(answered); len(slices.Compact(slices.Sorted(slices.Values(answered)))) != n || n < asked/2 {
		t.Errorf("%d queries got %d answers, or one got two", asked, n)
	}
	t.Logf("%d bytes, %d of %d queries answered", want.Len(), len(answered), asked)
}

func TestPipesSurviveKills(t *testing.T) {
	t.Parallel()
	m := newManager(t)
	m.run("piped", -1)
	stdout, stderr := m.take("guest-out"), m.take("guest-err")
	var wantStream, wantLog strings.Builder
	m.killWhile(func(n int) {
		event := fmt.Sprintf(`{"n":%d,"text":"%s %%s"}`+"\n", n, strings.Repeat("x", n*997%9000))
		lines := numbered(n*500, (n+1)*500) + "uses %s\n"
		fmt.Fprintf(stdout, event, secret)
		fmt.Fprintf(stderr, lines, secret)
		fmt.Fprintf(&wantStream, event, "[REDACTED]")
		fmt.Fprintf(&wantLog, lines, "[REDACTED]")
	})
	same(t, "the stream", stored(t, m.dir+"/1.jsonl"), wantStream.String())
	same(t, "the log", m.wholeLog(), wantLog.String())
	same(t, "the run's log", stored(t, m.dir+"/1.log"), wantLog.String())
}

func TestFullScreenProgramSurvives(t *testing.T) {
	m := newManager(t)
	m.run("terminal", -1)
	tty := m.take("guest-out")
	m.take("guest-err").Close()
	_, err := tty.WriteString("shell\n\x1b[?1049h\x1b[3;5H\x1b[1mkey " + secret + "\x1b[3")
	check(t, err)
	eventually(t, "the screen is adopted", func() bool { return m.run("adopt", -1).Text != "" })
	_, err = tty.WriteString("1m red")
	check(t, err)
	m.run("end", -1)
	same(t, "the screen", strings.TrimSpace(m.run("adopt", -1).Text), "key [REDACTED] red")
	text, _, err := logs.Tail(m.dir+"/1.log", logs.Query{})
	check(t, err)
	same(t, "the log", text, "shell\n")
}

func TestHandoverKeepsScrollback(t *testing.T) {
	m := newManager(t)
	m.run("terminal", -1)
	text := numbered(0, 100) + "the end"
	_, err := m.take("guest-out").WriteString(text)
	check(t, err)
	m.run("handover", -1)
	for range 2 {
		same(t, "history and screen", m.run("history", -1).Text, text)
	}
}
