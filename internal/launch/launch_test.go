package launch_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"

	"harness/internal/config"
	"harness/internal/launch"
	"harness/internal/paths"
	"harness/internal/problem"
	"harness/systemd"
	"harness/systemd/systemdtest"
)

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == "launch" {
		os.Exit(launch.ImpatientMain(os.Args[2:]))
	}
	signal.Ignore(syscall.SIGHUP, syscall.SIGTTOU) // as under nohup: the embedded manager's children inherit it
	os.Exit(systemdtest.Main(m))
}

// resident runs a test on both managers, with one harness started that always restarts.
func resident(t *testing.T, test func(*testing.T, *systemdtest.Daemon, string)) {
	t.Parallel()
	systemdtest.Each(t, func(t *testing.T, m systemd.Manager) {
		d := systemdtest.NewDaemon(t, m)
		test(t, d, d.Up(d.Units.Service(d.Harness("a", config.RestartAlways))).Name)
	})
}

func TestProgramOwnsItsTerminal(t *testing.T) {
	resident(t, func(t *testing.T, d *systemdtest.Daemon, _ string) {
		master, slave, err := pty.Open()
		d.Must(err)
		d.Must(pty.Setsize(master, &pty.Winsize{Rows: 30, Cols: 100}))
		out := systemdtest.Collect(t, master)
		d.Must(d.NextLaunch().Grant(launch.Program{Argv: []string{"sh", "-c", "stty size </dev/tty; exec sleep 600"},
			Env: []string{"PATH=/usr/bin:/bin"}, Stdio: [3]*os.File{slave, slave, slave}, Terminal: true}))
		slave.Close()
		if size := out.Line(); size != "30 100" {
			t.Fatalf("size = %q", size)
		}
		_, err = master.WriteString("\x03")
		d.Must(err)
		if exit := systemdtest.Receive(t, d.Exits); exit.Signal != "SIGINT" {
			t.Fatalf("after Ctrl-C: %+v", exit)
		}
	})
}

func TestProgramStartsClean(t *testing.T) {
	resident(t, func(t *testing.T, d *systemdtest.Daemon, _ string) {
		const awkward = "$HOME %i ; \"\xff\"\n日本"
		long := strings.Repeat("x", 100_000)
		for _, c := range []struct {
			program launch.Program
			want    string
		}{
			{launch.Program{Argv: []string{"grep", "-E", "Sig(Blk|Ign)", "/proc/self/status"}}, "SigBlk:\t0000000000000000\nSigIgn:\t0000000000000000\n"},
			{launch.Program{Argv: []string{"ls", "/proc/self/fd"}}, "0\n1\n2\n3\n"},
			{launch.Program{Argv: []string{"printf", "%s", awkward, long, long, long}}, awkward + long + long + long},
			{launch.Program{Argv: []string{"cat"}}, ""},
			{launch.Program{Argv: []string{"pwd"}, Dir: "/usr"}, "/usr\n"},
			{launch.Program{Path: "./env", Dir: "/usr/bin", Argv: []string{"env", "-u", "HOME", "-u", "INVOCATION_ID"},
				Env: []string{"A=1", "NOTIFY_SOCKET=/x", "LISTEN_FDS=1", "WATCHDOG_USEC=1", "LISTEN_ADDR=:80", "A=" + awkward}},
				"PATH=/usr/bin:/bin\nLISTEN_ADDR=:80\nA=" + awkward + "\n"},
		} {
			out, err := d.NextLaunch().Piped(c.program)
			d.Must(err)
			if got := out.Rest(); got != c.want {
				t.Errorf("%s wrote %.200q, want %.200q", c.program.Argv[0], got, c.want)
			}
		}
	})
}

func TestStartsThatCannotWork(t *testing.T) {
	resident(t, func(t *testing.T, d *systemdtest.Daemon, unit string) {
		file := func(name, text string, mode os.FileMode) []string {
			path := filepath.Join(d.Layout.Home, name)
			d.Must(os.WriteFile(path, []byte(text), mode))
			return []string{path}
		}
		for want, program := range map[string]launch.Program{
			`"nope" in PATH=/usr/bin:/bin`: {Argv: []string{"nope"}},
			"/no/pe: no such file":         {Argv: []string{"/no/pe"}},
			"working directory /no/pe":     {Argv: []string{"true"}, Dir: "/no/pe"},
			"chmod +x":                     {Argv: file("plain", "#!/bin/sh\n", 0o600)},
			"carriage return":              {Argv: file("crlf", "#!/bin/sh\r\n", 0o700)},
			"needs a #! line":              {Argv: file("bare", "echo\n", 0o700)},
			"128 KiB":                      {Argv: []string{"true", strings.Repeat("x", 3<<20)}},
			"NUL":                          {Argv: []string{"true", "a\x00b"}},
		} {
			d.Must(d.Start(t.Context(), unit))
			_, err := d.NextLaunch().Piped(program)
			if !problem.Is(err, launch.CodeCannotStart) || !strings.Contains(err.Error()+problem.From(err).Hint, want) {
				t.Errorf("got %v, want %q", err, want)
			}
			d.Await(unit, systemd.Failed)
		}
	})
}

func TestGrantToAStoppedLauncher(t *testing.T) {
	resident(t, func(t *testing.T, d *systemdtest.Daemon, unit string) {
		l := d.NextLaunch()
		d.Must(d.Stop(t.Context(), unit))
		if _, err := l.Piped(launch.Program{Argv: []string{"true"}}); !problem.Is(err, launch.CodeLauncherGone) {
			t.Fatal(err)
		}
	})
}

func TestNewerDaemon(t *testing.T) {
	resident(t, func(t *testing.T, d *systemdtest.Daemon, unit string) {
		if err := d.NextLaunch().GrantFromTheFuture(); err == nil || !strings.Contains(problem.From(err).Hint, "daemon restart") {
			t.Fatal(err)
		}
		d.Await(unit, systemd.Failed)
	})
}

func TestLauncherOutwaitsABackoffAndAHandOver(t *testing.T) {
	resident(t, func(t *testing.T, d *systemdtest.Daemon, _ string) {
		first := d.NextLaunch()
		select {
		case <-first.Gone:
			t.Fatal("the launcher gave up on a daemon that was holding it")
		case <-time.After(launch.Patience + 200*time.Millisecond):
		}
		d.Leave()
		first.Release()
		systemdtest.Receive(t, first.Gone)
		d.Listen()
		if second := d.NextLaunch(); second.PID != first.PID || second.Shell("echo ran").Rest() != "ran\n" {
			t.Fatalf("launcher %d was followed by %d", first.PID, second.PID)
		}
	})
}

func TestNobodyAccepts(t *testing.T) {
	t.Parallel()
	systemdtest.Each(t, func(t *testing.T, m systemd.Manager) {
		d := systemdtest.NewDaemon(t, m)
		d.Leave()
		stored, err := launch.Listen(d.Layout, nil)
		d.Must(err)
		defer stored.Close()
		h := d.Harness("a", config.RestartAlways)
		h.StopGrace = 900 * time.Millisecond // less than ExecStopPost waits
		d.Await(d.Up(d.Units.Service(h)).Name, systemd.Failed)
		exits, err := launch.Exits(d.Layout, paths.ID("a"))
		if err != nil || len(exits) != 1 || !exits[0].GaveUp || exits[0].JobKnown != (m.Name() == "systemd") {
			t.Fatalf("exits = %+v, %v", exits, err)
		}
	})
}

func TestDeepRuntimeDirectory(t *testing.T) {
	t.Parallel()
	l := paths.Layout{Runtime: filepath.Join(t.TempDir(), strings.Repeat("deep ", 40))}
	listener, err := launch.Listen(l, nil)
	if err := errors.Join(err, launch.Link(l), launch.Link(l)); err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	if out, err := exec.Command(l.Launcher(), "launch", "ab", "due").CombinedOutput(); err != nil || len(out) > 0 {
		t.Fatalf("%v: %s", err, out)
	}
	if out, err := exec.Command(l.Launcher(), "launch", "../x").CombinedOutput(); err == nil || !strings.Contains(string(out), "harness start") {
		t.Fatalf("run by hand: %v: %s", err, out)
	}
}

func TestExitsReadsOnlyRecords(t *testing.T) {
	t.Parallel()
	l := paths.Layout{Runtime: t.TempDir()}
	in := func(name string) string { return filepath.Join(l.UnitDir("ab"), name) }
	record := func(name, fields string) error {
		return os.WriteFile(in(name), []byte("{"+fields+"}"), 0o600)
	}
	err := errors.Join(os.MkdirAll(in("01.exit"), 0o700), syscall.Mkfifo(in("02.exit"), 0o600),
		record("target", `"invocation":"03"`), os.Symlink("target", in("03.exit")),
		record("04.exit", `"invocation":"../../x"`), record("05.exit", `"invocation":"05","signal":"\u001b[2J"`),
		record("06.exit", strings.Repeat(" ", 1<<20)+`"invocation":"06"`), record("07.exit", "\x00"),
		record("aa.exit", `"invocation":"aa","code":2,"at":"2027-01-02T00:00:00Z"`),
		record("bb.exit", `"invocation":"bb","code":1,"at":"2027-01-01T00:00:00Z"`))
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"bb:1 aa:2 ", "aa:2 "} {
		exits, err := launch.Exits(l, "ab")
		got := ""
		for _, exit := range exits {
			got += fmt.Sprintf("%s:%d ", exit.Invocation, exit.Code)
		}
		if err != nil || got != want {
			t.Fatalf("exits = %q, %v; want %q", got, err, want)
		}
		launch.Forget(l, "ab", "bb")
	}
}

func TestTrueRecordReplacesWhatTheProgramLeft(t *testing.T) {
	resident(t, func(t *testing.T, d *systemdtest.Daemon, _ string) {
		dir := d.Layout.UnitDir(paths.ID("a"))
		d.NextLaunch().Shell("mkdir -p " + dir + "/$INVOCATION_ID.exit/x; chmod 0 " + dir + "; exit 9")
		if exit := systemdtest.Receive(t, d.Exits); exit.Code != 9 {
			t.Fatalf("exit = %+v", exit)
		}
	})
}
