package main

import (
	"fmt"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"harness/internal/suite"
	"harness/ledger"
	"harness/systemd/systemdtest"
)

const notingAgent = `
[harness.agent]
harness = "command"
argv = ["sh", "-c", 'echo agent $(cat) >>"$HOME/ran"']
prompt = "unused"
prompt_delivery = "stdin"
`

// The check of an odd seed fails.
const notingSuite = `
harness = "agent"
seeds = "1-%d"

[task.note]
prompt = "{{seed}}"
check = ["sh", "-c", 'echo check $1 >>"$HOME/ran"; exit $(($1 %% 2))', "-", "{{seed}}"]
`

// The daemon and the suite's own process are killed at random, and the suite is resumed until it is complete.
func TestSoakEpisodes(t *testing.T) {
	systemdtest.RequirePrivate(t)
	s, total := newHost(t, t.TempDir(), notingAgent), soakEvents()/4*2
	s.write("suite.toml", fmt.Sprintf(notingSuite, total))
	s.mustRun("harness", "daemon", "--detach")

	random, kills, resumes := rand.New(rand.NewPCG(soakSeed(), 0)), 0, 0
	for args, done := []string{s.path("suite.toml"), "--output"}, false; !done; args, resumes = []string{"--resume"}, resumes+1 {
		client := exec.CommandContext(t.Context(), "harness", append(append([]string{"suite", "run", "--workers", "2"}, args...), s.path("out"))...)
		client.Env = s.env
		if err := client.Start(); err != nil {
			t.Fatal(err)
		}
		progress := len(s.seen("ran"))
		awaitCount(t, "the runs", min(progress+1, 2*total), func() int { return len(s.seen("ran")) })
		if progress < 2*total {
			time.Sleep(time.Duration(random.IntN(100_000)) * time.Microsecond)
			s.kill()
			kills++
			s.daemon()
			time.Sleep(time.Duration(random.IntN(100_000)) * time.Microsecond)
			_ = client.Process.Signal(syscall.SIGKILL) // it may have finished
		}
		if done = client.Wait() == nil; !done && progress == 2*total {
			t.Fatal("every program has run, and the suite does not complete")
		}
	}

	for program, times := range s.seen("ran") {
		if times != 1 {
			t.Errorf("%s ran %d times", program, times)
		}
	}
	outcomes := map[ledger.Outcome]int{}
	for _, run := range s.records() {
		outcomes[run.Outcome]++
	}
	if outcomes[ledger.Success] != total*3/2 || outcomes[ledger.Failed] != total/2 || outcomes[ledger.Running] != 0 {
		t.Errorf("the runs of %d episodes ended as %v", total, outcomes)
	}
	if summary, err := suite.Inspect(s.path("out")); err != nil || summary.Succeeded != total/2 {
		t.Errorf("%d of %d episodes passed: %v", summary.Succeeded, total, err)
	}
	systemdtest.Eventually(t, "only the agent's own unit has a directory", func() bool {
		dirs, _ := filepath.Glob(s.layout.UnitDir("*"))
		return len(dirs) == 1
	})
	s.mustRun("harness", "daemon", "stop")
	s.checkNothingIsLeft()
	t.Logf("%d episodes, %d kills of the daemon, %d resumes, runs: %v", total, kills, resumes-1, outcomes)
}
