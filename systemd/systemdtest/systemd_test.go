package systemdtest_test

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"harness/internal/config"
	"harness/internal/launch"
	"harness/internal/paths"
	"harness/systemd"
	. "harness/systemd/systemdtest"
)

func onSystemd(t *testing.T) *Daemon {
	Require(t)
	return NewDaemon(t, Manager(t))
}

func TestRidesOutTheManager(t *testing.T) {
	RequirePrivate(t)
	d := onSystemd(t)
	ctx := t.Context()
	reconnected := make(chan struct{}, 10)
	d.Watch(func(unit string) {
		if unit == "" {
			reconnected <- struct{}{}
		}
	})
	h := d.Harness("up", config.RestartOnFailure)
	h.Limits.Nice = 19
	up := d.Up(d.Units.Service(h))
	l := d.NextLaunch()
	l.Shell("exec sleep 600")
	d.Await(up.Name, systemd.Active)
	const properties = "--property=Description,Restart,RestartUSec,RestartForceExitStatus,RestartPreventExitStatus,Type,Slice,Nice," +
		"TimeoutStartUSec,TimeoutStopUSec,StartLimitIntervalUSec,IgnoreSIGPIPE,OOMPolicy,Environment"
	before := Systemctl(t, "show", properties, up.Name)

	want := map[string]string{up.Name: up.Fingerprint()}
	for _, name := range awkwardNames() {
		s := d.Know(d.Units.Service(d.Harness(name, config.RestartNo)))
		d.Must(d.Define(ctx, s))
		want[s.Name] = s.Fingerprint()
	}
	leap := job(d, "100%i", "0 9 29 2 *")
	timer := d.Units.Timer(leap, leap.Schedule.Next(time.Now()))
	d.Must(d.SetTimer(ctx, timer))
	want[timer.Name] = timer.Fingerprint()

	slow := d.Up(d.Units.Service(d.Harness("slow", config.RestartNo)))
	want[slow.Name] = slow.Fingerprint()
	stubborn := d.NextLaunch()
	stubborn.Shell(`trap "" TERM; echo up; exec sleep 600`).Line()
	stopped := make(chan error, 1)
	go func() { stopped <- d.Stop(ctx, slow.Name) }()

	asking, enough := context.WithCancel(ctx)
	var asker sync.WaitGroup
	asker.Go(func() {
		for asking.Err() == nil {
			if status, err := d.Status(ctx, up.Name); err != nil || status.MainPID != l.PID {
				t.Errorf("Status = %+v, %v", status, err)
				return
			}
		}
	})
	asker.Go(func() {
		for asking.Err() == nil {
			conn, err := systemd.Connect(ctx)
			if err != nil {
				t.Errorf("Connect: %v", err)
				return
			}
			conn.Close()
			time.Sleep(time.Millisecond) // paces the calls
		}
	})
	Systemctl(t, "daemon-reload")
	Systemctl(t, "restart", "dbus.service")
	Systemctl(t, "daemon-reexec")
	Receive(t, reconnected)
	enough()
	asker.Wait()

	equal(t, "stops that returned early", len(stopped), 0)
	d.Must(syscall.Kill(stubborn.PID, syscall.SIGKILL))
	d.Must(Receive(t, stopped))
	Receive(t, d.Exits)

	equal(t, "properties", Systemctl(t, "show", properties, up.Name), before)
	listed, err := d.List(ctx, d.Units.Patterns()...)
	d.Must(err)
	equal(t, "units", len(listed), len(want))
	for _, unit := range listed {
		equal(t, unit.Name, unit.Fingerprint, want[unit.Name])
	}
	next, err := d.NextElapse(ctx, timer.Name)
	d.Must(err)
	equal(t, "next elapse", next.UTC(), timer.At.UTC())

	d.Must(syscall.Kill(l.PID, syscall.SIGTERM))
	equal(t, "signal", Receive(t, d.Exits).Signal, "SIGTERM")
	equal(t, "nice", d.NextLaunch().Shell("nice; exec sleep 600").Line(), "19")
}

func TestSystemctl(t *testing.T) {
	t.Parallel()
	d := onSystemd(t)
	s := d.Up(d.Units.Service(d.Harness("my bot", config.RestartAlways)))
	typed := d.Layout.Prefix + "-my bot"
	_, err := d.NextLaunch().Piped(launch.Program{Argv: []string{"sleep", "654"}, Env: []string{"TOKEN=marker-654"}})
	d.Must(err)
	d.Await(s.Name, systemd.Active)
	equal(t, "status shows the program", strings.Contains(Systemctl(t, "status", typed), "(sleep)"), true)
	if shown := Systemctl(t, "show", typed) + Systemctl(t, "cat", typed); strings.Contains(shown, "marker") || strings.Contains(shown, "sleep") {
		t.Errorf("the manager knows the program or its environment:\n%s", shown)
	}

	Systemctl(t, "restart", "--no-block", typed)
	equal(t, "job", Receive(t, d.Exits).Status.Job, systemd.JobRestart)
	d.NextLaunch().Shell("exec sleep 600")
	d.Await(s.Name, systemd.Active)

	d.Leave()
	Systemctl(t, "stop", typed)
	exits, err := launch.Exits(d.Layout, paths.ID("my bot"))
	d.Must(err)
	if len(exits) != 1 || !exits[0].JobKnown || exits[0].Job != systemd.JobStop || exits[0].ShuttingDown {
		t.Fatalf("with no daemon, exits = %+v", exits)
	}
	Systemctl(t, "start", "--no-block", typed)
	d.Listen()
	d.NextLaunch()
}

func TestFreeze(t *testing.T) {
	t.Parallel()
	d := onSystemd(t)
	s := d.Up(d.Units.Service(d.Harness("a", config.RestartNo)))
	d.NextLaunch().Shell("sleep 600 & echo up; wait").Line()
	cgroup := d.Await(s.Name, systemd.Active).Cgroup
	d.Must(d.Freeze(t.Context(), s.Name))
	usage := systemd.ReadUsage(cgroup)
	if !usage.Frozen || usage.Tasks != 2 || usage.CPU == 0 || len(systemd.Processes(cgroup)) != 2 {
		t.Fatalf("usage = %+v", usage)
	}
	d.Must(d.Thaw(t.Context(), s.Name))
	equal(t, "frozen", systemd.ReadUsage(cgroup).Frozen, false)
	d.Must(errors.Join(d.Freeze(t.Context(), s.Name), d.Stop(t.Context(), s.Name)))
	equal(t, "how a frozen program ends", Receive(t, d.Exits).Signal, "SIGTERM")
	d.Must(d.Start(t.Context(), s.Name))
	d.NextLaunch()
}

func TestOutOfMemory(t *testing.T) {
	t.Parallel()
	d := onSystemd(t)
	h := d.Harness("a", config.RestartNo)
	h.Limits.MemoryMax = 64 << 20
	s := d.Units.Service(h)
	if err := d.Enforceable(t.Context(), s); err != nil {
		t.Skip(err)
	}
	d.Up(s)
	out := d.NextLaunch().Shell("tail /dev/zero; echo survived")
	equal(t, "a killed child leaves its parent", strings.Contains(out.Rest(), "survived"), true)
	equal(t, "OOM kills", Receive(t, d.Exits).OOMKills, 1)
}

// What `plan --units` prints must be a unit file that systemd reads without complaint.
func TestPreviewIsAValidUnit(t *testing.T) {
	t.Parallel()
	d := onSystemd(t)
	h := job(d, "100% a", "0 9 13 * 5")
	h.Limits, h.Sandbox = config.Limits{MemoryMax: 1 << 30, CPUQuota: 150, TasksMax: 99, Nice: 3}, &config.Sandbox{Write: []string{"/srv/a b"}}
	boxed := d.Units.Service(h)
	boxed.ExecStart, boxed.ExecStopPost = []string{"/bin/true"}, nil // its launcher exists only inside
	all := boxed.String() + "\n" + d.Units.Service(d.Harness("b", config.RestartOnFailure)).String() + "\n" +
		d.Units.Daemon([]string{"daemon"}, []string{"PATH=/a b:/c"}).String() + "\n" + d.Units.Timer(h, h.Schedule.Next(time.Now())).String()
	dir, args := t.TempDir(), []string{"--user", "verify"}
	for unit := range strings.SplitSeq(strings.TrimPrefix(all, "# "), "\n# ") {
		name, text, _ := strings.Cut(unit, "\n")
		args = append(args, filepath.Join(dir, name))
		d.Must(os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	verify := exec.Command("systemd-analyze", args...)
	verify.Env = append(os.Environ(), "XDG_RUNTIME_DIR="+t.TempDir()) // or it takes the live manager's sockets
	if out, err := verify.CombinedOutput(); err != nil || strings.Contains(string(out), d.Layout.Prefix) {
		t.Fatalf("%v\n%s\n%s", err, out, all)
	}
}
