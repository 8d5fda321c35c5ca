package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"harness/internal/api"
	"harness/internal/paths"
	"harness/systemd/systemdtest"
)

// smallDisk is a tmpfs that the private manager provides for filling.
const smallDisk = "/run/small"

// webhookFleet is one job that runs for every delivery, and one that skips most. Each program of a soak notes
// what it sees in the home directory, which is not on the disk that fills.
const webhookFleet = `
[server]
webhook_listen = "127.0.0.1:0"

[webhook.ci]
verify = "github"
secret = "${HOOK}"
env_file = "hook.env"
rate_limit = "0"

[harness.queued]
harness = "command"
argv = ["sh", "-c", "echo $1 >>queued.seen", "-", "{{event.id}}"]
triggers = ["webhook.ci"]
queue_size = 10000

[harness.skipping]
harness = "command"
argv = ["sleep", "0.2"]
triggers = ["webhook.ci"]
on_overlap = "skip"
`

const soakConfig = webhookFleet + `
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
	fills     int
}

// TestSoak runs residents, jobs and webhooks under random verbs while the daemon is killed, the manager
// is reloaded, the config is rewritten and the disk fills. `make soak` runs it at length.
func TestSoak(t *testing.T) {
	systemdtest.RequirePrivate(t)
	s, kills, seed := newSoak(t), sized("KILLS", 10), soakSeed()
	steady := s.await("steady", api.Running).PID
	fresh := s.resources()

	s.under(seed, func(random *rand.Rand) {
		var due []func()
		for range kills {
			if len(due) == 0 { // dealt like cards, so that the short round meets each
				due = s.disturbances()
				random.Shuffle(len(due), func(i, j int) { due[i], due[j] = due[j], due[i] })
			}
			time.Sleep(time.Duration(random.IntN(400)) * time.Millisecond)
			due[0]()
			due = due[1:]
			s.killDaemon(random)
		}
	})
	s.settle()
	s.checkNoLeak(fresh) // what one daemon hands to the next
	before := s.resources()
	s.under(seed+1, func(*rand.Rand) { time.Sleep(time.Duration(kills) * 100 * time.Millisecond) })
	s.settle()
	s.checkNoLeak(before) // what one that lives on gathers

	if now := s.await("steady", api.Running).PID; now != steady {
		t.Errorf("steady was pid %d and is %d", steady, now)
	}
	s.checkIntent()
	s.mustRun("harness", "daemon", "stop")
	s.checkRecords()
	s.checkOutput()
	s.checkNothingIsLeft()
	t.Logf("%d kills, %d full disks, %d runs triggered, %d events delivered", kills, s.fills, len(s.triggered), len(s.delivered))
}

func newSoak(t *testing.T) *soak {
	state, err := os.MkdirTemp(smallDisk, "")
	if err != nil {
		t.Logf("this manager has no %s, so no disk fills", smallDisk)
		state = t.TempDir()
	}
	t.Cleanup(func() { _ = os.RemoveAll(state) }) // only tidiness
	s := newHost(t, state, soakConfig)
	s.write("alone.sh", aloneScript)
	s.detach()
	return s
}

// under keeps the load on while during runs.
func (s *soak) under(seed uint64, during func(*rand.Rand)) {
	ctx, stop := context.WithCancel(context.Background())
	var loops sync.WaitGroup
	defer loops.Wait()
	defer stop()
	for i, act := range []func(*rand.Rand){
		func(random *rand.Rand) { s.operate(0, random) }, func(random *rand.Rand) { s.operate(1, random) }, s.trigger, s.deliver, s.browse,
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

// browse gives the other verbs. A kill may fail any of them, but none may hang or leave anything behind.
func (s *soak) browse(random *rand.Rand) {
	lines := [][]string{
		{"list --wide"}, {"describe steady"}, {"jobs"}, {"runs --limit 200"}, {"stats"}, {"triggers"}, {"plan"},
		{"logs steady"}, {"logs manual --since 1m"}, {"capture steady"}, {"send churn1 hello"}, {"wait steady --text line --timeout 1s"},
		{"pause churn0", "unpause churn0"}, {"drain crashy", "undrain crashy"}, {"run --name pad sleep 3600"},
	}
	for _, line := range lines[random.IntN(len(lines))] {
		_, _ = s.run(append([]string{"harness"}, strings.Fields(line)...)...)
	}
	for _, h := range ask(s, api.List, api.ListRequest{}) {
		if h.Scratch {
			_, _ = s.run("harness", "rm", h.Name)
		} else if h.Paused {
			_, _ = s.run("harness", "unpause", h.Name)
		}
	}
}

func (s *soak) trigger(random *rand.Rand) {
	if random.IntN(4) == 0 {
		_, _ = s.run("systemctl", "--user", "start", s.layout.Prefix+"-manual") // it names no run, so only the program's notes tell
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), systemdtest.Patience)
	defer cancel()
	if result, err := api.Trigger.Call(ctx, s.client, api.TriggerRequest{Name: "manual"}); err == nil && result.Decision == api.Started {
		s.triggered = append(s.triggered, result.Run.ID)
	}
}

// deliver sends one event until it is accepted, as a webhook's sender does.
func (s *soak) deliver(*rand.Rand) {
	id := fmt.Sprint("event-", len(s.delivered))
	for deadline := time.Now().Add(systemdtest.Patience); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if status, _, err := postSigned(s.webhook, id, "{}"); err == nil && status == http.StatusAccepted {
			s.delivered = append(s.delivered, id)
			return
		}
	}
	s.Errorf("%s was never accepted", id)
}

// disturbances are what may come before a kill.
func (s *soak) disturbances() []func() {
	command := func(words ...string) func() { return func() { s.mustRun(words...) } }
	config := func(text string) func() { return func() { s.write("harness.toml", text) } }
	return []func(){
		func() {},
		command("systemctl", "--user", "daemon-reload"),
		command("systemctl", "--user", "daemon-reexec"),
		command("systemctl", "--user", "restart", "dbus.service"),
		command("harness", "daemon", "restart"),
		config(""), config("[harness.broken"), config(soakConfig),
		func() {
			s.write("harness.toml", soakConfig+"[harness.extra]\nharness = 'command'\nargv = ['sleep', '3600']\nenabled = true\n")
			s.mustRun("harness", "reload")
		},
		s.fillDisk,
	}
}

// fillDisk leaves the state directory no room for a while, in which one daemon dies and the next has to start.
func (s *soak) fillDisk() {
	if !strings.HasPrefix(s.layout.State, smallDisk) {
		return
	}
	filler := filepath.Join(smallDisk, "filler")
	if output, _ := s.run("dd", "if=/dev/zero", "of="+filler, "bs=1M"); !strings.Contains(output, "No space") {
		s.Fatalf("the disk did not fill: %s", output)
	}
	s.fills++
	time.Sleep(500 * time.Millisecond)
	s.kill()
	s.daemon()
	time.Sleep(300 * time.Millisecond)
	s.mustRun("rm", filler)
	var faults []api.Check
	defer func() {
		if len(faults) > 0 {
			s.Logf("it still reports %+v", faults)
		}
	}()
	systemdtest.Eventually(s, "the daemon to catch up", func() bool {
		trouble := s.daemon().RunLedger
		faults = slices.DeleteFunc(ask(s, api.Checks, api.None{}), func(check api.Check) bool { return check.Status != api.CheckError })
		return len(faults) == 0 && (trouble == nil || trouble.Unrecorded == 0)
	})
}

// killDaemon sometimes strikes again while the next daemon is still recovering.
func (s *soak) killDaemon(random *rand.Rand) {
	s.kill()
	if random.IntN(4) == 0 {
		time.Sleep(time.Duration(100+random.IntN(60)) * time.Millisecond)
		_, _ = s.run("systemctl", "--user", "kill", "-s", "KILL", s.layout.Prefix) // there may be none yet
	}
	s.daemon()
}

func (s *soak) settle() {
	s.write("harness.toml", soakConfig)
	s.mustRun("harness", "reload")
	s.awaitDelivered()
	s.await("manual", api.Failed)
}
