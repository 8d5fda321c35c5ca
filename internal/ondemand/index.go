package ondemand

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"harness/internal/api"
	"harness/internal/paths"
	"harness/ledger"
)

// DefaultKeep is the Keep of a daemon.
const DefaultKeep = 1000

// shelf is the runs that share the bound, so that a suite does not push out the answers of the API.
type shelf struct {
	harness string
	trigger ledger.Trigger
}

// entry is an on-demand run that has its files.
type entry struct {
	id     string // of its request
	ref    api.RunRef
	seq    int64
	parent api.RunRef
	origin *Origin
}

// index is rebuilt from the ledger on first use. It is guarded by Service.mu.
type index struct {
	byID    map[string]*entry
	byRef   map[api.RunRef]*entry
	next    map[api.RunRef]api.RunRef // the run that continued it
	shelves map[shelf][]*entry        // oldest first
}

func (x *index) add(run ledger.Run, origin *Origin) shelf {
	e, on := &entry{id: run.EventID, ref: api.RefOf(run), seq: run.Seq, origin: origin}, shelf{run.Harness, run.Trigger}
	x.byID[e.id], x.byRef[e.ref], x.shelves[on] = e, e, append(x.shelves[on], e)
	if parent, err := api.ParseRunRef(run.Parent); err == nil {
		e.parent, x.next[parent] = parent, e.ref
	}
	return on
}

func (x *index) drop(on shelf, e *entry) {
	x.shelves[on] = slices.DeleteFunc(x.shelves[on], func(other *entry) bool { return other == e })
	delete(x.byID, e.id)
	delete(x.byRef, e.ref)
	delete(x.next, e.parent)
}

// load builds the index, unless that has been done.
func (s *Service) load() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.index != nil {
		return nil
	}
	var kept []ledger.Run
	counts := map[shelf]int{}
	query := ledger.Query{Triggers: slices.DeleteFunc(ledger.Triggers(), func(t ledger.Trigger) bool { return !t.OnDemand() })}
	if err := s.Ledger.Scan(query, func(run ledger.Run) bool {
		on := shelf{run.Harness, run.Trigger}
		if counts[on]++; counts[on] <= s.Keep || run.Open() {
			kept = append(kept, run)
		}
		return true
	}); err != nil {
		return err
	}
	s.index = &index{map[string]*entry{}, map[api.RunRef]*entry{}, map[api.RunRef]api.RunRef{}, map[shelf][]*entry{}}
	for _, run := range slices.Backward(kept) {
		var asked stored
		if run.Source != "" {
			asked, _ = s.asked(api.RefOf(run)) // without its origin, no caller can see it
		}
		s.index.add(run, asked.Origin)
	}
	return nil
}

// trim discards the ended runs that a shelf has too many of.
func (s *Service) trim(on shelf) {
	s.mu.Lock()
	surplus := slices.Clone(s.index.shelves[on][:max(0, len(s.index.shelves[on])-s.Keep)])
	s.mu.Unlock()
	for _, e := range surplus {
		if run, err := s.Ledger.Get(e.ref.Name, e.ref.ID); err == nil && run.Open() {
			continue
		}
		s.mu.Lock()
		s.index.drop(on, e)
		s.mu.Unlock()
		if err := s.discard(e.ref); err != nil {
			s.Log.Warn("cannot prune a run's files", "run", e.ref.String(), "error", err)
		}
	}
}

// Sweep discards the files of on-demand runs that are past the bound, or that the ledger has forgotten.
func (s *Service) Sweep() error {
	root := s.Layout.RunDir("")
	return filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
		number, isRequest := strings.CutSuffix(filepath.Base(path), string(paths.RunRequest))
		if errors.Is(err, fs.ErrNotExist) || err == nil && !isRequest {
			return nil
		}
		id, notOurs := strconv.ParseInt(number, 10, 64)
		if err != nil || notOurs != nil {
			return err
		}
		if err := s.load(); err != nil {
			return err
		}
		ref := api.RunRef{Name: strings.TrimPrefix(filepath.Dir(path), root+"/"), ID: id}
		s.mu.Lock()
		indexed := s.index.byRef[ref] != nil
		s.mu.Unlock()
		if _, err := s.Ledger.Get(ref.Name, ref.ID); indexed && !errors.Is(err, ledger.ErrNotFound) {
			return nil
		}
		return s.discard(ref)
	})
}
