package reconcile

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"time"

	"harness/internal/api"
	"harness/internal/config"
	"harness/internal/durable"
)

// stateVersion is the format of state.json. docs/architecture.md describes it.
const stateVersion = 1

const saveRetry = 5 * time.Second

// state is state.json: all that must outlive a reboot, but for the ledger and the spool.
type state struct {
	Format    int               `json:"format"`
	Profile   string            `json:"profile,omitempty"`
	Harnesses map[string]saved  `json:"harnesses"`
	Projects  []*config.Project `json:"projects,omitempty"`
	Parks     map[string]*park  `json:"parks,omitempty"`
}

// saved is one harness in state.json. Having one makes it known: `enabled` no longer seeds its intent.
type saved struct {
	Enabled      bool      `json:"enabled"`
	IntentAt     time.Time `json:"intent_at,omitzero"`
	IntentSource string    `json:"intent_source,omitempty"`
	IntentPeer   string    `json:"intent_peer,omitempty"`

	Disarmed    bool `json:"disarmed,omitempty"`
	Mark        mark `json:"mark,omitzero"`
	CatchUpOwed bool `json:"catch_up_owed,omitempty"`

	LeaseUntil    time.Time `json:"lease_until,omitzero"`
	OverrideUntil time.Time `json:"override_until,omitzero"`
	OverBudget    []int64   `json:"over_budget,omitempty"` // the spooled firings that may pass a spent cap
	ModelHold     bool      `json:"model_hold,omitempty"`
	Unpriced      string    `json:"unpriced,omitempty"` // a model that served it, and had no price
	Carried       carried   `json:"carried,omitzero"`
	Session       string    `json:"session,omitempty"`
	Fresh         bool      `json:"fresh,omitempty"` // its next start forgets Session
	DataDirs      []string  `json:"data_dirs,omitempty"`
}

func readState(path string) (state, error) {
	var stored state
	data, err := os.ReadFile(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return stored, nil
	case err != nil:
		return stored, err
	}
	if err := json.Unmarshal(data, &stored); err != nil {
		return state{}, err
	}
	if stored.Format == 0 {
		return state{}, errors.New("another program wrote it")
	} else if stored.Format != stateVersion {
		return state{}, fmt.Errorf("it has format %d, and this version of harness reads %d", stored.Format, stateVersion)
	}
	return stored, nil
}

// loadState reads state.json. One that cannot be read is set aside, so that it is never overwritten.
func (f *Fleet) loadState(cfg *config.Config) (state, error) {
	path := f.Layout.StateFile()
	stored, cause := readState(path)
	if cause == nil {
		return stored, nil
	}
	aside := path + ".unreadable-" + f.Clock.Now().UTC().Format("20060102T150405.000")
	if err := os.Rename(path, aside); err != nil {
		return state{}, fmt.Errorf("%s cannot be read (%w), nor set aside: %w", path, cause, err)
	}
	f.Log.Error("the state file cannot be read; it is set aside, and intent comes from the ledger and the config", "error", cause, "kept", aside)
	f.troubles["state"] = api.Check{
		Status: api.CheckWarn, Name: "state_file", Detail: fmt.Sprintf("%s could not be read (%v) and is kept as %s", filepath.Base(path), cause, aside),
		Hint: "check which harnesses run, and `harness up` your projects; or stop the daemon, mend the file and move it back",
	}
	return state{Harnesses: f.salvageIntent(cfg.Harnesses)}, nil
}

// markUnsaved has the state written soon. Whoever must know that it has been calls save.
func (f *Fleet) markUnsaved() {
	if !f.unsaved {
		f.unsaved = true
		go func() { _ = f.save() }() // it reports its own failure
	}
}

// save returns once every change so far is on disk. Callers share one write. The lock must not be held.
func (f *Fleet) save() error {
	f.saving.Lock()
	defer f.saving.Unlock()
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.unsaved || f.savedLast {
		return nil
	}
	f.unsaved = false
	data, err := json.Marshal(f.state())
	if err == nil {
		f.unlocked(func() {
			_ = f.sync() // a mark must not outlast the record of its window; the ledger reports its own trouble
			err = durable.WriteFile(f.Layout.StateFile(), append(data, '\n'))
		})
	}
	_, failing := f.troubles["save"]
	delete(f.troubles, "save")
	if err != nil {
		err = fmt.Errorf("cannot save intent: %w", err)
		if !failing {
			f.Log.Error("cannot save the state file; trying again until it works", "error", err)
		}
		f.unsaved = true
		f.troubles["save"] = api.Check{Status: api.CheckError, Name: "state_file", Detail: err.Error(), Hint: "make room in " + f.Layout.State}
		if f.resave != nil {
			f.resave.Stop()
		}
		f.resave = time.AfterFunc(saveRetry, func() { _ = f.save() })
	}
	return err
}

func (f *Fleet) state() state {
	s := state{Format: stateVersion, Profile: f.profile, Projects: f.projects, Parks: f.parks, Harnesses: make(map[string]saved, len(f.order))}
	maps.Copy(s.Harnesses, f.unclaimed)
	for _, m := range f.order {
		if m.durable() && !m.removing {
			s.Harnesses[m.name] = m.saved
		}
	}
	return s
}

// sync returns once every decision so far is on disk.
func (f *Fleet) sync() error {
	spooled := make(chan error, 1)
	go func() { spooled <- f.Spool.Sync() }()
	return errors.Join(f.Ledger.Sync(), <-spooled)
}
