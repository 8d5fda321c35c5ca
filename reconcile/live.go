package reconcile

import (
	"bytes"
	"encoding/json"
	"errors"
	"hash/maphash"
	"io/fs"
	"os"
	"path/filepath"

	"harness/internal/config"
	"harness/internal/paths"
)

// liveFile is what the next daemon needs to carry on with one member. It is in the runtime directory
// and never synced: it has to survive the daemon, not the machine.
type liveFile struct {
	Name string `json:"name"`
	live
	Saved saved           `json:"saved"`         // never behind state.json, which waits for the disk
	Def   *config.Harness `json:"def,omitempty"` // of a scratchpad or an on-demand run
}

var liveSeed = maphash.MakeSeed()

func (f *Fleet) liveDir() string { return filepath.Join(f.Layout.Runtime, "live") }

func (f *Fleet) livePath(name string) string {
	return filepath.Join(f.liveDir(), paths.ID(name)+".json")
}

// checkpoint is where the tracker of a member's agent keeps its place.
func (f *Fleet) checkpoint(m *member) string { return filepath.Join(f.liveDir(), m.Main.id+".agent") }

// liveStamp tells whether a live file is up to date. Definitions are most of it, and are replaced rather than changed.
type liveStamp struct {
	def, runDef *config.Harness
	rest        uint64
}

func (file liveFile) stamp() liveStamp {
	stamp := liveStamp{def: file.Def}
	if file.Def = nil; file.Run != nil {
		file.Run = new(*file.Run)
		stamp.runDef, file.Run.Def = file.Run.Def, nil
	}
	var sum maphash.Hash
	sum.SetSeed(liveSeed)
	_ = json.NewEncoder(&sum).Encode(&file) // writing the file would fail in the same way
	stamp.rest = sum.Sum64()
	return stamp
}

// persist writes a member's live file if it has changed.
func (f *Fleet) persist(m *member) {
	file := liveFile{Name: m.name, live: m.live, Saved: m.saved}
	if !m.durable() {
		file.Def = m.def
	}
	stamp := file.stamp()
	if stamp == m.written {
		return
	}
	path := f.livePath(m.name)
	data, err := json.Marshal(&file)
	if err == nil {
		err = os.WriteFile(path+".new", data, 0o600)
	}
	if err == nil {
		err = os.Rename(path+".new", path)
	}
	if err != nil {
		f.Log.Error("cannot note a harness's state; it would not survive a daemon restart", "harness", m.name, "error", err)
		return
	}
	m.written = stamp
}

func (f *Fleet) unpersist(name string) {
	if err := os.Remove(f.livePath(name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		f.Log.Warn("cannot remove a harness's live file", "harness", name, "error", err)
	}
}

// readLive reads what the last daemon left. sameBoot says that one ran since the runtime directory was made.
func (f *Fleet) readLive() (files []liveFile, sameBoot bool, err error) {
	// With no XDG_RUNTIME_DIR the directory is on disk, and outlasts the boot that it describes.
	marker := filepath.Join(f.liveDir(), "boot")
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	if last, err := os.ReadFile(marker); err != nil || !bytes.Equal(last, boot) {
		return nil, false, errors.Join(freshDir(f.liveDir()), os.WriteFile(marker, boot, 0o600))
	}
	entries, err := os.ReadDir(f.liveDir())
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
