package tui

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	tea "charm.land/bubbletea/v2"

	"harness/internal/api"
	"harness/internal/wait"
)

const (
	// refreshGap keeps a fleet that changes all the time from being listed all the time.
	refreshGap = 50 * time.Millisecond
	// Past this many changed rows, one brief listing of all is cheaper.
	mostByName = 64

	firstRetry = 50 * time.Millisecond
	lastRetry  = 2 * time.Second
)

// feed keeps the model's copy of the fleet true. An event is only a cue to list what it names, and
// one goroutine does all the listing, so an old answer never overtakes a newer one.
type feed struct {
	client *api.Client
	wake   chan struct{}

	mu      sync.Mutex
	pending news
}

// news is what has happened, or been asked for, since the last refresh.
type news struct {
	lost      error
	relist    bool
	changed   map[string]bool // true where more than an agent's activity has changed
	sample    []string
	sentences []sentence
}

func newFeed(client *api.Client) *feed {
	return &feed{client: client, wake: make(chan struct{}, 1), pending: news{changed: map[string]bool{}}}
}

// note never waits for the model, which reads nothing during an attach.
func (f *feed) note(add func(*news)) {
	f.mu.Lock()
	add(&f.pending)
	f.mu.Unlock()
	select {
	case f.wake <- struct{}{}:
	default:
	}
}

func (f *feed) listen(ctx context.Context) {
	for retry := firstRetry; ; retry = min(2*retry, lastRetry) {
		err := api.Events.Follow(ctx, f.client, api.EventsRequest{}, func(event api.Event) error {
			retry = firstRetry
			f.note(func(n *news) { n.add(event) })
			return nil
		})
		f.note(func(n *news) { n.lost, n.relist = err, false })
		if !wait.Sleep(ctx, retry) {
			return
		}
	}
}

func (n *news) add(event api.Event) {
	switch {
	case event.Kind == api.EventAgent:
		n.sentences = keepLast(append(n.sentences, sentence{event.At, event.Name, event.Text}), keptSentences)
		n.touch(event.Name, false)
	case event.Name == "", event.Kind == api.EventRemoved:
		n.lost, n.relist = nil, true
	default:
		n.touch(event.Name, event.Kind != api.EventActivityChanged)
	}
}

func (n *news) touch(name string, deeply bool) { n.changed[name] = n.changed[name] || deeply }

func (f *feed) run(ctx context.Context, send func(update)) {
	go f.listen(ctx)
	for failed := false; ; {
		select {
		case <-ctx.Done():
			return
		case <-f.wake:
		}
		f.mu.Lock()
		n := f.pending
		f.pending = news{changed: map[string]bool{}}
		f.mu.Unlock()
		n.relist = n.relist || failed || len(n.changed) > mostByName
		var got listing
		err := n.lost
		if err == nil {
			got, err = f.list(ctx, n)
		}
		failed = err != nil
		send(func(m *model) tea.Cmd {
			m.hear(n.sentences)
			if m.lost = err; err != nil {
				return nil
			}
			m.absorb(got)
			return m.tellPages(n)
		})
		if !failed {
			wait.Sleep(ctx, refreshGap)
		}
	}
}

// listing is the daemon's answer to some news.
type listing struct {
	whole    bool // the next three are set
	daemon   api.Daemon
	profiles []api.Profile
	all      []api.Harness

	changed, sampled []api.Harness
}

func (f *feed) list(ctx context.Context, n news) (got listing, err error) {
	if got.whole = n.relist; got.whole {
		if got.daemon, err = api.Status.Call(ctx, f.client, api.None{}); err != nil {
			return got, err
		}
		if got.profiles, err = api.Profiles.Call(ctx, f.client, api.None{}); err != nil {
			return got, err
		}
		got.all, err = api.List.Call(ctx, f.client, api.ListRequest{Brief: true, Spend: true})
	} else if len(n.changed) > 0 {
		got.changed, err = api.List.Call(ctx, f.client, api.ListRequest{Names: slices.Collect(maps.Keys(n.changed)), Spend: true})
	}
	if err == nil && len(n.sample) > 0 {
		got.sampled, err = api.List.Call(ctx, f.client, api.ListRequest{Names: n.sample, Usage: true, Spend: true})
	}
	return got, err
}

func keepLast[Item any](items []Item, most int) []Item { return items[max(0, len(items)-most):] }
