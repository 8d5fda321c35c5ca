package systemdtest

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"harness/internal/launch"
	"harness/internal/paths"
	"harness/systemd"
	"harness/systemd/embedded"
)

// Patience is how long a test waits for a condition on a loaded machine.
const Patience = time.Minute

// Require skips a test that needs real systemd when there is none.
func Require(t testing.TB) {
	t.Helper()
	if !Real() {
		t.Skip("needs a systemd user manager")
	}
}

// RequirePrivate skips a test that would disturb the user's own manager.
func RequirePrivate(t testing.TB) {
	t.Helper()
	if !Private() {
		t.Skip("needs a private systemd user manager: run as root")
	}
}

// Manager is systemd, or the embedded manager where there is none. It is closed when the test ends.
func Manager(t testing.TB) systemd.Manager {
	t.Helper()
	if Real() {
		return choose(t, "systemd")
	}
	return choose(t, "embedded")
}

// Each runs test once on each manager, in parallel.
func Each(t *testing.T, test func(*testing.T, systemd.Manager)) {
	for _, name := range []string{"systemd", "embedded"} {
		t.Run(name, func(t *testing.T) {
			if name == "systemd" {
				Require(t)
			}
			t.Parallel()
			test(t, choose(t, name))
		})
	}
}

func choose(t testing.TB, name string) systemd.Manager {
	t.Helper()
	m, err := embedded.Choose(context.Background(), name)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { m.Close() })
	return m
}

// Layout is a throw-away instance with its own home and unit prefix, and this binary as its launcher.
// Its units are removed when the test ends.
func Layout(t testing.TB) paths.Layout {
	t.Helper()
	home, runtime := filepath.Join(t.TempDir(), "home"), systemd.RuntimeDir()
	if !Real() {
		runtime = t.TempDir()
	}
	l := paths.New(home, filepath.Join(home, ".local", "state", "harness"), runtime)
	l.Prefix = "test_" + paths.ID(home)
	l.Runtime, l.Socket = filepath.Join(runtime, l.Prefix), filepath.Join(runtime, l.Prefix+".sock")
	t.Cleanup(func() {
		RemoveUnits(t, l.Prefix)
		os.RemoveAll(l.Runtime)
		os.Remove(l.Socket)
	})
	if err := os.MkdirAll(l.State, 0o700); err != nil {
		t.Fatal(err)
	}
	if err := launch.Link(l); err != nil {
		t.Fatal(err)
	}
	return l
}

// RemoveUnits removes from systemd the units of the instance with this prefix, its daemon included.
func RemoveUnits(t testing.TB, prefix string) {
	t.Helper()
	if !Real() {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	conn, err := systemd.Connect(ctx)
	if err != nil {
		t.Error(err)
		return
	}
	defer conn.Close()
	// The daemon goes first, or it would put the others back.
	for _, pattern := range []string{".service", ".cron-*.timer", ".slice", "-*.service"} {
		listed, err := conn.List(ctx, prefix+pattern)
		if err != nil {
			t.Error(err)
		}
		for _, unit := range listed {
			remove := conn.Remove
			if unit.Fingerprint == "" { // the test made it some other way
				remove = conn.Stop
			}
			if err := remove(ctx, unit.Name); err != nil {
				t.Error(err)
			}
		}
	}
}

// Systemctl runs `systemctl --user` and returns its output. A failure ends the test.
func Systemctl(t testing.TB, args ...string) string {
	t.Helper()
	out, err := exec.Command("systemctl", append([]string{"--user", "--no-pager"}, args...)...).CombinedOutput()
	if err != nil {
		t.Fatalf("systemctl %s: %v\n%s", strings.Join(args, " "), err, out)
	}
	return strings.TrimSpace(string(out))
}

// Eventually waits until holds returns true, or ends the test.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	deadline := time.Now().Add(Patience)
	for pause := time.Millisecond; !holds(); pause = min(2*pause, 50*time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting until %s", what)
		}
		time.Sleep(pause)
	}
}
