package trigger

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"harness/internal/api"
	"harness/internal/config"
)

// closeGrace is how long a stopping source may spend on its last words to a server.
const closeGrace = 2 * time.Second

// Options are what sources need of the daemon.
type Options struct {
	Spool    *Spool       // the one that the sink writes
	Listener net.Listener // nil: webhooks are not served. Close closes it
	TLS      *tls.Config  // nil is plain HTTP
	Log      *slog.Logger
}

// Sources runs every source of the config. It is goroutine-safe. Apply, List and State never
// wait for the network or the sink, so the sink may call them under its own lock.
type Sources struct {
	sink      Sink
	options   Options
	log       *slog.Logger
	limits    limits
	transport http.RoundTripper
	inFlight  atomic.Int32
	changes   changeFeed
	workers   sync.WaitGroup
	admitting sync.Mutex // held by a queue from its last look at Ready until it has fired

	mu          sync.Mutex
	order       []*source
	byName      map[string]*source
	stopServing func()
	closed      bool
}

// NewSources starts nothing. Deliveries wait in the listener until the first Apply.
func NewSources(sink Sink, options Options) *Sources {
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, ResponseHeaderTimeout: mcpTimeout, TLSHandshakeTimeout: mcpTimeout, IdleConnTimeout: time.Minute}
	s := &Sources{
		sink: sink, options: options, log: cmp.Or(options.Log, slog.New(slog.DiscardHandler)),
		limits: defaultLimits(), transport: transport, byName: map[string]*source{},
	}
	s.changes.deliver = func(info api.Source) {
		if info.Error != "" {
			s.log.Warn("source is down", "source", info.Source, "state", info.State, "error", info.Error)
		}
		sink.SourceChanged(info)
	}
	return s
}

// Apply makes the sources match cfg. One whose connection settings are unchanged stays connected.
func (s *Sources) Apply(cfg *config.Config) {
	bound, fed := map[string][]string{}, map[string]bool{}
	for _, h := range cfg.Harnesses {
		for _, source := range h.Triggers {
			bound[source] = append(bound[source], h.Name)
		}
		fed[h.Enqueue] = true
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return
	}
	previous := s.order
	s.order = nil
	for _, c := range cfg.Channels {
		s.declare(KindChannel, c.Source(), c.Description, bound, func(src *source) { src.applyChannel(c) })
	}
	for _, w := range cfg.Webhooks {
		fed[w.Enqueue] = fed[w.Enqueue] || w.Enabled
		s.declare(KindWebhook, w.Source(), w.Description, bound, func(src *source) { src.applyWebhook(w) })
	}
	for _, q := range cfg.Queues {
		s.declare(KindQueue, q.Source(), q.Description, bound, func(src *source) { src.applyQueue(q, fed[q.Source()]) })
	}
	for _, src := range previous {
		if !slices.Contains(s.order, src) {
			src.stopWorker()
			delete(s.byName, src.name)
		}
	}
	if s.options.Listener != nil && s.stopServing == nil {
		s.stopServing = s.serve()
	}
}

func (s *Sources) declare(kind Kind, name, description string, bound map[string][]string, apply func(*source)) {
	src := s.byName[name]
	if src == nil {
		src = &source{
			owner: s, name: name, refusals: rate.Sometimes{First: 10, Interval: 10 * time.Second},
			info: api.Source{Source: name, Kind: string(kind), Counters: zeroCounters(kind)},
		}
		s.byName[name] = src
	}
	s.order = append(s.order, src)
	src.mu.Lock()
	defer src.mu.Unlock()
	src.info.Description, src.info.Harnesses = description, append([]string{}, bound[name]...)
	apply(src)
}

// idle puts a source that has nothing to do into its state.
func (s *source) idle(enabled, used bool) bool {
	switch {
	case !enabled:
		s.setState(StateDisabled, "")
	case !used:
		s.setState(StateUnbound, "")
	}
	return !enabled || !used
}

func (s *source) applyWebhook(w *config.Webhook) {
	s.info.Path, s.info.Verify, s.info.Events = "/hooks/"+w.Name, string(w.Verify), w.Events
	if limit := w.RateLimit; limit.String() != s.settings {
		s.settings, s.limiter = limit.String(), nil
		if limit.Count > 0 {
			s.limiter = rate.NewLimiter(rate.Limit(float64(limit.Count)/limit.Per.Seconds()), limit.Count)
		}
	}
	bound := len(s.info.Harnesses) > 0
	s.hook = nil
	switch {
	case s.idle(w.Enabled, bound || w.Enqueue != ""):
	case s.owner.options.Listener == nil:
		s.setState(StateNoListener, "")
	default:
		s.hook = &webhook{source: s, config: w, limiter: s.limiter, bound: bound}
		s.setState(StateListening, "")
	}
}

func (s *source) applyChannel(c *config.Channel) {
	s.info.URL, s.info.Headers = publicURL(c.URL), slices.Sorted(maps.Keys(c.Headers))
	headers := reveal(c.Headers)
	if s.idle(c.Enabled, len(s.info.Harnesses) > 0) {
		s.stopWorker()
	} else if settings := fmt.Sprintf("%q %q", c.URL, headers); settings != s.settings {
		s.setState(StateConnecting, "")
		s.startWorker(settings, func(ctx context.Context) { s.runChannel(ctx, c.URL, headers) })
	}
}

func (s *source) applyQueue(c *config.Queue, fed bool) {
	s.info.URL = publicURL(c.URL)
	bound := len(s.info.Harnesses) > 0
	idle := s.idle(c.Enabled, bound || fed)
	if !c.Enabled {
		s.stopWorker()
		return
	}
	settings := fmt.Sprintf("%q %q %q %q %q %q", c.URL, c.Stream, c.Subject, c.Consumer, reveal(c.Env),
		fmt.Sprint(c.MaxDeliver, c.AckWait, c.Backoff, bound, idle))
	if settings == s.settings {
		return
	}
	if !idle {
		s.setState(StateConnecting, "")
	}
	q := newQueue(s, c)
	s.startWorker(settings, func(ctx context.Context) { q.run(ctx, bound, idle) })
	s.queue = q
}

func reveal(secrets map[string]config.Secret) map[string]string {
	values := make(map[string]string, len(secrets))
	for name, secret := range secrets {
		values[name] = secret.Reveal()
	}
	return values
}

// startWorker runs work once the previous worker has ended.
func (s *source) startWorker(settings string, work func(context.Context)) {
	s.stopWorker()
	ctx, stop := context.WithCancel(context.Background())
	previous, stopped := s.stopped, make(chan struct{})
	s.settings, s.stop, s.stopped = settings, stop, stopped
	s.owner.workers.Go(func() {
		defer close(stopped)
		if previous != nil {
			<-previous
		}
		work(ctx)
	})
}

func (s *source) stopWorker() {
	if s.stop != nil {
		s.stop()
		s.settings, s.stop, s.queue = "", nil, nil
	}
}

// List describes channels, then webhooks, then queues, each in config order.
func (s *Sources) List() []api.Source {
	s.mu.Lock()
	defer s.mu.Unlock()
	list := make([]api.Source, len(s.order))
	for i, src := range s.order {
		list[i] = src.snapshot()
	}
	return list
}

// State is a source's state, or empty for an unknown one.
func (s *Sources) State(name string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	src := s.byName[name]
	if src == nil {
		return ""
	}
	src.mu.Lock()
	defer src.mu.Unlock()
	return src.info.State
}

// Close answers the deliveries in flight and ends every session. The sink must still work
// meanwhile. A queue's run that is still live is taken up again by the next daemon.
func (s *Sources) Close() {
	s.mu.Lock()
	s.closed = true
	stopServing := s.stopServing
	s.mu.Unlock()
	if stopServing != nil {
		stopServing()
	} else if s.options.Listener != nil {
		s.options.Listener.Close()
	}
	s.mu.Lock()
	for _, src := range s.order {
		src.mu.Lock() // so that no worker is midway through a change of state
		src.stopWorker()
		src.mu.Unlock()
	}
	s.mu.Unlock()
	s.workers.Wait()
	s.changes.running.Wait()
	(&http.Client{Transport: s.transport}).CloseIdleConnections()
}
