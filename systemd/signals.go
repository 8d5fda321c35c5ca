package systemd

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"io"
	"net"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/godbus/dbus/v5"
)

// sieve drops the signals that we have no use for before they are decoded. The private socket has
// no match rules, and decoding every change of every unit would cost more than all our calls.
type sieve struct {
	net.Conn
	in      *bufio.Reader
	buffer  []byte
	dropped []byte // the message before, if it was dropped
	pending []byte
}

func newSieve(conn net.Conn) *sieve { return &sieve{Conn: conn, in: bufio.NewReaderSize(conn, 32<<10)} }

func (s *sieve) Read(p []byte) (int, error) {
	for len(s.pending) == 0 {
		if err := s.next(); err != nil {
			return 0, err
		}
	}
	n := copy(p, s.pending)
	s.pending = s.pending[n:]
	return n, nil
}

func (s *sieve) next() error {
	first, err := s.in.Peek(1)
	if err != nil {
		return err
	}
	if first[0] != 'l' && first[0] != 'B' { // not a byte-order mark, so a line of the handshake
		s.pending, err = s.in.ReadBytes('\n')
		return err
	}
	const fixedHeader = 16
	header, err := s.in.Peek(fixedHeader)
	if err != nil {
		return err
	}
	body, fields := binary.NativeEndian.Uint32(header[4:]), binary.NativeEndian.Uint32(header[12:])
	size := fixedHeader + int((fields+7)&^7) + int(body)
	s.buffer = slices.Grow(s.buffer[:0], size)[:size]
	if _, err := io.ReadFull(s.in, s.buffer); err != nil {
		return err
	}
	has := func(text string) bool { return bytes.Contains(s.buffer, []byte(text)) }
	switch {
	case dbus.Type(s.buffer[1]) != dbus.TypeSignal, has("JobRemoved\x00"),
		has("ActiveState\x00") && (has("\x00inactive\x00") || has("\x00failed\x00") || has("\x00stop-sigterm\x00")):
		s.pending = s.buffer
	case has("\x00" + SubStopPost + "\x00"):
		s.pending = append(s.dropped, s.buffer...) // the manager sends a service's own properties just before its state
	default:
		s.buffer, s.dropped = s.dropped, s.buffer
		return nil
	}
	s.dropped = s.dropped[:0]
	return nil
}

// signals runs on the bus's reader, so it never blocks.
type signals struct {
	c    *Conn
	exit Exit // what the last signal told of a main process, if it had exited
}

func (s *signals) DeliverSignal(_, member string, signal *dbus.Signal) {
	switch member {
	case "JobRemoved":
		var id uint32
		var job dbus.ObjectPath
		var unit, result string
		if dbus.Store(signal.Body, &id, &job, &unit, &result) == nil {
			s.c.jobEnded(unit, job, result)
		}
	case "PropertiesChanged":
		if len(signal.Body) < 2 {
			return
		}
		changed, _ := signal.Body[1].(map[string]dbus.Variant)
		s.unitChanged(unitAt(signal.Path), changed)
	}
}

func (s *signals) unitChanged(unit string, changed map[string]dbus.Variant) {
	const exited = 1 // CLD_EXITED
	exit := s.exit
	s.exit = Exit{}
	var job struct {
		ID   uint32
		Path dbus.ObjectPath
	}
	v, ok := changed["Job"]
	asked := ok && v.Store(&job) == nil && job.ID != 0
	state, _ := changed["ActiveState"].Value().(string)
	sub, _ := changed["SubState"].Value().(string)
	switch how, _ := changed["ExecMainCode"].Value().(int32); {
	case how == exited:
		pid, _ := changed["ExecMainPID"].Value().(uint32)
		if code, ok := changed["ExecMainStatus"].Value().(int32); ok {
			s.exit = Exit{Unit: unit, PID: int(pid), Code: int(code)}
		}
	case sub == SubStopPost:
		if ok && !asked && exit.Unit == unit {
			s.c.exits.Send(exit)
		}
	// For a unit that is down, the end of its job brings another signal.
	case State(state).Down() && !asked, State(state) == Deactivating && asked:
		s.c.cues.Send(unit)
	}
}

// unitAt decodes a unit's object path, which is percent-encoded with "_" for "%".
func unitAt(path dbus.ObjectPath) string {
	unit, _ := url.PathUnescape(strings.ReplaceAll(strings.TrimPrefix(string(path), unitPaths), "_", "%"))
	return unit
}

// jobWaiter collects the ends of a unit's jobs, since one can end before its caller has read its path.
type jobWaiter struct {
	unit    string
	results map[dbus.ObjectPath]string // guarded by Conn.mu
	news    chan struct{}
}

func (c *Conn) jobEnded(unit string, job dbus.ObjectPath, result string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for w := range c.waiters {
		if w.unit == unit {
			w.results[job] = result
			select {
			case w.news <- struct{}{}:
			default:
			}
		}
	}
}

// job calls a method that queues a job for unit, and returns the job's result.
func (c *Conn) job(ctx context.Context, unit, name string, args ...any) (string, error) {
	w := &jobWaiter{unit, map[dbus.ObjectPath]string{}, make(chan struct{}, 1)}
	c.mu.Lock()
	c.waiters[w] = struct{}{}
	c.mu.Unlock()
	defer func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.waiters, w)
	}()
	for {
		bus, err := c.connected(ctx)
		if err != nil {
			return "", err
		}
		var job dbus.ObjectPath
		err = sendOn(ctx, bus, method(name, append([]any{unit, "replace"}, args...)...).into(&job))
		if err != nil && bus.Connected() {
			return "", err
		}
		for bus.Connected() {
			c.mu.Lock()
			result, ended := w.results[job]
			c.mu.Unlock()
			if ended {
				return result, nil
			}
			select {
			case <-w.news:
			case <-bus.Context().Done(): // the news may be lost: ask again, which joins the job if it is still there
			case <-ctx.Done():
				return "", ctx.Err()
			}
		}
	}
}

// Cues carries a manager's cues to its watcher, in order, merging repeats. The zero value is ready.
type Cues[Cue comparable] struct {
	mu      sync.Mutex
	watcher func(Cue)
	queue   []Cue
	running bool
}

// Watch sets the watcher.
func (q *Cues[Cue]) Watch(watcher func(Cue)) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.watcher = watcher
}

// Send never blocks.
func (q *Cues[Cue]) Send(cue Cue) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.watcher == nil || slices.Contains(q.queue, cue) {
		return
	}
	q.queue = append(q.queue, cue)
	if !q.running {
		q.running = true
		go q.deliver()
	}
}

func (q *Cues[Cue]) deliver() {
	q.mu.Lock()
	defer q.mu.Unlock()
	for len(q.queue) > 0 && q.watcher != nil {
		cue, watcher := q.queue[0], q.watcher
		q.queue = q.queue[1:]
		q.mu.Unlock()
		watcher(cue)
		q.mu.Lock()
	}
	q.queue, q.running = nil, false
}
