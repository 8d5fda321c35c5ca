package trigger

import (
	"encoding/json"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"harness/internal/durable"
)

const tidyRetry = 2 * time.Second

func (s *Spool) wantTidy() {
	if s.closed {
		return
	}
	select {
	case s.untidy <- struct{}{}:
	default:
	}
}

func (s *Spool) keepTidy() {
	defer close(s.stopped)
	var retry <-chan time.Time
	for {
		select {
		case _, open := <-s.untidy:
			if !open {
				return
			}
		case <-retry:
		}
		err := s.tidy()
		if retry = nil; err != nil { // as on a full disk, which gives no cue when it has room again
			retry = time.After(tidyRetry)
		}
		s.mu.Lock()
		s.tidyErr = err
		s.mu.Unlock()
	}
}

// tidy leaves a full segment, and deletes the finished ones once their delivery ids are saved.
func (s *Spool) tidy() error {
	s.mu.Lock()
	full, number := s.active.size >= segmentBytes, s.active.number
	s.mu.Unlock()
	if full {
		if err := s.startSegment(number); err != nil {
			return err
		}
	}

	s.mu.Lock()
	finished := slices.DeleteFunc(slices.Collect(maps.Values(s.segments)), func(g *segment) bool { return g == s.active || g.pending > 0 })
	snapshot := s.seen.snapshot(s.active.number*segmentSpan + int64(s.active.lines))
	s.mu.Unlock()
	if slices.ContainsFunc(finished, func(g *segment) bool { return g.hasIDs }) {
		if err := s.save(snapshot); err != nil {
			return err
		}
	}

	s.mu.Lock()
	for s.syncing {
		s.synced.Wait() // a sync may be using one of these files
	}
	for _, g := range finished {
		delete(s.segments, g.number)
	}
	s.mu.Unlock()
	var err error
	for _, g := range finished {
		err = errors.Join(err, g.file.Close(), os.Remove(g.file.Name()))
	}
	return err
}

func (s *Spool) save(snapshot seenSnapshot) error {
	// An id must never be on disk without its event, or a retry would be dropped as a duplicate.
	if err := s.Sync(); err != nil {
		return err
	}
	data, err := json.Marshal(snapshot)
	if err != nil {
		return err
	}
	return durable.WriteFile(filepath.Join(s.dir, seenFile), data)
}
