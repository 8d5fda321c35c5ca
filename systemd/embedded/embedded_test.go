package embedded_test

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"harness/internal/problem"
	"harness/systemd"
	"harness/systemd/embedded"
	"harness/systemd/systemdtest"
)

// escapee leaves its session, ignores signals, and writes its PID to a file.
func escapee(pidFile string) systemd.Service {
	return systemd.Service{Name: "a.service", StopTimeout: 1, Environment: []string{"OUT=" + pidFile},
		ExecStart: []string{"/bin/sh", "-c", `sleep 0.05; (setsid sh -c 'trap "" TERM HUP; echo $$ >"$OUT"; exec sleep 600' &); exec sleep 600`}}
}

func TestMain(m *testing.M) {
	if pidFile := os.Getenv("RUN_ESCAPEE"); pidFile != "" {
		manager, err := embedded.New()
		if err != nil || manager.Run(context.Background(), escapee(pidFile)) != nil {
			os.Exit(1)
		}
		_, _ = os.Stdin.Read(make([]byte, 1))
		return
	}
	os.Exit(m.Run())
}

func open(t *testing.T) *embedded.Manager {
	m, err := embedded.New()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { m.Close() })
	return m
}

func awaitEscapee(t *testing.T, pidFile string) (gone func() bool) {
	var pid []byte
	systemdtest.Eventually(t, "the program runs", func() bool { pid, _ = os.ReadFile(pidFile); return len(pid) > 0 })
	return func() bool {
		status, err := os.ReadFile("/proc/" + strings.TrimSpace(string(pid)) + "/status")
		return err != nil || strings.Contains(string(status), "State:\tZ")
	}
}

func TestCloseEndsEverything(t *testing.T) {
	m, pidFile := open(t), filepath.Join(t.TempDir(), "pid")
	if err := m.Run(t.Context(), escapee(pidFile)); err != nil {
		t.Fatal(err)
	}
	gone := awaitEscapee(t, pidFile)
	if err := m.Close(); err != nil || !gone() || m.Run(t.Context(), escapee(pidFile)) == nil {
		t.Fatalf("after Close (%v), gone = %v", err, gone())
	}
}

func TestProgramsEndWithAKilledManager(t *testing.T) {
	pidFile := filepath.Join(t.TempDir(), "pid")
	host := exec.Command("/proc/self/exe")
	host.Env = append(os.Environ(), "RUN_ESCAPEE="+pidFile)
	lifeline, err := host.StdinPipe()
	if err := errors.Join(err, host.Start()); err != nil {
		t.Fatal(err)
	}
	defer lifeline.Close()
	gone := awaitEscapee(t, pidFile)
	_, _ = host.Process.Kill(), host.Wait()
	systemdtest.Eventually(t, "the program is gone", gone)
}

func TestOtherChildrenKeepTheirExitStatus(t *testing.T) {
	m, child := open(t), exec.Command("sh", "-c", "exit 7")
	if err := child.Start(); err != nil {
		t.Fatal(err)
	}
	for range 10 { // each exit makes the manager look for children to reap
		if err := m.Run(t.Context(), systemd.Service{Name: "a.service", ExecStart: []string{"/bin/sh", "-c", "sleep 0 &"}}); err != nil {
			t.Fatal(err)
		}
		systemdtest.Eventually(t, "the unit ends", func() bool { s, _ := m.Status(t.Context(), "a.service"); return !s.Loaded })
	}
	if err := child.Wait(); child.ProcessState.ExitCode() != 7 {
		t.Fatal(err)
	}
}

func TestRefusesWhatItCannotEnforce(t *testing.T) {
	m, ctx := open(t), t.Context()
	for want, err := range map[string]error{
		"a sandbox":  m.Define(ctx, systemd.Service{Sandbox: &systemd.Sandbox{}}),
		"memory_max": m.Run(ctx, systemd.Service{Limits: systemd.Limits{MemoryMax: 1 << 30}}),
		"cpu_quota":  m.SetLimits(ctx, "a.slice", systemd.Limits{CPUQuota: 50}),
		"pausing":    m.Freeze(ctx, "a.service"),
	} {
		if !problem.Is(err, systemd.CodeUnenforceable) || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%s: %v", want, err)
		}
	}
}
