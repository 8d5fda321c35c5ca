package main

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"harness/internal/api"
	"harness/internal/logs"
	"harness/internal/paths"
	"harness/ledger"
	"harness/systemd/systemdtest"
)

const sharingConfig = `
[queue.jobs]
url = %q
ack_wait = "4s"
backoff = "0s"

[harness.worker]
harness = "command"
argv = ["sh", "-c", "echo $1 >>\"$2\"", "-", "{{event.id}}", %q]
triggers = ["queue.jobs"]
`

// awaitCount waits for as long as count keeps rising.
func awaitCount(t *testing.T, what string, want int, count func() int) {
	t.Helper()
	for last := count(); last < want; last = count() {
		systemdtest.Eventually(t, fmt.Sprintf("%s are past %d of %d", what, last, want), func() bool { return count() > last })
	}
}

// awaitDelivered waits out the backlog, which on a slow machine is long.
func (s *soak) awaitDelivered() {
	defer s.explainUndelivered()
	awaitCount(s.T, "the runs", len(s.delivered), func() int { return len(s.seen("queued.seen")) })
	s.await("queued", api.Stopped)
	s.await("skipping", api.Stopped)
}

func (s *soak) explainUndelivered() {
	if !s.Failed() {
		return
	}
	ran := s.seen("queued.seen")
	for _, run := range s.records("queued") {
		if ran[run.EventID] != 1 {
			log, _, _ := logs.Tail(s.layout.Run(run.Harness, run.ID, paths.RunLog), logs.Query{OneRun: true})
			s.Logf("%s ran %d times: %+v\n%s", run.EventID, ran[run.EventID], run, log)
		}
	}
}

// The daemon is killed with deliveries in flight, and the senders retry those that get no answer.
func TestSoakDeliveries(t *testing.T) {
	systemdtest.RequirePrivate(t)
	const senders, killEvery = 4, 30
	s, total := newHost(t, t.TempDir(), webhookFleet), soakEvents()
	s.detach()
	for i := range total {
		s.delivered = append(s.delivered, fmt.Sprint("event-", i))
	}

	var unanswered, duplicates atomic.Int64
	var sending sync.WaitGroup
	ids := make(chan string)
	for range senders {
		sending.Go(func() {
			for id := range ids {
				status, reply, err := postSigned(s.webhook, id, "{}")
				tries := 1
				for ; err != nil && tries < 10 && !strings.Contains(err.Error(), "refused"); tries++ {
					unanswered.Add(1)
					status, reply, err = postSigned(s.webhook, id, "{}")
				}
				if tries > 1 && strings.Contains(reply, `"duplicate"`) {
					duplicates.Add(1)
				} else if status != http.StatusAccepted || !strings.Contains(reply, `"fired"`) {
					t.Errorf("%s, try %d: %d %s %v", id, tries, status, reply, err)
				}
			}
		})
	}
	random, kills := rand.New(rand.NewPCG(soakSeed(), 0)), 0
	for pid, i := s.daemon().PID, 0; i < total; i++ {
		if ids <- s.delivered[i]; random.IntN(killEvery) == 0 {
			if err := syscall.Kill(pid, syscall.SIGKILL); err != nil {
				t.Error(err)
			}
			pid, kills = s.daemon().PID, kills+1
		}
	}
	close(ids)
	sending.Wait()

	s.awaitDelivered()
	s.checkDelivered(s.records("queued"), s.records("skipping"))
	if t.Logf("%d deliveries, %d kills, %d unanswered, %d of them stored", total, kills, unanswered.Load(), duplicates.Load()); unanswered.Load() == 0 {
		t.Error("no kill met a delivery")
	}
}

// Of three daemons on one queue, one dies for good and one crashes and comes back, and the server restarts.
func TestSoakQueue(t *testing.T) {
	systemdtest.RequirePrivate(t)
	server, total := newNATS(t.TempDir(), ""), soakEvents()
	if err := server.start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.stop)
	notes := &soak{T: t, layout: paths.Layout{Home: t.TempDir()}}
	config := fmt.Sprintf(sharingConfig, server.ClientURL(), notes.path("ran"))
	doomed, crashing, steady := newHost(t, t.TempDir(), config), newHost(t, t.TempDir(), config), newHost(t, t.TempDir(), config)
	foreground := exec.CommandContext(t.Context(), "harness", "daemon") // nothing starts this one again
	foreground.Env = doomed.env
	if err := foreground.Start(); err != nil {
		t.Fatal(err)
	}
	crashing.detach()
	steady.detach()
	hosts := []*soak{doomed, crashing, steady}
	for _, host := range hosts {
		ask(host, api.Drain, api.DrainRequest{})
	}
	for i := range total {
		ask(hosts[i%len(hosts)], api.Enqueue, api.EnqueueRequest{Name: "jobs", ID: fmt.Sprint("message-", i), Text: "work"})
	}
	for _, host := range hosts {
		ask(host, api.Undrain, api.DrainRequest{})
	}

	ran := func() int { return len(notes.seen("ran")) }
	awaitCount(t, "the runs", total/4, ran)
	if err := foreground.Process.Kill(); err != nil || foreground.Wait() == nil {
		t.Fatal("the daemon was not killed", err)
	}
	awaitCount(t, "the runs", total*2/5, ran)
	server.stop()
	if err := server.start(); err != nil {
		t.Fatal(err)
	}
	awaitCount(t, "the runs", total*3/5, ran)
	crashing.kill()
	awaitCount(t, "the runs", total, ran)
	systemdtest.Eventually(t, "the queue is empty", func() bool {
		info, err := server.Jsz(nil)
		return err == nil && info.Messages == 0
	})

	succeeded, shares := map[string]bool{}, make([]int, len(hosts))
	for i, host := range hosts {
		for _, run := range host.records("worker") {
			if run.Outcome == ledger.Success {
				succeeded[run.EventID], shares[i] = true, shares[i]+1
			}
		}
		if shares[i] == 0 {
			t.Errorf("host %d ran nothing", i)
		}
	}
	repeats := 0
	for id, times := range notes.seen("ran") {
		if repeats += times - 1; !succeeded[id] {
			t.Errorf("%s has no successful run", id)
		}
	}
	// Each kill can catch a message running and one being acknowledged, and the restart one on each host.
	if t.Logf("%d messages, shared as %v, %d run twice", total, shares, repeats); repeats > 6 {
		t.Error("too many ran twice")
	}
}
