package trigger

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"harness/internal/api"
	"harness/internal/config"
	"harness/internal/problem"
	"harness/ledger"
)

type natsServer struct {
	*server.Server
	options server.Options
}

func startNATS(t *testing.T, options server.Options) *natsServer {
	options.Host, options.Port, options.JetStream, options.StoreDir, options.NoSigs = "127.0.0.1", -1, true, t.TempDir(), true
	n := &natsServer{options: options}
	n.start(t)
	n.options.Port = n.Addr().(*net.TCPAddr).Port
	t.Cleanup(n.stop)
	return n
}

func (n *natsServer) start(t *testing.T) {
	n.Server = must(server.NewServer(n.options.Clone()))
	n.Start()
	equal(t, n.ReadyForConnections(time.Minute), true)
}

func (n *natsServer) stop() {
	n.Shutdown()
	n.WaitForShutdown()
}

func (n *natsServer) client(t *testing.T) jetstream.JetStream {
	conn := must(nats.Connect(n.ClientURL()))
	t.Cleanup(conn.Close)
	return must(jetstream.New(conn))
}

func (n *natsServer) config() *config.Config {
	return &config.Config{Harnesses: boundTo("queue.jobs"), Queues: []*config.Queue{{
		Name: "jobs", URL: n.ClientURL(), Stream: "harness_jobs", Subject: "harness.queue.jobs", Consumer: "harness",
		MaxDeliver: 3, AckWait: time.Minute, Backoff: []time.Duration{time.Millisecond}, Enabled: true,
	}}}
}

func (n *natsServer) awaitPulls(t *testing.T, want int) {
	js := n.client(t)
	eventually(t, "the hosts have pulled", func() bool {
		consumer, err := js.Consumer(t.Context(), "harness_jobs", "harness")
		return err == nil && consumer.CachedInfo().NumWaiting == want
	})
}

func (n *natsServer) awaitEmpty(t *testing.T) {
	js := n.client(t)
	eventually(t, "the queue is empty", func() bool {
		stream, err := js.Stream(t.Context(), "harness_jobs")
		return err == nil && stream.CachedInfo().State.Msgs == 0
	})
}

func host(t *testing.T, cfg *config.Config, work func(*Event) ledger.Run) (*fleet, *Sources) {
	f := newFleet(t)
	f.work = work
	s := f.sources(t, Options{})
	s.Apply(cfg)
	return f, s
}

func attempts(events []*Event) (numbers []int) {
	for _, e := range events {
		numbers = append(numbers, e.Attempt())
	}
	return numbers
}

func TestQueueRunsAMessageOncePerID(t *testing.T) {
	t.Parallel()
	n := startNATS(t, server.Options{})
	f, s := host(t, n.config(), nil)
	unbound := n.config()
	unbound.Harnesses = nil
	_, publisher := host(t, unbound, nil)
	check(t, publisher.enqueue(t.Context(), "jobs", "nightly@1", []byte("hello")))
	check(t, s.enqueue(t.Context(), "queue.jobs", "nightly@1", []byte("hello")))
	must(n.client(t).Publish(t.Context(), "harness.queue.jobs", []byte(`{"a":1}`)))
	awaitCounter(t, s, outcomeSucceeded, 2)
	n.awaitEmpty(t)
	events := f.fired()
	equal(t, *events[0].Queue, QueueEvent{MessageID: "nightly@1", Sequence: 1, Attempt: 1, BodyText: "hello"})
	equal(t, events[1].Values().Untrusted["event.content"], `{"a":1}`)
	equal(t, publisher.State("queue.jobs"), StateUnbound)
	equal(t, problem.From(s.enqueue(t.Context(), "other", "", nil)).Code, CodeUnknownQueue)
	equal(t, problem.From(s.enqueue(t.Context(), "jobs", "", make([]byte, 1<<20))).Code, api.CodeBadRequest)
}

// The sample was written in format version 1, and must open in every release.
func TestClaimOfVersion1(t *testing.T) {
	c, readable := readClaim("testdata/claim-v1/queue.jobs.1.1.claim")
	equal(t, readable, true)
	equal(t, strings.HasPrefix(c.Reply, "$JS.ACK.harness_jobs.") && !c.Stored.IsZero(), true)
	equal(t, fmt.Sprint(c.Sequence, c.Attempt, c.Firings), "1 1 [{{worker started 1 0} 1798910156000001}]")
}

func TestQueueBacksOffAndThenDeadLetters(t *testing.T) {
	t.Parallel()
	n := startNATS(t, server.Options{})
	cfg := n.config()
	cfg.Queues[0].Backoff = []time.Duration{0, 200 * time.Millisecond}
	var runs atomic.Int32
	f, s := host(t, cfg, func(*Event) ledger.Run {
		if runs.Add(1) == 2 {
			return ledger.Run{Outcome: ledger.QuotaParked} // the host's trouble, which uses no attempt
		}
		return ledger.Run{ID: 9, Outcome: ledger.Failed}
	})
	check(t, s.enqueue(t.Context(), "jobs", "m", []byte("poison")))
	awaitCounter(t, s, outcomeDeadLettered, 1)
	n.awaitEmpty(t)
	events := f.fired()
	equal(t, attempts(events), []int{1, 2, 2, 3})
	if wait := events[3].ReceivedAt.Sub(events[2].ReceivedAt); wait < 190*time.Millisecond {
		t.Errorf("the last attempt came after %s", wait)
	}
	dead := must(must(n.client(t).Stream(t.Context(), "harness_jobs_dead")).GetMsg(t.Context(), 1))
	equal(t, []string{string(dead.Data), dead.Header.Get(headerID), dead.Header.Get(headerAttempts), dead.Header.Get(headerCause)},
		[]string{"poison", "m", "3", "job run 9: failed"})
}

func TestAHostThatCannotRunLeavesTheMessageToOthers(t *testing.T) {
	t.Parallel()
	n := startNATS(t, server.Options{})
	parked, first := host(t, n.config(), nil)
	n.awaitPulls(t, 1)
	parked.with(func() { parked.held = true })
	check(t, first.enqueue(t.Context(), "jobs", "m", nil))
	awaitCounter(t, first, outcomeReturned, 1)
	n.awaitPulls(t, 0)
	free, _ := host(t, n.config(), nil)
	e := free.await(t, 1)[0]
	equal(t, fmt.Sprint(e.ID, e.Attempt(), len(parked.fired())), "m1 0")
}

func TestALongRunKeepsItsMessageAcrossADaemonRestart(t *testing.T) {
	t.Parallel()
	n := startNATS(t, server.Options{})
	cfg := n.config()
	cfg.Queues[0].AckWait = 3 * time.Second
	finish := make(chan struct{})
	f, s := host(t, cfg, func(*Event) ledger.Run { <-finish; return ledger.Run{Outcome: ledger.Success} })
	check(t, s.enqueue(t.Context(), "jobs", "", nil))
	f.await(t, 1)
	s.Close()

	js := n.client(t)
	progress := must(js.Conn().SubscribeSync("$JS.ACK.>"))
	s = f.sources(t, Options{})
	s.Apply(cfg)
	other, _ := host(t, cfg, nil)
	for range 5 { // longer than ack_wait
		equal(t, string(must(progress.NextMsg(time.Minute)).Data), "+WPI")
	}
	check(t, progress.Unsubscribe())
	close(finish)
	awaitCounter(t, s, outcomeSucceeded, 1)
	n.awaitEmpty(t)
	equal(t, len(f.fired())+len(other.fired()), 1)
	equal(t, len(must(filepath.Glob(f.spool.dir+"/*.claim"))), 0)
}

func TestThreeHostsFinishEveryMessageDespiteADeathAndAServerRestart(t *testing.T) {
	t.Parallel()
	const messages = 1000
	n := startNATS(t, server.Options{})
	cfg := n.config()
	cfg.Queues[0].AckWait, cfg.Queues[0].MaxDeliver = time.Second, 20
	var succeeded sync.Map
	var distinct, taken atomic.Int32
	restarted := make(chan struct{})
	succeed := func(e *Event) ledger.Run {
		if distinct.Load() >= messages/3 {
			<-restarted
		}
		if _, again := succeeded.LoadOrStore(e.ID, true); !again {
			distinct.Add(1)
		}
		return ledger.Run{Outcome: ledger.Success}
	}
	_, doomed := host(t, cfg, func(e *Event) ledger.Run {
		if taken.Add(1) < 20 {
			return succeed(e)
		}
		<-t.Context().Done()
		return ledger.Run{}
	})
	for i := range messages {
		check(t, doomed.enqueue(t.Context(), "jobs", strconv.Itoa(i), nil))
	}
	eventually(t, "one host is stuck in a run", func() bool { return taken.Load() == 20 })
	a, _ := host(t, cfg, succeed)
	b, _ := host(t, cfg, succeed)
	doomed.Close() // says nothing of its message, like a host that died
	eventually(t, "a third is done", func() bool { return distinct.Load() >= messages/3 })
	n.stop()
	close(restarted)
	n.start(t)
	eventually(t, "every message has succeeded", func() bool { return distinct.Load() == messages })
	n.awaitEmpty(t)
	t.Logf("runs by host: 19, %d, %d", len(a.fired()), len(b.fired()))
}

func TestQueueMakesADeletedStreamAgain(t *testing.T) {
	t.Parallel()
	n := startNATS(t, server.Options{})
	f, s := host(t, n.config(), nil)
	n.awaitPulls(t, 1)
	check(t, n.client(t).DeleteStream(t.Context(), "harness_jobs"))
	n.awaitPulls(t, 1)
	check(t, s.enqueue(t.Context(), "jobs", "m", nil))
	equal(t, f.await(t, 1)[0].ID, "m")
}

func TestQueueCredentialsAndTLSComeFromItsEnvFile(t *testing.T) {
	t.Parallel()
	cert, key, _ := certificate(t)
	n := startNATS(t, server.Options{Username: "worker", Password: "hunter22", TLSConfig: &tls.Config{Certificates: []tls.Certificate{must(tls.LoadX509KeyPair(cert, key))}}, TLSTimeout: 60, AuthTimeout: 60})
	with := func(password config.Secret) *config.Config {
		cfg := n.config()
		cfg.Queues[0].EnvFile = filepath.Join(filepath.Dir(cert), "nats.env")
		cfg.Queues[0].Env = map[string]config.Secret{"NATS_USER": "worker", "NATS_PASSWORD": password, "NATS_CA": "cert.pem"}
		return cfg
	}
	f, s := host(t, with("hunter23"), nil)
	awaitState(t, s, StateError)
	contains(t, s.List()[0].Error, "env_file")
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	equal(t, problem.From(s.enqueue(ctx, "jobs", "", nil)).Code, CodeQueueUnavailable)
	s.Apply(with("hunter22"))
	awaitState(t, s, StateConnected)

	check(t, os.Remove(cert))
	s.Apply(with("hunter24"))
	eventually(t, "the missing file is named", func() bool { return strings.Contains(s.List()[0].Error, cert) })
	s.Close()
	equal(t, strings.Contains(f.log.String(), "hunter2"), false)
}

func TestAWebhookFeedsAQueueWithItsFields(t *testing.T) {
	t.Parallel()
	n := startNATS(t, server.Options{})
	front := newSite(t, func(s *site, w *config.Webhook) {
		w.Enqueue, w.TrustedActors = "queue.jobs", []string{"octo"}
		s.cfg.Harnesses, s.cfg.Queues = nil, n.config().Queues
	})
	equal(t, front.deliver("a", "pull_request", pullRequest), `202 {"webhook":"ci","event_id":"a","decision":"fired","firings":[],"enqueued":"queue.jobs"}`)
	contains(t, front.deliver("a", "pull_request", pullRequest), `"duplicate"`)
	worker, _ := host(t, n.config(), nil)
	e := worker.await(t, 1)[0]
	equal(t, e.Typed, pullRequestFields())
	equal(t, []string{e.Source, e.ID, e.DeliveryID()}, []string{"queue.jobs", "webhook.ci:a", ""})
}

func (s *Sources) enqueue(ctx context.Context, name, id string, body []byte) error {
	_, err := s.Enqueue(ctx, name, id, body)
	return err
}
