package attach

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/term"

	"harness/internal/api"
	"harness/internal/broker"
	"harness/internal/screen"
)

const everyMode = "\x1b[?1h\x1b=\x1b[?1003h\x1b[?1006h\x1b[?1004h\x1b[?2004h\x1b[>7u\x1b[>4;2m\x1b[5 q\x1b]11;#102030\a\x1b]2;busy\a\x1b[31m"

func TestALateViewerGetsModesAndPassesInputUnchanged(t *testing.T) {
	bothWays(t, "", func(t *testing.T, d *daemon) {
		g := d.begin("one", broker.Run{})
		g.print(everyMode + strings.Repeat(strings.Repeat("x", 70)+"\r\n", 5<<20/72) + "ready")
		u := d.attach(100, 10, "one")
		u.shows("ready", "attached: one · 1 of 3", "running", "d detach")
		g.hasSize(100, 9)
		want := screen.New(2, 1, screen.Hooks{})
		fmt.Fprint(want, everyMode)
		u.until("the guest's modes", func(s *screen.Screen) bool {
			modes := s.Modes()
			modes.AltScreen = false
			return string(modes.AppendChange(nil, want.Modes())) == "\x1b[?7l" && s.Title() == "busy"
		})
		for _, keys := range []string{
			"é\x03\x00\xff", "\x1b", "\x1b[13;2u\x1b[27;2;13~\x1b[Z\x1b[5~\x1bOA\x1b[I\x1b[97;1:3u", "\x1b[<35;3;4M",
			"\x1b[200~a\x02d\r\n" + strings.Repeat("long paste ", 30000) + "\x1b[201~",
		} {
			u.press(keys)
			g.receives(keys)
		}
		u.resize(60, 20)
		g.hasSize(60, 19)
		u.press("last\x02d")
		g.receives("last")
		u.endsClean("<nil>")
	})
}

func TestInputCutAcrossReads(t *testing.T) {
	bothWays(t, "", func(t *testing.T, d *daemon) {
		g := d.begin("one", broker.Run{})
		u := d.attach(80, 10, "one")
		u.shows("attached")
		// Each write ends within a sequence. The guest has no bracketed paste, so the brackets go.
		for _, step := range []struct{ keys, want string }{
			{"a\x1b[20", "a"}, {"0~b\x02d\x1b", "b\x02d"}, {"[201~c\x1b[13;", "c"}, {"2u\x1b[98;", "\x1b[13;2u"},
		} {
			u.press(step.keys)
			g.receives(step.want)
		}
		u.press("5ud")
		u.endsClean("<nil>")
	})
}

func TestDetachInEveryEncoding(t *testing.T) {
	bothWays(t, "", func(t *testing.T, d *daemon) {
		g := d.begin("one", broker.Run{})
		for _, chord := range []string{
			"\x02d", "\x1b[98;5ud", "\x1b[27;5;98~d", "\x1b[98;133u\x1b[98;133:3u\x1b[100;129u", "\x1b[1080::98;5u\x1b[100;1;100u",
		} {
			u := d.attach(80, 10, "one")
			u.shows("attached")
			u.press(chord)
			u.endsClean("<nil>")
		}
		g.receives("")
	})
}

func TestSignalsLeaveTheTerminalClean(t *testing.T) {
	bothWays(t, "", func(t *testing.T, d *daemon) {
		d.begin("one", broker.Run{}).print(everyMode + "\x1b[?25lready")
		for _, signal := range []syscall.Signal{
			syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGTSTP, syscall.SIGABRT, syscall.SIGTRAP, syscall.SIGSEGV,
		} {
			u := d.attach(80, 10, "one")
			u.shows("ready")
			must(t, u.cmd.Process.Signal(signal))
			u.endsClean(Signalled{signal}.Error())
		}
	})
}

func TestAStoppedClientTakesTheTerminalBackFromAShell(t *testing.T) {
	bothWays(t, "", func(t *testing.T, d *daemon) {
		g := d.begin("one", broker.Run{})
		g.print("ready")
		u := d.attach(80, 10, "one")
		u.shows("ready")
		must(t, u.cmd.Process.Signal(syscall.SIGSTOP))
		must(t, term.Restore(int(u.tty.Fd()), u.before))
		_, _ = u.Write([]byte("\x1b[2J\x1b[?2004l$ fg"))
		must(t, u.cmd.Process.Signal(syscall.SIGCONT))
		u.shows("ready", "attached: one")
		u.until("bracketed paste", func(s *screen.Screen) bool { return s.Modes().BracketedPaste })
		u.press("x")
		g.receives("x")
		u.press("\x02d")
		u.endsClean("<nil>")
	})
}

func TestEndsThatTheDaemonChooses(t *testing.T) {
	bothWays(t, "", func(t *testing.T, d *daemon) {
		d.attach(80, 10, "nobody").endsClean("no such harness")
		d.begin("one", broker.Run{}).print("ready")
		u := d.attach(80, 10, "one")
		u.shows("ready")
		d.broker.Remove("one")
		u.endsClean("one was removed")
	})
}

func TestAQueryIsAnsweredOnceWhoeverWatches(t *testing.T) {
	bothWays(t, "", func(t *testing.T, d *daemon) {
		g := d.begin("one", broker.Run{})
		var viewers []*terminal
		for n := range 3 {
			g.print(fmt.Sprintf("\x1b[Hasked %d\x1b[6n", n))
			g.receives("\x1b[1;8R")
			viewers = append(viewers, d.attach(80, 10, "one"))
			for _, u := range viewers {
				u.shows(fmt.Sprint("asked ", n))
				u.until("a terminal that was asked nothing", func(*screen.Screen) bool { return u.queries == 0 })
			}
		}
	})
}

func TestRecordedAgentsShowWholeAboveTheBar(t *testing.T) {
	bothWays(t, "", func(t *testing.T, d *daemon) {
		g := d.begin("one", broker.Run{})
		u := d.attach(100, 31, "one")
		g.hasSize(100, 30)
		files, err := filepath.Glob("../screen/testdata/*.raw")
		if err != nil || len(files) == 0 {
			t.Fatal("no recordings", err)
		}
		for _, file := range files {
			recording, err := os.ReadFile(file)
			must(t, err)
			output := "\x1bc\x1b[99H\x1b[2K\x1b[H" + string(recording) + "\x1b[?2026l"
			g.print(output)
			want := screen.New(100, 30, screen.Hooks{})
			fmt.Fprint(want, output)
			u.until(file, func(s *screen.Screen) bool {
				for y := range 30 {
					if string(s.AppendRow(nil, y, 100)) != string(want.AppendRow(nil, y, 100)) {
						return false
					}
				}
				return strings.Contains(string(s.AppendRow(nil, 30, 100)), "attached: one")
			})
		}
	})
}

func TestAFrameThatNeverEndsIsStillShown(t *testing.T) {
	bothWays(t, "", func(t *testing.T, d *daemon) {
		g := d.begin("one", broker.Run{})
		u := d.attach(80, 10, "one")
		u.shows("1 of 3")
		g.print("\x1b[?2026hunfinished")
		u.shows("unfinished")
	})
}

func TestChords(t *testing.T) {
	bothWays(t, "ctrl+a", func(t *testing.T, d *daemon) {
		one, two := d.begin("one", broker.Run{}), d.begin("two", broker.Run{})
		one.print("first")
		two.print("second")
		u := d.attach(80, 20, "one")
		u.shows("first", "1 of 3")
		u.press("\x01")
		u.shows("harness ^a")
		u.press("\x01\x02\x01zk\x01\x1b[200~d\x1b[201~")
		one.receives("\x01\x02kd")
		u.press("\x01?")
		u.shows("Press ^a, then")
		u.press("\x1b[200~swallowed\x1b[201~xy")
		one.receives("y")
		u.press("\x01s")
		u.shows("over budget")
		u.press("\x01l")
		u.shows("second", "attached: two", "stopped")
		two.hasSize(80, 19)
		u.press("z\x01r")
		two.receives("z")
		if verb := <-d.verbs; verb != "restart two" {
			t.Errorf("the daemon was asked to %s", verb)
		}
		u.press("\x01h\x01h")
		u.shows("attached: job")
		one.receives("")
	})
}

func numbered(n int) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, "\x1b[32mRow\x1b[m %03d\r\n", i)
	}
	return text.String()
}

func TestScrollback(t *testing.T) {
	bothWays(t, "", func(t *testing.T, d *daemon) {
		g := d.begin("one", broker.Run{})
		u := d.attach(80, 6, "one")
		g.hasSize(80, 5)
		g.print(numbered(200))
		u.shows("Row 199")
		top := func(keys, row string) {
			t.Helper()
			u.press(keys)
			u.until(row+" on top", func(s *screen.Screen) bool { return strings.HasPrefix(s.Text(), row) })
		}
		top("\x1b[<64;1;1M", "Row 195")
		g.print("later")
		top("kk\x1b[B", "Row 194")
		top("\x1b[5~", "Row 189")
		top("g", "Row 000")
		u.until("colours", func(s *screen.Screen) bool { return strings.Contains(string(s.AppendRow(nil, 0, 80)), "32mRow") })
		top("/ROW 12", "Row 118")
		u.press("x")
		u.shows("(no match)")
		top("\x7f\rnnn", "Row 121")
		top("NNNN", "Row 127")
		top("G", "Row 196")
		u.until("a frozen view", func(s *screen.Screen) bool { return !strings.Contains(s.Text(), "later") })
		u.press("qz")
		u.shows("later", "attached")
		g.receives("z")
	})
}

func TestMouse(t *testing.T) {
	bothWays(t, "", func(t *testing.T, d *daemon) {
		g := d.begin("one", broker.Run{})
		u := d.attach(80, 10, "one")
		const events = "\x1b[<0;2;3M\x1b[<32;3;3M\x1b[<0;3;3m\x1b[<35;4;4M\x1b[<0;2;10M." // press, drag, release, hover, on the bar
		for i, c := range []struct{ modes, want string }{
			{"", "."},
			{"\x1b[?9h", "\x1b[M \"#."},
			{"\x1b[?1000h", "\x1b[M \"#\x1b[M###."},
			{"\x1b[?1002;1006h", "\x1b[<0;2;3M\x1b[<32;3;3M\x1b[<0;3;3m."},
		} {
			g.print(fmt.Sprint(c.modes, "step", i))
			u.shows(fmt.Sprint("step", i))
			u.press(events)
			g.receives(c.want)
		}
		u.press("\x1b[<4;2;3M")
		u.until("a free mouse", func(s *screen.Screen) bool { return s.Modes().Mouse == screen.MouseOff })
		u.press("k")
		u.until("the guest's mouse", func(s *screen.Screen) bool { return s.Modes().Mouse == screen.MouseDrags })
		g.receives("k")
	})
}

func TestReadOnly(t *testing.T) {
	d := startDaemon(t, "", false)
	g := d.begin("one", broker.Run{})
	g.print(everyMode + numbered(50))
	u := d.attach(70, 6, "one", "--ro")
	u.shows("Row 049", "read-only")
	u.press("typed\x02r")
	u.shows("cannot restart")
	u.press("\x1b[5~g")
	u.shows("Row 000")
	u.press("\x02d")
	u.endsClean("<nil>")
	g.hasSize(80, 24)
	g.receives("")
}

func TestAOneShotShowsLines(t *testing.T) {
	bothWays(t, "", func(t *testing.T, d *daemon) {
		g := d.begin("job", broker.Run{Piped: true, Stream: filepath.Join(t.TempDir(), "stream.jsonl")})
		u := d.attach(120, 10, "job")
		u.shows("3 of 3")
		g.print(`{"type":"assistant","message":{"id":"m","content":[{"type":"text","text":"All tests pass."}]}}` + "\n")
		u.until("prose", func(s *screen.Screen) bool {
			return strings.Contains(s.Text(), "All tests pass.") && !strings.Contains(s.Text(), "{")
		})
		u.press("\x02f")
		u.shows(`{"type":"assistant"`)
	})
}

func TestReconnects(t *testing.T) {
	bothWays(t, "", func(t *testing.T, d *daemon) {
		g := d.begin("one", broker.Run{})
		g.print("before ")
		u := d.attach(80, 10, "one")
		u.shows("before")
		d.stop()
		u.shows("reconnecting", "before")
		g.print("meanwhile")
		u.resize(70, 12)
		d.serve()
		u.shows("before meanwhile", "running")
		g.hasSize(70, 11)
		u.press("x")
		g.receives("x")
	})
}

func TestPreview(t *testing.T) {
	d := startDaemon(t, "", false)
	g := d.begin("one", broker.Run{})
	ctx, stop := context.WithCancel(t.Context())
	preview := Watch(ctx, api.NewClient(d.socket), testFleet[0])
	g.print(numbered(10) + "\x1b]8;;https://example.org\aabcd日本\x1b]8;;\a")
	eventually(t, func() string {
		rows := strings.Join(preview.Rows(5, 2), "|")
		return unless(rows == "\x1b[0;32mRow\x1b[0m 0|\x1b[0mabcd\x1b[0m", "the rows", fmt.Sprintf("%q", rows))
	})
	g.hasSize(80, 24)
	stop()
	for range preview.Changed() {
	}
	if preview.Err() == nil {
		t.Error("an ended preview gives no reason")
	}
}
