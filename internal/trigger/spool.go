package trigger

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"harness/internal/durable"
)

// segmentBytes is the size past which the spool moves on to a new file.
const segmentBytes = 8 << 20

// Spool stores accepted events until each of their firings is done, and remembers delivery ids for
// 24 hours. Events stay on disk: a pending firing costs 32 bytes of memory. It is goroutine-safe.
type Spool struct {
	dir     string
	untidy  chan struct{}
	stopped chan struct{}

	mu       sync.Mutex // never held across a sync
	synced   sync.Cond
	segments map[int64]*segment
	active   *segment
	seen     seenTable
	writes   int64 // counts changes
	durable  int64 // how many of them are on disk
	syncing  bool
	closed   bool
	damage   error
	tidyErr  error
}

// Pending is a firing that has been neither skipped nor run to its end.
type Pending struct {
	Seq     int64
	Harness string
}

// OpenSpool reads dir, creating it if need be. Damaged records are left out: see Trouble.
func OpenSpool(dir string) (*Spool, error) {
	s := &Spool{
		dir: dir, untidy: make(chan struct{}, 1), stopped: make(chan struct{}),
		segments: map[int64]*segment{}, seen: seenTable{}, writes: 1,
	}
	s.synced.L = &s.mu
	if err := s.load(); err != nil {
		return nil, errors.Join(fmt.Errorf("open the event spool: %w", err), s.closeFiles())
	}
	s.wantTidy()
	go s.keepTidy()
	return s, nil
}

func (s *Spool) load() error {
	if err := os.Mkdir(s.dir, 0o700); !errors.Is(err, os.ErrExist) {
		if err := errors.Join(os.MkdirAll(s.dir, 0o700), durable.SyncDir(filepath.Dir(s.dir))); err != nil {
			return err
		}
	}
	through, err := s.seen.load(filepath.Join(s.dir, seenFile))
	if errors.Is(err, errDamaged) {
		s.damage = err
	} else if err != nil {
		return err
	}
	entries, err := os.ReadDir(s.dir)
	if err != nil {
		return err
	}
	last := through / segmentSpan
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), "."+seenFile) {
			_ = os.Remove(filepath.Join(s.dir, entry.Name())) // half a snapshot; harmless if it stays
		}
		stem, isSegment := strings.CutSuffix(entry.Name(), segmentSuffix)
		number, err := strconv.ParseInt(stem, 10, 64)
		if !isSegment || err != nil {
			continue
		}
		g, damaged, err := loadSegment(s.dir, number, func(header recordHeader) {
			if header.Seq > through {
				s.remember(header)
			}
		})
		if err != nil {
			return err
		}
		if damaged > 0 {
			s.damage = errors.Join(s.damage, fmt.Errorf("%s: skipped %d damaged records", g.file.Name(), damaged))
		}
		s.segments[number], last = g, max(last, number)
	}
	return s.startSegment(last)
}

// startSegment never continues an old file, whose lost tail may have held numbers that the ledger
// knows. Going by the clock keeps numbers fresh even if the directory was deleted.
func (s *Spool) startSegment(last int64) error {
	g, err := createSegment(s.dir, max(last+1, time.Now().Unix()))
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.segments[g.number], s.active = g, g
	return nil
}

func (s *Spool) remember(header recordHeader) {
	if len(header.Delivery) == keySize {
		s.seen.add(header.Source, deliveryKey(header.Delivery), uint32(header.At))
	}
}

// Seen reports whether an event with this DeliveryID was put in the last 24 hours. It may not be
// durable yet: Sync before telling the sender.
func (s *Spool) Seen(source, deliveryID string) bool {
	if deliveryID == "" {
		return false
	}
	key := keyOf(deliveryID)
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.seen.has(source, key)
}

// Put stores e, pending for each harness, with one write and no sync. Sequence numbers rise, with
// gaps, and are never used again.
func (s *Spool) Put(e *Event, harnesses []string) (int64, error) {
	event, err := e.Encode()
	if err != nil {
		return 0, err
	}
	header := recordHeader{Harnesses: harnesses}
	if id := e.DeliveryID(); id != "" {
		key := keyOf(id)
		header.Source, header.Delivery, header.At = e.Source, key[:], e.ReceivedAt.Unix()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return 0, fmt.Errorf("store event: %w", os.ErrClosed)
	}
	g := s.active
	if g.size >= segmentBytes {
		s.wantTidy()
	}
	if g.lines == segmentSpan-1 {
		return 0, errors.Join(errors.New("store event: the spool cannot start a new file"), s.tidyErr)
	}
	header.Seq = g.number*segmentSpan + int64(g.lines) + 1
	if err := g.append(header, event); err != nil {
		return 0, fmt.Errorf("store event: %w", err)
	}
	s.remember(header)
	s.writes++
	return header.Seq, nil
}

// Done ends a firing, with one write and no sync. One that is not pending is ignored.
func (s *Spool) Done(seq int64, harness string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	g := s.segments[seq/segmentSpan]
	if g == nil {
		return nil
	}
	firings := g.firingsOf(seq)
	i := slices.IndexFunc(firings, func(f firing) bool { return !f.done && f.harness.Value() == harness })
	if i < 0 {
		return nil
	}
	err := g.finish(&firings[i])
	s.writes++
	if g.pending == 0 && g != s.active {
		s.wantTidy()
	}
	return err
}

// Sync returns once everything written before the call is on disk. Callers share one sync.
func (s *Spool) Sync() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for want := s.writes; s.durable < want; {
		if s.syncing {
			s.synced.Wait()
		} else if err := s.syncDirty(); err != nil {
			return fmt.Errorf("sync the event spool: %w", err)
		}
	}
	return nil
}

// syncDirty lets go of s.mu while it waits for the disk.
func (s *Spool) syncDirty() (err error) {
	var dirty []*segment
	for _, g := range s.segments {
		if g.dirty {
			dirty, g.dirty = append(dirty, g), false
		}
	}
	writes := s.writes
	s.syncing = true
	s.mu.Unlock()
	for _, g := range dirty {
		err = errors.Join(err, unix.Fdatasync(int(g.file.Fd())))
	}
	s.mu.Lock()
	s.syncing = false
	s.synced.Broadcast()
	if err == nil {
		s.durable = writes
		return nil
	}
	for _, g := range dirty {
		g.dirty = true
	}
	return err
}

// Pending lists the open firings, oldest first.
func (s *Spool) Pending() []Pending {
	s.mu.Lock()
	defer s.mu.Unlock()
	var pending []Pending
	for _, number := range slices.Sorted(maps.Keys(s.segments)) {
		for _, f := range s.segments[number].firings {
			if !f.done {
				pending = append(pending, Pending{number*segmentSpan + int64(f.line), f.harness.Value()})
			}
		}
	}
	return pending
}

// Event reads back an event that has a pending firing.
func (s *Spool) Event(seq int64) (*Event, error) {
	file, f := s.locate(seq)
	if file == nil {
		return nil, fmt.Errorf("event %d is no longer in the spool", seq)
	}
	line := make([]byte, f.length)
	if _, err := file.ReadAt(line, f.start); err != nil {
		return nil, fmt.Errorf("read event %d: %w", seq, err)
	}
	_, _, encoded, ok := parseRecord(line)
	e := &Event{encoded: encoded}
	if !ok || json.Unmarshal(encoded, e) != nil {
		return nil, fmt.Errorf("event %d in %s is %w", seq, file.Name(), errDamaged)
	}
	return e, nil
}

func (s *Spool) locate(seq int64) (*os.File, firing) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if g := s.segments[seq/segmentSpan]; g != nil {
		if firings := g.firingsOf(seq); len(firings) > 0 {
			return g.file, firings[0]
		}
	}
	return nil, firing{}
}

// Trouble says what could not be read at the start, and why old files are not being deleted.
func (s *Spool) Trouble() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return errors.Join(s.damage, s.tidyErr)
}

// Close syncs and releases the files.
func (s *Spool) Close() error {
	s.mu.Lock()
	if !s.closed {
		s.closed = true
		close(s.untidy)
	}
	s.mu.Unlock()
	<-s.stopped
	return errors.Join(s.Sync(), s.closeFiles())
}

func (s *Spool) closeFiles() (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, g := range s.segments {
		err = errors.Join(err, g.file.Close())
	}
	clear(s.segments)
	return err
}
