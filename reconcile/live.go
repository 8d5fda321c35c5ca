package reconcile

import (
	"encoding/json"
	"errors"
	"hash/maphash"
	"io/fs"
	"os"
	"path/filepath"

	"harness/internal/config"
)

// liveFile is what the next daemon needs to carry on with one member. It is in the runtime directory
// and never synced: it has to survive the daemon, not the machine.
type liveFile struct {
	Name string `json:"name"`
	live
	// Neither the config nor state.json knows a scratchpad or an on-demand run.
	Def   *config.Harness `json:"def,omitempty"`
	Saved *saved          `json:"saved,omitempty"`
}

var liveSeed = maphash.MakeSeed()

func (f *Fleet) liveDir() string { return filepath.Join(f.Layout.Runtime, "live") }

func (f *Fleet) livePath(m *member) string { return filepath.Join(f.liveDir(), m.Main.id+".json") }

// checkpoint is where the tracker of a member's agent keeps its place.
func (f *Fleet) checkpoint(m *member) string { return filepath.Join(f.liveDir(), m.Main.id+".agent") }

// persist writes a member's live file if it has changed.
func (f *Fleet) persist(m *member) {
	file := liveFile{Name: m.name, live: m.live}
	if !m.durable() {
		file.Def, file.Saved = m.def, &m.saved
	}
	data, err := json.Marshal(file)
	if sum := maphash.Bytes(liveSeed, data); err == nil && sum != m.written {
		path := f.livePath(m)
		if err = os.WriteFile(path+".new", data, 0o600); err == nil {
			m.written, err = sum, os.Rename(path+".new", path)
		}
	}
	if err != nil {
		f.Log.Error("cannot note a harness's state; it would not survive a daemon restart", "harness", m.name, "error", err)
	}
}

func (f *Fleet) unpersist(m *member) {
	if err := os.Remove(f.livePath(m)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		f.Log.Warn("cannot remove a harness's live file", "harness", m.name, "error", err)
	}
}

// readLive reads what the last daemon left. sameBoot says that one ran since the runtime directory was made.
func (f *Fleet) readLive() (files []liveFile, sameBoot bool, err error) {
	entries, err := os.ReadDir(f.liveDir())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, false, os.MkdirAll(f.liveDir(), 0o700)
	}
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) != ".json" {
			continue
		}
		var file liveFile
		data, err := os.ReadFile(filepath.Join(f.liveDir(), entry.Name()))
		if err = errors.Join(err, json.Unmarshal(data, &file)); err != nil {
			f.Log.Warn("cannot read a harness's live file", "file", entry.Name(), "error", err)
			continue
		}
		files = append(files, file)
	}
	return files, true, err
}
