package systemd_test

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"harness/internal/problem"
	"harness/systemd"
	"harness/systemd/embedded"
	"harness/systemd/systemdtest"
	"harness/units"
)

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == "keeper" {
		if err := keeper(); err != nil {
			panic(err)
		}
		return
	}
	os.Exit(systemdtest.Main(m))
}

// keeper is a daemon that passes a pipe to its successor. The pipe holds a letter for each ancestor,
// and has hung up. Each writes what it inherited and how it was asked to end to the file REPORT.
func keeper() error {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGUSR2, syscall.SIGTERM)
	store := systemd.NewFDStore()
	report, err := os.OpenFile(os.Getenv("REPORT"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	var ancestors []byte
	for _, f := range store.Inherited() {
		more, _ := io.ReadAll(f)
		ancestors = append(ancestors, more...)
	}
	r, w, err := os.Pipe()
	if err != nil {
		return err
	}
	_, err = w.Write(append(ancestors, 'x'))
	if err := errors.Join(err, w.Close(), store.Put("pipe", r)); err != nil {
		return err
	}
	_, err = report.WriteString("[" + string(ancestors) + os.Getenv("NOTIFY_SOCKET") + os.Getenv("LISTEN_FDS") + "]")
	if err := errors.Join(err, systemd.Ready()); err != nil {
		return err
	}
	go systemd.KeepAlive(context.Background())
	_, err = report.WriteString((<-signals).String())
	return err
}

func TestDaemonUnitHandsOver(t *testing.T) {
	systemdtest.Require(t)
	d := systemdtest.NewDaemon(t, systemdtest.Manager(t))
	report := filepath.Join(t.TempDir(), "a $b %c")
	s := units.New(d.Layout, "").Daemon([]string{"keeper"}, []string{"REPORT=" + report})
	d.Must(d.Run(t.Context(), s))
	first := d.Await(s.Name, systemd.Active).MainPID
	d.Must(d.Run(t.Context(), s))
	if systemdtest.Private() {
		systemdtest.Systemctl(t, "daemon-reexec")
	}
	d.Must(syscall.Kill(first, syscall.SIGKILL))
	systemdtest.Eventually(t, "it is restarted", func() bool {
		now := d.Look(s.Name)
		return now.Active == systemd.Active && now.MainPID != first && now.MainPID != 0
	})
	d.Must(d.Manager.(*systemd.Conn).Restart(t.Context(), s.Name))
	d.Must(d.Stop(t.Context(), s.Name))
	if got, _ := os.ReadFile(report); string(got) != "[][x]user defined signal 2[xx]terminated" {
		t.Fatalf("report = %s", got)
	}
}

func TestNoStoreOutsideAService(t *testing.T) {
	store := systemd.NewFDStore()
	store.Drop("a")
	if store.Available() || len(store.Inherited()) > 0 || store.Put("a", os.Stdin) != nil {
		t.Fatal("a process that is no service has a store")
	}
}

func TestFindsTheManagerWithNoRuntimeVariable(t *testing.T) {
	systemdtest.RequirePrivate(t)
	t.Setenv("XDG_RUNTIME_DIR", "")
	if m := systemdtest.Manager(t); m.ShuttingDown(t.Context()) {
		t.Fatal("the manager does not answer")
	}
}

func TestNoManager(t *testing.T) {
	systemdtest.Real() // before the environment changes
	t.Setenv("XDG_RUNTIME_DIR", t.TempDir())
	_, err := embedded.Choose(t.Context(), "systemd")
	if !problem.Is(err, systemd.CodeNoManager) || !strings.Contains(err.Error(), systemd.RuntimeDir()) || problem.From(err).Hint == "" {
		t.Fatalf("error = %v", err)
	}
	m, err := embedded.Choose(t.Context(), "auto")
	if err == nil {
		defer m.Close()
	}
	if fellBack := err == nil; fellBack == systemd.Booted() {
		t.Fatalf("booted with systemd: %v, but error = %v", systemd.Booted(), err)
	}
}

func TestJournalFilesUnderAUnit(t *testing.T) {
	systemdtest.RequirePrivate(t) // elsewhere the user may have no journal of their own
	unit := systemdtest.Layout(t).Prefix + "-a.service"
	line := "at " + time.Now().String()
	if err := systemd.OpenJournal().Send(line, systemd.PriorityInfo, map[string]string{"USER_UNIT": unit}); err != nil {
		t.Fatal(err)
	}
	systemdtest.Eventually(t, "journalctl shows the line", func() bool {
		out, _ := exec.Command("journalctl", "--user", "-u", unit).Output()
		return strings.Contains(string(out), line)
	})
}
