package broker

import (
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"harness/internal/api"
	"harness/internal/logs"
	"harness/internal/paths"
	"harness/internal/problem"
	"harness/systemd"
)

func TestRealProgramOnATerminal(t *testing.T) {
	b := newBroker(t, Options{})
	s := b.Session("project/a", "")
	if _, err := s.Capture(); !problem.Is(err, api.CodeNoScreen) {
		t.Fatalf("Capture before any output: %v", err)
	}
	for range 2 {
		stdio := begin(t, s, Run{})
		cmd := exec.Command("sh", "-c", `stty size </dev/tty; printf '\033[31m%0200d\n10%%\rdone\nprompt' 7`)
		cmd.Stdin, cmd.Stdout, cmd.Stderr = stdio[0], stdio[1], stdio[2]
		cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
		check(t, cmd.Run())
		s.End()
	}
	same(t, "the log", stored(t, b.Layout.Log("project/a")), strings.Repeat(fmt.Sprintf("24 80\n%0200d\ndone\nprompt\n", 7), 2))
	same(t, "the last line", s.Info().LastLine, "prompt")
	shows(t, s, "done\nprompt")
}

func TestLinesAreLoggedBeforeTheyScroll(t *testing.T) {
	b := newBroker(t, Options{})
	s := b.Session("a", "")
	beginGuest(t, s, Run{Secrets: []string{secret}}).print("hello\nkey " + secret)
	eventually(t, "the line is logged", func() bool { return logged(t, b.Layout.Log("a")) == "hello\n" })
	shows(t, s, "key [REDACTED]")
	same(t, "unlogged", strings.Join(s.Unlogged(), "|"), "key [REDACTED]")
}

func TestSecretsSplitAcrossReadsAndRows(t *testing.T) {
	b := newBroker(t, Options{})
	s := b.Session("a", "")
	g := beginGuest(t, s, Run{Secrets: []string{secret}})
	const body = "Zq8LmN3pXw7RtY2uVb6KcJ9dHs4FgA1eZq8LmN3pXw7RtY2uVb6KcJ9dHs4FgA1e"
	const header, footer = "-----BEGIN " + "PRIVATE KEY-----\n", "-----END " + "PRIVATE KEY-----\n"
	margin := strings.Repeat(".", 70)
	for _, piece := range []string{margin + secret[:5], secret[5:] + "\n" + header, body + "\n", body + "\n" + footer} {
		sent := time.Now()
		g.print(piece)
		eventually(t, "the piece is read", func() bool { return time.Since(sent) > s.Info().Idle })
	}
	s.End()
	same(t, "the log", stored(t, b.Layout.Log("a")), margin+"[REDACTED]\n"+header+"[REDACTED]\n[REDACTED]\n"+footer)
	capture, err := s.Capture()
	check(t, err)
	for _, text := range []string{capture.Text, capture.ANSI, stored(t, b.screenFile("a"))} {
		if strings.Contains(text, secret[:6]) || strings.Contains(text, secret[12:]) || strings.Contains(text, body[:8]) {
			t.Errorf("a secret shows in %q", text)
		}
	}
}

func TestPipedRun(t *testing.T) {
	b, dir := newBroker(t, Options{Compress: true}), t.TempDir()
	s := b.Session("a", "")
	run := Run{Piped: true, Stdin: []byte("the prompt"), Secrets: []string{secret}, RunLog: dir + "/1.log", Stream: dir + "/1.jsonl"}
	stdio := begin(t, s, run)
	prompt, err := io.ReadAll(stdio[0])
	check(t, err)
	same(t, "stdin", string(prompt), "the prompt")
	fmt.Fprintln(stdio[1], `{"a":"Password:","b":"`+secret+`"}`)
	const first = `{"a":"Password:","b":"[REDACTED]"}` + "\n"
	eventually(t, "the first event", func() bool { return stored(t, run.Stream) == first })
	late := attach(t, s, api.AttachRequest{}).watch()
	big, _ := json.Marshal([]string{strings.Repeat("x", 600_000)})
	fmt.Fprintf(stdio[1], "%s", big)
	late.until("the viewer gets earlier lines", func() bool { return late.lines == first })
	fmt.Fprint(stdio[2], "\x1b[1mwarning\x1b[m "+secret[:9]+"\x1b[m"+secret[9:])
	s.End()
	same(t, "the stream", stored(t, run.Stream), first+string(big)+"\n")
	same(t, "the tail", s.Tail(), "warning [REDACTED]\n")

	fmt.Fprintln(begin(t, s, Run{Piped: true, RunLog: run.RunLog})[1], "hook")
	s.End()
	s.NoteRun(run.RunLog, "exited")
	if text := stored(t, run.RunLog); !regexp.MustCompile(`^warning \[REDACTED]\nhook\n\[harness \S+] exited\n$`).MatchString(text) {
		t.Errorf("the run's log is %q", text)
	}
	b.Seal(run.RunLog, dir+"/missing")
	eventually(t, "the plain file goes", func() bool { _, err := os.Stat(run.RunLog); return err != nil })
	same(t, "the sealed log", logged(t, run.RunLog), stored(t, b.Layout.Log("a")))
}

func TestTransientSessionHasNoLogOfItsOwn(t *testing.T) {
	b := newBroker(t, Options{})
	s, runLog := b.Transient("a:1", "", "a"), b.Layout.Run("a", 1, paths.RunLog)
	s.SetSize(132, 43)
	g := beginGuest(t, s, Run{RunLog: runLog})
	g.print(g.size())
	s.End()
	s.Note("only for the journal")
	same(t, "the run's log", stored(t, runLog), "132x43\n")
	if files, _ := filepath.Glob(b.Layout.State + "/logs/*"); len(files) > 0 {
		t.Errorf("it wrote %v", files)
	}

	check(t, os.Chtimes(runLog, time.Time{}, time.Now().Add(-time.Hour)))
	newBroker(t, Options{Layout: b.Layout, Compress: true}).Adopt(nil)
	eventually(t, "the next daemon seals it", func() bool { _, err := os.Stat(runLog + ".zst"); return err == nil })
}

func TestEndlessOutputKeepsMemoryFlat(t *testing.T) {
	b := newBroker(t, Options{})
	s := b.Session("a", "")
	g := beginGuest(t, s, Run{})
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	const megabytes = 8
	text, noise := strings.Repeat("0123456789abcdef", 1<<16), make([]byte, 1<<20)
	before := heap()
	for _, lead := range []string{"", "\x1b]0;"} {
		g.print(lead)
		for range megabytes {
			g.print(text)
		}
	}
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	_, err := g.Write(noise)
	check(t, err)
	if grown := heap() - before; grown > 4<<20 {
		t.Errorf("the heap grew by %d bytes", grown)
	}
	s.End()
	got := strings.ReplaceAll(logged(t, b.Layout.Log("a")), "\n", "")
	same(t, "the long line", got[:megabytes<<20-defaultCols*defaultRows], strings.Repeat(text, megabytes)[:megabytes<<20-defaultCols*defaultRows])
}

func TestFullDisk(t *testing.T) {
	troubles := make(chan error, 8)
	b := newBroker(t, Options{OnTrouble: func(_ string, err error) { troubles <- err }})
	path := b.Layout.Log("a")
	check(t, os.MkdirAll(filepath.Dir(path), 0o700))
	check(t, os.Symlink("/dev/full", path))
	s := b.Session("a", "")
	g := beginGuest(t, s, Run{})
	g.print(numbered(0, 50_000))
	shows(t, s, "line 49999")
	if err := <-troubles; err == nil || !strings.Contains(err.Error(), "no space") {
		t.Fatalf("the trouble was %v", err)
	}
	s.End()
	check(t, os.Remove(path))
	beginGuest(t, s, Run{}).print("again\n")
	check(t, <-troubles)
	if text := stored(t, path); !strings.HasSuffix(text, fmt.Sprintf("] %d bytes of output were lost here: this file could not be written\nagain\n", len(numbered(0, 50_000)))) {
		t.Errorf("the log is %q", text)
	}
}

// slowJournal takes nothing until it is opened.
type slowJournal struct {
	open    chan struct{}
	mu      sync.Mutex
	entries map[string][]string // by unit and run
}

func (j *slowJournal) Send(message string, _ systemd.Priority, fields map[string]string) error {
	<-j.open
	j.mu.Lock()
	defer j.mu.Unlock()
	key := fields["HARNESS_NAME"] + " " + fields["USER_UNIT"] + " " + fields["HARNESS_RUN_ID"]
	j.entries[key] = append(j.entries[key], message)
	return nil
}

func TestJournalBudget(t *testing.T) {
	journal := &slowJournal{open: make(chan struct{}), entries: map[string][]string{}}
	b := newBroker(t, Options{Journal: journal})
	const flood = 5000
	for _, name := range []string{"a", "b", "c", "quiet"} {
		s := b.Session(name, name+".service")
		g := beginGuest(t, s, Run{ID: 3, Secrets: []string{secret}})
		if name == "quiet" {
			g.print("\x1b[1mkey " + secret + "\n")
		} else {
			g.print(numbered(0, flood))
		}
		s.End()
	}
	close(journal.open)
	eventually(t, "the journal drains", func() bool { _, busy := b.journal.entries.state(); return busy == nil })
	same(t, "the quiet harness's entries", strings.Join(journal.entries["quiet quiet.service 3"], "|"), "key [REDACTED]")
	for name, sent := range map[string]int{"a": harnessBudget, "c": overallBudget - 2*harnessBudget} {
		want := numbered(0, sent) + fmt.Sprintf("%d lines were left out of the journal; `harness logs %s` has them", flood-sent, name)
		same(t, name, strings.Join(journal.entries[name+" "+name+".service 3"], "\n"), want)
		text, _, _ := logs.Tail(b.Layout.Log(name), logs.Query{})
		same(t, "its log", text, numbered(0, flood))
	}
}

func TestSilentRunsCostNoGoroutineScreenOrTape(t *testing.T) {
	b := newBroker(t, Options{})
	const runs = 50
	before := runtime.NumGoroutine()
	for i := range runs {
		s := b.Session(fmt.Sprint(i), "")
		begin(t, s, Run{})
		s.Watch(Watch{})
		if info := s.Info(); info.Cols != defaultCols || s.screen != nil || s.timer != nil || s.run.terminal().tape.mapping != nil {
			t.Fatalf("a silent run has a screen, a timer or a mapping, or no size: %+v", info)
		}
	}
	if grown := runtime.NumGoroutine() - before; grown > runs/5 {
		t.Errorf("%d runs took %d goroutines", runs, grown)
	}
}

func TestIdleRunGivesBackItsTapeAndSleeps(t *testing.T) {
	t.Parallel()
	s := newBroker(t, Options{}).Session("a", "")
	beginGuest(t, s, Run{}).print(numbered(0, 50_000))
	shows(t, s, "line 49999")
	eventually(t, "the tape shrinks", func() bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		info, err := s.run.lanes[0].tape.file.Stat()
		check(t, err)
		return info.Sys().(*syscall.Stat_t).Blocks*512 <= 4*page
	})
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.timer.Stop() || s.run.lanes[0].lines.lent != nil {
		t.Error("an idle run has a timer or a buffer")
	}
}
