package agent

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"harness/internal/proc"
)

// search is one look for a run's sessions.
type search struct {
	place
	t        *Tracker
	store    string
	pid      int
	session  string         // the one that the run is known to have, if any
	resumed  bool           // it was known before the run began
	streamed bool           // the stream names the run's only session
	since    time.Time      // whatever has not changed since has been judged already
	watches  map[watch]bool // false: needed only during the search
}

// firstWrite is how long a new session may take to make its file, after the stream has named it.
const firstWrite = time.Second

// tooEarly puts off a look in every project, whose number grows with each episode of a suite.
func (s *search) tooEarly() bool {
	left := firstWrite - time.Since(s.t.rules.since)
	if !s.streamed || s.t.finishing || left <= 0 || left > firstWrite {
		return false
	}
	s.t.lookAgain(left)
	return true
}

// watch asks to be woken by the files in dir whose names begin with prefix. Call it before looking at them.
func (s *search) watch(dir, prefix string) watch {
	if s.t.finishing {
		return watch{} // this look is the last
	}
	set := s.t.observer.watcher.add(s.t, dir, prefix)
	s.watches[set] = true
	return set
}

// changedIn watches dir and lists its files that have not been judged, oldest first.
func (s *search) changedIn(dir, suffix string) []string {
	s.watch(dir, "")
	entries, _ := os.ReadDir(dir)
	changed := map[string]time.Time{}
	for _, entry := range entries {
		if name := entry.Name(); strings.HasSuffix(name, suffix) && !s.t.judged[name] {
			if info, err := entry.Info(); err == nil && !info.ModTime().Before(s.since) {
				changed[filepath.Join(dir, name)] = info.ModTime()
			}
		}
	}
	return slices.SortedFunc(maps.Keys(changed), func(a, b string) int { return changed[a].Compare(changed[b]) })
}

// declare notes what the agent's status file says.
func (s *search) declare(activity Activity, question string) {
	s.t.saved.Fold.Declared, s.t.saved.Fold.Asked = activity, s.t.saved.Fold.line(question)
}

func (s *search) follows(session string) bool {
	return slices.ContainsFunc(s.t.saved.Sources, func(src *source) bool { return src.Session == session && !src.Stream && !src.Ambiguous })
}

func (s *search) known(src *source) *source {
	for _, known := range s.t.saved.Sources {
		if known.Path == src.Path && known.Session == src.Session {
			return known
		}
	}
	return nil
}

// own follows a session that is tied to the run by its id or by its process.
func (s *search) own(src *source) {
	if s.adopt(src) && src.Subagent == "" {
		at, _ := s.t.firstSeen(src)
		s.t.saved.Fold.reader(src, at).session(src.Session, "")
	}
}

// adopt follows a session if it is new. That alone does not make it the one to resume: its first turn does.
func (s *search) adopt(src *source) bool {
	if !validSession(src.Session) || s.known(src) != nil {
		return false
	}
	t := s.t
	src.UsageOnly = s.streamed
	t.add(src)
	t.observer.claim(t, src.Session)
	if src.Subagent == "" {
		t.saved.Fold.Facts.Attributed = true
		t.saved.Fold.Facts.TurnMarkers = s.streamed || t.driver.turnMarkers
	}
	return true
}

// offer judges a session that changed in the run's directory. It is the run's if its id says so,
// or if no other process could have written it.
func (s *search) offer(src *source) {
	t, id := s.t, src.Session
	if !validSession(id) {
		return
	}
	known := s.known(src)
	switch {
	case known != nil && !known.Ambiguous:
	case id == s.session || id == t.target.Session:
		s.own(src)
	case s.streamed:
	case slices.Contains(t.saved.Others, id):
	case t.observer.claimedByOther(t, id):
		t.saved.Others = keepLast(append(t.saved.Others, id), maxListed)
		if t.driver.database == nil {
			t.judge(filepath.Base(src.Path))
		}
		t.saved.Sources = slices.DeleteFunc(t.saved.Sources, func(other *source) bool { return other == known })
		t.saved.Fold.Facts.Excluded = slices.DeleteFunc(t.saved.Fold.Facts.Excluded, func(e Excluded) bool { return e.Session == id })
	case known != nil:
	default:
		t.position(src)
		at, used := t.firstSeen(src)
		if !used {
			return // agents touch old sessions too, as to give them a title
		}
		if rivals := s.rivals(); len(rivals) > 0 {
			s.exclude(src, at.UTC(), append(rivals, t.target.Harness.Name))
		} else {
			s.adopt(src)
		}
	}
}

// rivals names whoever else runs the same agent in the same directory, under harness or not.
func (s *search) rivals() []string {
	names, pids := s.t.observer.neighbours(s.t)
	var accounted []int
	for _, pid := range append(pids, s.pid) {
		accounted = slices.AppendSeq(accounted, proc.Tree(pid))
	}
	for _, pid := range agentsIn(s.workdir, s.t.rules.kind.Executable(), s.t.driver.packageName) {
		if !slices.Contains(accounted, pid) {
			names = append(names, fmt.Sprintf("process %d", pid))
		}
	}
	return names
}

func (s *search) exclude(src *source, at time.Time, claimants []string) {
	t := s.t
	slices.Sort(claimants)
	src.Ambiguous = true
	t.add(src)
	facts := &t.saved.Fold.Facts
	facts.Excluded = keepLast(append(facts.Excluded, Excluded{Session: src.Session, StartedAt: at, Claimants: claimants}), maxListed)
	t.saved.Fold.events = append(t.saved.Fold.events, Event{
		Time: at, Kind: KindSession, Action: ActionSession, Session: src.Session, Ambiguous: true, Claimants: claimants,
		Summary: fmt.Sprintf("%s could belong to %s", shortID(src.Session), strings.Join(claimants, " or ")),
	})
	t.doubt()
}
