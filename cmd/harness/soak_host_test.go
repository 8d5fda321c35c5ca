package main

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"time"

	"harness/internal/api"
	"harness/internal/paths"
	"harness/ledger"
	"harness/systemd/systemdtest"
)

// sized is a number that `make soak` sets, or its value for the short round.
func sized(name string, short int) int {
	if value, err := strconv.Atoi(os.Getenv("HARNESS_TEST_" + name)); err == nil {
		return value
	}
	return short
}

func soakSeed() uint64 { return uint64(sized("SEED", 1)) }
func soakEvents() int  { return sized("EVENTS", 120) }

// newHost is an instance with this config and its state under stateHome, and no daemon yet.
func newHost(t *testing.T, stateHome, config string) *soak {
	home := t.TempDir()
	s := &soak{T: t, layout: paths.New(home, filepath.Join(stateHome, "harness"), os.Getenv("XDG_RUNTIME_DIR"))}
	// By default the race detector holds every process back for a second at its exit.
	race := "GORACE=atexit_sleep_ms=0 log_path=" + s.path("race")
	s.env = append(os.Environ(), "HOME="+home, "XDG_STATE_HOME="+stateHome, "HARNESS_CONFIG="+s.path("harness.toml"), race)
	if systemdtest.Private() {
		s.mustRun("systemctl", "--user", "set-environment", race)
	}
	s.client = api.NewClient(s.layout.Socket)
	s.write("harness.toml", config)
	s.write("hook.env", "HOOK="+hookSecret)
	t.Cleanup(func() {
		if t.Failed() {
			journal, _ := s.run("journalctl", "--user", "-u", s.layout.Prefix, "-o", "cat", "-n", "60", "--grep", "WARN|ERROR|panic|fatal")
			t.Log(journal)
		}
		_, _ = s.run("harness", "daemon", "stop") // the test may have left none running
		systemdtest.RemoveUnits(t, s.layout.Prefix)
		races, _ := filepath.Glob(s.path("race.*"))
		for _, path := range races {
			report, _ := os.ReadFile(path)
			t.Errorf("%s", report)
		}
	})
	return s
}

func (s *soak) path(name string) string { return filepath.Join(s.layout.Home, name) }

func (s *soak) write(name, text string) {
	if err := os.WriteFile(s.path(name), []byte(text), 0o600); err != nil {
		s.Error(err)
	}
}

func (s *soak) run(command ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), systemdtest.Patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Env = s.env
	output, err := cmd.CombinedOutput()
	if ctx.Err() != nil {
		s.Errorf("%q hung", command)
	}
	return string(output), err
}

func (s *soak) mustRun(command ...string) string {
	s.Helper()
	output, err := s.run(command...)
	if err != nil {
		s.Fatalf("%q: %v\n%s", command, err, output)
	}
	return output
}

// ask repeats a reading until a daemon answers it.
func ask[In, Out any](s *soak, op api.Op[In, Out], in In) (out Out) {
	s.Helper()
	systemdtest.Eventually(s, "a daemon to answer "+op.Name, func() bool {
		ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
		defer cancel()
		var err error
		out, err = op.Call(ctx, s.client, in)
		return err == nil
	})
	return out
}

func (s *soak) daemon() api.Daemon { return ask(s, api.Status, api.None{}) }

func (s *soak) await(name string, state api.State) (h api.Harness) {
	s.Helper()
	systemdtest.Eventually(s, name+" to be "+string(state), func() bool {
		h = ask(s, api.Describe, api.NameRequest{Name: name})
		return h.State == state && h.Queued == 0
	})
	return h
}

// detach starts the daemon as a service.
func (s *soak) detach() {
	s.mustRun("harness", "daemon", "--detach")
	s.webhook = "http://" + s.daemon().WebhookAddr + "/hooks/ci"
}

func (s *soak) kill() {
	if err := syscall.Kill(s.daemon().PID, syscall.SIGKILL); err != nil {
		s.Fatal(err)
	}
}

// records is the ledger of these harnesses, or of all, oldest first.
func (s *soak) records(names ...string) []ledger.Run {
	book, err := ledger.OpenReadOnly(s.layout.Ledger())
	if err != nil {
		s.Fatal(err)
	}
	defer book.Close()
	runs, err := book.Query(ledger.Query{Harnesses: names})
	if err != nil {
		s.Fatal(err)
	}
	slices.Reverse(runs)
	return runs
}
