package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"harness/internal/api"
	"harness/internal/paths"
	"harness/systemd/systemdtest"
)

// smallDisk is a tmpfs that the private manager provides for filling.
const smallDisk = "/run/small"

// Each program notes what it sees in the home directory, which is not on the disk that fills.
const soakConfig = `
[server]
webhook_listen = "127.0.0.1:0"

[webhook.ci]
verify = "bearer"
secret = "${HOOK}"
env_file = "hook.env"
delivery_header = "X-Delivery"
rate_limit = "0"

[harness.steady]
harness = "generic"
args = ["-c", "i=0; while :; do i=$((i+1)); echo line $i; [ $((i%40)) = 0 ] && sleep 0.05; done"]
enabled = true

[harness.churn0]
harness = "command"
argv = ["sh", "alone.sh", "churn0"]

[harness.churn1]
harness = "command"
argv = ["sh", "alone.sh", "churn1"]

[harness.crashy]
harness = "generic"
args = ["-c", "echo $$ >>crashy.seen; sleep 0.2; exit 5"]
max_retries = 0
enabled = true

[harness.manual]
harness = "command"
argv = ["sh", "-c", "echo $HARNESS_RUN_ID >>manual.seen; exit 7"]
schedule = "@yearly"
pre_run = ["true"]
post_run = ["true"]

[harness.cron]
harness = "command"
argv = ["true"]
schedule = "@every 1s"

[harness.queued]
harness = "command"
argv = ["sh", "-c", "echo $1 >>queued.seen", "-", "{{event.id}}"]
triggers = ["webhook.ci"]
queue_size = 10000

[harness.skipping]
harness = "command"
argv = ["sleep", "0.3"]
triggers = ["webhook.ci"]
on_overlap = "skip"
`

const aloneScript = `exec 9>$1.lock; flock -n 9 || echo "two copies of $1" >>violations; exec sleep 3600`

// soak is one fleet under abuse, and all that it has acknowledged.
type soak struct {
	*testing.T
	layout  paths.Layout
	env     []string
	client  *api.Client
	webhook string

	// Each is written by one loop, and read when all have ended.
	triggered []int64
	delivered []string
	intent    [2]bool
	filled    bool
}

// TestSoak runs residents, jobs and webhooks under random verbs while the daemon is killed, the manager
// is reloaded, the config is rewritten and the disk fills. `make soak` runs it at length.
func TestSoak(t *testing.T) {
	systemdtest.RequirePrivate(t)
	kills, _ := strconv.Atoi(cmp.Or(os.Getenv("HARNESS_TEST_KILLS"), "10"))
	seed, _ := strconv.ParseUint(cmp.Or(os.Getenv("HARNESS_TEST_SEED"), "1"), 10, 64)
	s := newSoak(t)
	steady := s.await("steady", api.Running).PID

	s.under(seed, func(random *rand.Rand) {
		for range kills {
			time.Sleep(time.Duration(random.IntN(400)) * time.Millisecond)
			s.disturb(random)
			s.killDaemon(random)
		}
	})
	s.settle()
	before := s.resources()
	s.under(seed+1, func(*rand.Rand) { time.Sleep(time.Duration(kills) * 100 * time.Millisecond) })
	s.settle()
	s.checkNoLeak(before)

	if now := s.await("steady", api.Running).PID; now != steady {
		t.Errorf("steady was pid %d and is %d", steady, now)
	}
	s.checkIntent()
	s.mustRun("harness", "daemon", "stop")
	s.checkRecords()
	s.checkOutput()
	s.checkNothingIsLeft()
	t.Logf("%d kills, %d runs triggered, %d events delivered", kills, len(s.triggered), len(s.delivered))
}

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

func newSoak(t *testing.T) *soak {
	state, err := os.MkdirTemp(smallDisk, "")
	if err != nil {
		state = t.TempDir()
	}
	t.Cleanup(func() { _ = os.RemoveAll(state) }) // only tidiness
	s := newHost(t, state, soakConfig)
	s.write("alone.sh", aloneScript)
	s.mustRun("harness", "daemon", "--detach")
	s.webhook = "http://" + s.daemon().WebhookAddr + "/hooks/ci"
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

// under keeps the load on while during runs.
func (s *soak) under(seed uint64, during func(*rand.Rand)) {
	ctx, stop := context.WithCancel(context.Background())
	var loops sync.WaitGroup
	defer loops.Wait()
	defer stop()
	for i, act := range []func(*rand.Rand){
		func(random *rand.Rand) { s.operate(0, random) }, func(random *rand.Rand) { s.operate(1, random) }, s.trigger, s.deliver,
	} {
		loops.Go(func() {
			for random := rand.New(rand.NewPCG(seed, uint64(i+1))); ctx.Err() == nil && !s.Failed(); {
				act(random)
				time.Sleep(time.Duration(random.IntN(200)) * time.Millisecond)
			}
		})
	}
	during(rand.New(rand.NewPCG(seed, 0)))
}

// operate gives one resident a verb, by harness or by systemctl, until it is acknowledged.
func (s *soak) operate(which int, random *rand.Rand) {
	name, verb := fmt.Sprint("churn", which), []string{"start", "stop", "restart"}[random.IntN(3)]
	command := []string{"harness", verb, name}
	// systemd tells nobody of a stop of a unit that is already down, so that one is only safe when intent is known.
	if random.IntN(2) == 0 && (verb != "stop" || !s.intent[which] || s.active(name)) {
		command = []string{"systemctl", "--user", verb, s.layout.Prefix + "-" + name}
	}
	for tries := 0; !s.Failed(); tries++ {
		output, err := s.run(command...)
		if err == nil {
			s.intent[which] = verb != "stop"
			return
		} else if tries == 20 {
			s.Errorf("%q keeps failing: %s", command, output)
		}
		command = []string{"harness", verb, name}
	}
}

func (s *soak) active(name string) bool {
	_, err := s.run("systemctl", "--user", "is-active", s.layout.Prefix+"-"+name)
	return err == nil
}

func (s *soak) trigger(*rand.Rand) {
	ctx, cancel := context.WithTimeout(context.Background(), systemdtest.Patience)
	defer cancel()
	if result, err := api.Trigger.Call(ctx, s.client, api.TriggerRequest{Name: "manual"}); err == nil && result.Decision == api.Started {
		s.triggered = append(s.triggered, result.Run.ID)
	}
}

// deliver sends one event until it is accepted, as a webhook's sender does.
func (s *soak) deliver(*rand.Rand) {
	id, client := fmt.Sprint("event-", len(s.delivered)), http.Client{Timeout: systemdtest.Patience}
	for deadline := time.Now().Add(systemdtest.Patience); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		request, _ := http.NewRequest(http.MethodPost, s.webhook, strings.NewReader("{}")) // its arguments are sound
		request.Header = http.Header{"Authorization": {"Bearer " + hookSecret}, "X-Delivery": {id}}
		if response, err := client.Do(request); err == nil {
			_, _ = io.Copy(io.Discard, response.Body)
			if response.Body.Close(); response.StatusCode == http.StatusAccepted {
				s.delivered = append(s.delivered, id)
				return
			}
		}
	}
	s.Errorf("%s was never accepted", id)
}

func (s *soak) disturb(random *rand.Rand) {
	switch random.IntN(10) {
	case 0:
		s.mustRun("systemctl", "--user", "daemon-reload")
	case 1:
		s.mustRun("systemctl", "--user", "daemon-reexec")
	case 2:
		s.mustRun("systemctl", "--user", "restart", "dbus.service")
	case 3:
		s.write("harness.toml", []string{"", "[harness.broken"}[random.IntN(2)])
	case 4:
		s.write("harness.toml", soakConfig+"[harness.extra]\nharness = 'command'\nargv = ['sleep', '3600']\nenabled = true\n")
		s.mustRun("harness", "reload")
	case 5:
		s.write("harness.toml", soakConfig)
	case 6:
		s.fillDisk()
	case 7:
		s.mustRun("harness", "daemon", "restart")
	}
}

// fillDisk leaves the state directory no room for a while. What the daemon holds meanwhile is in its memory
// only, so it is given time to write that out before the next kill.
func (s *soak) fillDisk() {
	if !strings.HasPrefix(s.layout.State, smallDisk) {
		return
	}
	filler := filepath.Join(smallDisk, "filler")
	if output, _ := s.run("dd", "if=/dev/zero", "of="+filler, "bs=1M"); !strings.Contains(output, "No space") {
		s.Fatalf("the disk did not fill: %s", output)
	}
	s.filled = true
	time.Sleep(700 * time.Millisecond)
	s.mustRun("rm", filler)
	systemdtest.Eventually(s, "the daemon to catch up", func() bool {
		trouble := s.daemon().RunLedger
		for _, check := range ask(s, api.Checks, api.None{}) {
			if check.Status == api.CheckError {
				return false
			}
		}
		return trouble == nil || trouble.Unrecorded == 0
	})
}

// killDaemon sometimes strikes again while the next daemon is still recovering.
func (s *soak) killDaemon(random *rand.Rand) {
	if err := syscall.Kill(s.daemon().PID, syscall.SIGKILL); err != nil {
		s.Fatal(err)
	}
	if random.IntN(4) == 0 {
		time.Sleep(time.Duration(100+random.IntN(60)) * time.Millisecond)
		_, _ = s.run("systemctl", "--user", "kill", "-s", "KILL", s.layout.Prefix) // there may be none yet
	}
	s.daemon()
}

func (s *soak) settle() {
	s.write("harness.toml", soakConfig)
	s.mustRun("harness", "reload")
	s.await("queued", api.Stopped)
	s.await("skipping", api.Stopped)
	s.await("manual", api.Failed)
}
