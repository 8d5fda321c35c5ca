package systemdtest_test

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"harness/internal/config"
	"harness/internal/paths"
	"harness/internal/problem"
	"harness/internal/schedule"
	"harness/systemd"
	. "harness/systemd/systemdtest"
)

func TestMain(m *testing.M) { os.Exit(Main(m)) }

// conform runs a test on both managers.
func conform(t *testing.T, test func(*testing.T, *Daemon)) {
	t.Parallel()
	Each(t, func(t *testing.T, m systemd.Manager) { test(t, NewDaemon(t, m)) })
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s = %+v, want %+v", what, got, want)
	}
}

// alive reports whether a process can run code of its own again. One that has been killed cannot,
// though on a busy machine it leaves its cgroup well before it shows as a zombie.
func alive(pid string) bool {
	stat, err := os.ReadFile("/proc/" + pid + "/stat")
	if err != nil {
		return false
	}
	const flags, pending, exiting = 6, 28, 0x4 // two fields, counted after the command's name, and PF_EXITING
	fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
	has := func(field int, bit uint64) bool {
		bits, _ := strconv.ParseUint(fields[field], 10, 64)
		return bits&bit != 0
	}
	return !has(flags, exiting) && !has(pending, 1<<(syscall.SIGKILL-1))
}

func TestLifecycle(t *testing.T) {
	conform(t, func(t *testing.T, d *Daemon) {
		ctx := t.Context()
		s := d.Know(d.Units.Service(d.Harness("web-1", config.RestartAlways)))
		d.Must(d.Define(ctx, s))
		equal(t, "defined", d.Look(s.Name), systemd.Status{Loaded: true, Active: systemd.Inactive, Sub: "dead", Result: "success", Fingerprint: s.Fingerprint()})

		for range 2 { // a stopped unit stays defined
			d.Must(d.Start(ctx, s.Name))
			l := d.NextLaunch()
			waiting := d.Look(s.Name)
			equal(t, "state before admission", waiting.Active, systemd.Activating)
			equal(t, "job before admission", waiting.Job, systemd.JobStart)
			equal(t, "main PID", waiting.MainPID, l.PID)
			equal(t, "invocation", waiting.InvocationID, l.Invocation)
			equal(t, "the program", l.Shell("echo $$ $INVOCATION_ID; exec sleep 600").Line(), fmt.Sprint(l.PID, " ", l.Invocation))
			d.Await(s.Name, systemd.Active)
			d.Must(d.Start(ctx, s.Name))
			equal(t, "main PID after a second start", d.Look(s.Name).MainPID, l.PID)

			d.Must(d.Stop(ctx, s.Name))
			equal(t, "state after stop", d.Look(s.Name).Active, systemd.Inactive)
			exit := Receive(t, d.Exits)
			equal(t, "exit", fmt.Sprint(exit.Invocation, exit.Code, exit.Signal), fmt.Sprint(l.Invocation, -1, "SIGTERM"))
			equal(t, "job during ExecStopPost", exit.Status.Job, systemd.JobStop)
			equal(t, "state during ExecStopPost", exit.Status.Sub, "stop-post")
		}
		listed, err := d.List(ctx, d.Units.Patterns()...)
		d.Must(err)
		if want := []systemd.Listed{{Name: s.Name, Active: systemd.Inactive, Fingerprint: s.Fingerprint()}}; !slices.Equal(listed, want) {
			t.Fatalf("List = %v, want %v", listed, want)
		}
		d.Must(d.Remove(ctx, s.Name))
		listed, err = d.List(ctx, d.Layout.Prefix+"-*")
		d.Must(err)
		equal(t, "units left", len(listed), 0)
		equal(t, "shutting down", d.ShuttingDown(ctx), false)
	})
}

func TestUnknownUnit(t *testing.T) {
	conform(t, func(t *testing.T, d *Daemon) {
		unit := d.Units.ServiceName("nobody")
		equal(t, "status", d.Look(unit), systemd.Status{Active: systemd.Inactive, Sub: "dead", Result: "success"})
		d.Must(errors.Join(d.Stop(t.Context(), unit), d.Remove(t.Context(), unit), d.Remove(t.Context(), d.Units.TimerName("nobody"))))
		equal(t, "start is ErrUnknownUnit", errors.Is(d.Start(t.Context(), unit), systemd.ErrUnknownUnit), true)
		next, err := d.NextElapse(t.Context(), d.Units.TimerName("nobody"))
		d.Must(err)
		equal(t, "next elapse", next, time.Time{})
	})
}

func TestRestartPolicies(t *testing.T) {
	const restarts = systemd.Activating
	for _, c := range []struct {
		policy config.Restart
		script string
		code   int
		signal string
		then   systemd.State
	}{
		{config.RestartAlways, "exit 0", 0, "", restarts},
		{config.RestartAlways, "exit 203", 203, "", systemd.Failed},
		{config.RestartOnFailure, "exit 0", 0, "", systemd.Inactive},
		{config.RestartOnFailure, "exit 3", 3, "", restarts},
		{config.RestartOnFailure, "kill -TERM $$", -1, "SIGTERM", restarts},
		{config.RestartOnFailure, "kill -PIPE $$", -1, "SIGPIPE", restarts},
		{config.RestartNo, "exit 3", 3, "", systemd.Failed},
		{config.RestartNo, "kill -KILL $$", -1, "SIGKILL", systemd.Failed},
		{config.RestartNo, "kill -HUP $$", -1, "SIGHUP", systemd.Inactive},
	} {
		t.Run(string(c.policy)+" "+c.script, func(t *testing.T) {
			conform(t, func(t *testing.T, d *Daemon) {
				s := d.Up(d.Units.Service(d.Harness("a", c.policy)))
				first := d.NextLaunch()
				first.Shell(c.script)
				exit := Receive(t, d.Exits)
				equal(t, "code", exit.Code, c.code)
				equal(t, "signal", exit.Signal, c.signal)
				equal(t, "job", exit.Status.Job, systemd.NoJob)
				if c.then != restarts {
					equal(t, "result", d.Await(s.Name, c.then).Result, exit.Result)
					return
				}
				second := d.NextLaunch()
				equal(t, "same invocation", second.Invocation == first.Invocation, false)
				// Stopping a unit whose launcher waits is how the daemon gives up.
				d.Must(d.Stop(t.Context(), s.Name))
				Receive(t, second.Gone)
				equal(t, "state", d.Look(s.Name).Active, systemd.Inactive)
			})
		})
	}
}

func TestNoProcessSurvives(t *testing.T) {
	const stubborn = `(setsid env -i sh -c 'trap "" TERM HUP; echo $$; exec sleep 600' &); exec sleep 600`
	conform(t, func(t *testing.T, d *Daemon) {
		h := d.Harness("a", config.RestartNo)
		h.StopGrace = 700 * time.Millisecond
		s := d.Units.Service(h)
		d.Up(s)
		orphan := d.NextLaunch().Shell(stubborn).Line()
		equal(t, "alive before stop", alive(orphan), true)
		asked := time.Now()
		d.Must(d.Stop(t.Context(), s.Name))
		equal(t, "alive after stop", alive(orphan), false)
		equal(t, "had its grace", time.Since(asked) >= h.StopGrace, true)

		d.Must(d.Start(t.Context(), s.Name))
		l := d.NextLaunch()
		orphan = l.Shell(stubborn).Line()
		d.Must(syscall.Kill(l.PID, syscall.SIGKILL))
		d.Await(s.Name, systemd.Failed)
		equal(t, "alive after a crash", alive(orphan), false)
		Eventually(t, "the orphan is reaped", func() bool { _, err := os.Stat("/proc/" + orphan); return err != nil })
	})
}

func TestStartDuringStop(t *testing.T) {
	conform(t, func(t *testing.T, d *Daemon) {
		s := d.Up(d.Units.Service(d.Harness("a", config.RestartNo)))
		first := d.NextLaunch()
		out := first.Shell(`trap 'echo term' TERM; echo up; while :; do sleep 1 & wait; done`)
		out.Line()
		d.Await(s.Name, systemd.Active)
		stopped := make(chan error, 1)
		go func() { stopped <- d.Stop(t.Context(), s.Name) }()
		equal(t, "output", out.Line(), "term")
		d.Must(d.Start(t.Context(), s.Name))
		equal(t, "stop is superseded", errors.Is(Receive(t, stopped), systemd.ErrSuperseded), true)
		equal(t, "main PID", d.Look(s.Name).MainPID, first.PID)
		d.Must(syscall.Kill(-first.PID, syscall.SIGKILL))
		equal(t, "job at exit", Receive(t, d.Exits).Status.Job, systemd.JobStart)
		d.NextLaunch()
		equal(t, "first copy alive", alive(strconv.Itoa(first.PID)), false)
	})
}

func TestRedefine(t *testing.T) {
	conform(t, func(t *testing.T, d *Daemon) {
		old := d.Up(d.Units.Service(d.Harness("a", config.RestartNo)))
		l := d.NextLaunch()
		changed := d.Units.Service(d.Harness("a", config.RestartAlways))
		d.Must(d.Define(t.Context(), old))
		equal(t, "busy", errors.Is(d.Define(t.Context(), changed), systemd.ErrBusy), true)
		equal(t, "main PID", d.Look(old.Name).MainPID, l.PID)
		l.Shell("exit 1")
		equal(t, "exit code", d.Await(old.Name, systemd.Failed).ExitCode, 1)
		d.Up(changed)
		equal(t, "fingerprint", d.Look(old.Name).Fingerprint, changed.Fingerprint())
		d.NextLaunch().Shell("exit 0")
		d.NextLaunch()
	})
}

func TestRunIsCollectedAndCued(t *testing.T) {
	conform(t, func(t *testing.T, d *Daemon) {
		bystander := d.Up(d.Units.Service(d.Harness("bystander", config.RestartNo)))
		waiting := d.NextLaunch()
		s := d.Know(d.Units.OnDemand("once", d.Harness("a", config.RestartAlways)))
		cued := make(chan systemd.Status, 100)
		d.Watch(func(unit string) {
			if status, err := d.Status(t.Context(), s.Name); unit == s.Name && err == nil {
				cued <- status
			}
		})
		d.Must(d.Run(t.Context(), s))
		d.NextLaunch().Shell("i=0; while [ $i -lt 30000 ]; do i=$((i+1)); done; exit 7")
		exit := Receive(t, d.Exits)
		equal(t, "code", exit.Code, 7)
		equal(t, "counted CPU time", exit.CPU > 5*time.Millisecond, true)
		equal(t, "loaded at the cue", Receive(t, cued).Loaded, false)

		d.Must(d.Run(t.Context(), s))
		d.NextLaunch()
		d.Must(d.Remove(t.Context(), s.Name))
		equal(t, "the bystander's main PID", d.Look(bystander.Name).MainPID, waiting.PID)
		equal(t, "looking at an unloaded unit cues it again", len(cued) > 4, false)
	})
}

func TestOnlyAnExitThatNobodyAskedForIsTold(t *testing.T) {
	conform(t, func(t *testing.T, d *Daemon) {
		told := make(chan systemd.Exit, 100)
		d.WatchExits(func(exit systemd.Exit) {
			if strings.HasPrefix(exit.Unit, d.Layout.Prefix+"-") {
				told <- exit
			}
		})
		run := func(name string) (string, *Launch) {
			s := d.Know(d.Units.OnDemand(name, d.Harness("a", config.RestartNo)))
			d.Must(d.Run(t.Context(), s))
			return s.Name, d.NextLaunch()
		}

		_, killed := run("killed")
		killed.Shell("kill -9 $$")
		equal(t, "signal", Receive(t, d.Exits).Signal, "SIGKILL")

		unit, stopped := run("stopped")
		stopped.Shell("trap 'exit 3' TERM; echo; while :; do sleep 0.01; done").Line()
		d.Must(d.Stop(t.Context(), unit))

		unit, exits := run("exits")
		exits.Shell("exit 7")
		first := Receive(t, told)
		first.CPU = 0
		equal(t, "the first exit told", first, systemd.Exit{Unit: unit, PID: exits.PID, Code: 7})
	})
}

func TestRunAgainWhileItEnds(t *testing.T) {
	conform(t, func(t *testing.T, d *Daemon) {
		s := d.Know(d.Units.OnDemand("hook", d.Harness("a", config.RestartNo)))
		for code := range 15 {
			d.Must(d.Run(t.Context(), s))
			d.NextLaunch().Shell(fmt.Sprint("exit ", code))
			equal(t, "code", Receive(t, d.Exits).Code, code)
		}
	})
}

func TestMissingLauncherDoesNotLoop(t *testing.T) {
	conform(t, func(t *testing.T, d *Daemon) {
		d.Must(os.Remove(d.Layout.Launcher()))
		s := d.Up(d.Units.Service(d.Harness("a", config.RestartAlways)))
		equal(t, "exit code", d.Await(s.Name, systemd.Failed).ExitCode, 203)
	})
}

func awkwardNames() []string {
	return []string{"日本語 ボット", "100%i $HOME; `id`", "a/b-c", "a:b-c", "x@y", "-", `back\slash"`, "line\nbreak\xff", "a.service",
		strings.Repeat("長", 200) + "1", strings.Repeat("長", 200) + "2", strings.Repeat("-", 250)}
}

func TestAnyNameAndConcurrentCalls(t *testing.T) {
	conform(t, func(t *testing.T, d *Daemon) {
		each := func(do func(systemd.Service) error) {
			var calls sync.WaitGroup
			for _, name := range slices.Repeat(awkwardNames(), 2) {
				calls.Go(func() {
					if err := do(d.Know(d.Units.Service(d.Harness(name, config.RestartNo)))); err != nil {
						t.Error(err)
					}
				})
			}
			calls.Wait()
		}
		each(func(s systemd.Service) error {
			return errors.Join(d.Define(t.Context(), s), d.Start(t.Context(), s.Name))
		})
		ids := map[string]bool{}
		for range awkwardNames() {
			ids[d.NextLaunch().ID] = true
		}
		equal(t, "distinct launchers", len(ids), len(awkwardNames()))
		each(func(s systemd.Service) error { return d.Remove(t.Context(), s.Name) })
		listed, err := d.List(t.Context(), d.Layout.Prefix+"-*")
		d.Must(err)
		equal(t, "units left", len(listed), 0)
	})
}

func job(d *Daemon, name, cron string) *config.Harness {
	h := d.Harness(name, config.RestartNo)
	var err error
	h.Schedule, err = schedule.ParseCron(cron)
	d.Must(err)
	return h
}

func TestTimers(t *testing.T) {
	conform(t, func(t *testing.T, d *Daemon) {
		ctx, name := t.Context(), d.Units.TimerName("a b")
		for _, cron := range []string{"CRON_TZ=Asia/Tokyo 0 9 29 2 *", "0 0 1 1 *", "@every 48h"} {
			h := job(d, "a b", cron)
			want := h.Schedule.Next(time.Now().Truncate(time.Second))
			for range 2 {
				d.Must(d.SetTimer(ctx, d.Units.Timer(h, want)))
				got, err := d.NextElapse(ctx, name)
				d.Must(err)
				equal(t, "next elapse of "+cron, got.UTC(), want.UTC())
			}
		}
		equal(t, "windows fired by edits", len(d.Dues), 0)

		h := job(d, "a b", "@every 1s")
		for _, in := range []time.Duration{300 * time.Millisecond, -time.Minute, 0} {
			at := time.Now().Add(in)
			d.Must(d.SetTimer(ctx, d.Units.Timer(h, at)))
			equal(t, "due", Receive(t, d.Dues), paths.ID("a b"))
			equal(t, "early", time.Now().Before(at), false)
		}
		d.Must(d.Remove(ctx, name))
		listed, err := d.List(ctx, d.Layout.Prefix+".cron-*")
		d.Must(err)
		equal(t, "units left", len(listed), 0)
	})
}

func TestTimerOutranksAManagerThatReadsItDifferently(t *testing.T) {
	conform(t, func(t *testing.T, d *Daemon) {
		at := time.Now().Add(100 * time.Hour).Truncate(time.Second)
		for _, line := range []string{"*-*-* 09:00:00 Mars/Olympus", "*-02-29 09:00:00"} {
			timer := d.Units.Timer(job(d, "a", "@daily"), at)
			timer.Calendar = []string{line}
			d.Must(d.SetTimer(t.Context(), timer))
			got, err := d.NextElapse(t.Context(), timer.Name)
			d.Must(err)
			equal(t, "next elapse", got.UTC(), at.UTC())
		}
	})
}

// A limit is enforced or refused, whatever the host.
func TestLimits(t *testing.T) {
	for file, c := range map[string]struct {
		limits, raised config.Limits
		first, then    string
	}{
		"memory.max":  {config.Limits{MemoryMax: 256 << 20}, config.Limits{MemoryMax: 512 << 20}, "268435456", "536870912"},
		"memory.high": {config.Limits{MemoryHigh: 256 << 20}, config.Limits{}, "268435456", "max"},
		"cpu.max":     {config.Limits{CPUQuota: 50}, config.Limits{CPUQuota: 150}, "50000 100000", "150000 100000"},
		"pids.max":    {config.Limits{TasksMax: 20}, config.Limits{TasksMax: 30}, "20", "30"},
	} {
		t.Run(file, func(t *testing.T) {
			conform(t, func(t *testing.T, d *Daemon) {
				h := d.Harness("a", config.RestartNo)
				h.Limits = c.limits
				s := d.Units.Service(h)
				if err := d.Enforceable(t.Context(), s); err != nil {
					p := problem.From(err)
					equal(t, "code", p.Code, systemd.CodeUnenforceable)
					equal(t, "names the key and a fix", strings.Contains(p.Message, s.Limits.Keys()[0]) && p.Hint != "", true)
					return
				}
				d.Up(s)
				d.NextLaunch().Shell("exec sleep 600")
				cgroup := d.Await(s.Name, systemd.Active).Cgroup
				equal(t, file, systemd.ReadCgroup(cgroup, file), c.first)
				h.Limits = c.raised
				d.Must(d.Define(t.Context(), d.Units.Service(h)))
				Eventually(t, "the live limit changes", func() bool { got := systemd.ReadCgroup(cgroup, file); return got == c.then || got == "" })
			})
		})
	}
}
