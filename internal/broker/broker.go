// Package broker owns the terminals and pipes of running programs. Output goes to viewers, the screen,
// the logs and the journal; input comes from viewers and Send. All of it outlives a crash of the daemon.
package broker

import (
	"cmp"
	"log/slog"
	"maps"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"harness/internal/logs"
	"harness/internal/paths"
	"harness/systemd"
)

// Options configure a Broker. Only Layout is required.
type Options struct {
	Layout          paths.Layout
	Store           *systemd.FDStore
	Journal         Journal
	ScrollbackBytes int
	ScrollbackLines int
	Compress        bool
	Log             *slog.Logger
	// OnTrouble is called once when a harness's logs cannot be written, and with nil when they can again.
	OnTrouble func(name string, err error)
}

// Broker holds one Session for each harness. Callbacks run on their own goroutine, with no lock held.
type Broker struct {
	Options
	archiver *logs.Archiver
	journal  *journal
	poller   poller
	pumps    atomic.Int32 // that are running

	mu       sync.Mutex
	sessions map[string]*Session
	closed   bool
}

// New returns a Broker with no sessions.
func New(o Options) *Broker {
	o.Log = cmp.Or(o.Log, slog.New(slog.DiscardHandler))
	b := &Broker{Options: o, journal: &journal{out: o.Journal}, sessions: map[string]*Session{}}
	b.archiver = logs.NewArchiver(o.Compress, func(err error) { o.Log.Warn("a finished log was left as it is", "error", err) })
	b.archiver.Sweep(filepath.Dir(o.Layout.Log("")))
	return b
}

// Session returns the session of a harness, creating it if need be. unit names its service in the
// journal; "" leaves that as it is.
func (b *Broker) Session(name, unit string) *Session { return b.Transient(name, unit, "") }

// Transient is Session for one on-demand run of the harness owner. It writes only that run's own files,
// and the journal under the owner's name.
func (b *Broker) Transient(name, unit, owner string) *Session {
	b.mu.Lock()
	defer b.mu.Unlock()
	s := b.sessions[name]
	if s == nil {
		s = &Session{broker: b, name: name, owner: owner, closed: b.closed, sending: make(chan struct{}, 1)}
		if owner == "" {
			s.log = logs.Writer{Path: b.Layout.Log(name), Archiver: b.archiver}
		}
		b.sessions[name] = s
	}
	if unit != "" {
		s.unit.Store(&unit)
	}
	return s
}

// Names lists the sessions in order.
func (b *Broker) Names() []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Sorted(maps.Keys(b.sessions))
}

// Remove ends a session and forgets its screen. Its logs stay.
func (b *Broker) Remove(name string) {
	b.mu.Lock()
	s := b.sessions[name]
	delete(b.sessions, name)
	b.mu.Unlock()
	if s != nil {
		s.End()
		s.shut(name + " was removed")
	}
	b.forgetScreen(name)
}

// Seal compresses finished files in the background, unless compression is off.
func (b *Broker) Seal(paths ...string) { b.archiver.Seal(paths...) }

// Handover lets go of every run and leaves it in the fd store for the next daemon. Viewers reconnect.
func (b *Broker) Handover() {
	b.stop(func(s *Session) { s.shut("") })
}

// Close ends every run and dismisses the viewers.
func (b *Broker) Close() {
	b.stop(func(s *Session) {
		s.End()
		s.shut("the daemon stopped")
	})
}

func (b *Broker) stop(each func(*Session)) {
	b.mu.Lock()
	b.closed = true
	sessions := slices.Collect(maps.Values(b.sessions))
	b.mu.Unlock()
	for _, s := range sessions {
		each(s)
	}
	b.poller.close()
	b.archiver.Close()
	b.journal.close()
}
