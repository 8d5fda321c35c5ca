package config

import (
	"encoding/json"
	"fmt"

	"harness/internal/paths"
)

const snapshotVersion = 1

type snapshot struct {
	Version int               `json:"version"`
	Path    string            `json:"path"`
	Texts   map[string]string `json:"texts"`
}

// Snapshot saves the texts that c was loaded from: the file, its drop-ins and its packages' manifests. It
// holds nothing from an env file.
func (c *Config) Snapshot() ([]byte, error) {
	return json.Marshal(snapshot{snapshotVersion, c.Path, c.texts})
}

// Restore loads a snapshot, whatever has become of its files since. Prompt files and env files are read
// afresh, and a fault in one is a warning; a source whose secret is gone is disabled.
func Restore(data []byte, l paths.Layout) (*Config, error) {
	var s snapshot
	if err := json.Unmarshal(data, &s); err != nil {
		return nil, fmt.Errorf("read the last good config: %w", err)
	}
	if s.Version != snapshotVersion {
		return nil, fmt.Errorf("the last good config has version %d, and this harness reads version %d", s.Version, snapshotVersion)
	}
	ld := newLoader(s.Path, s.Texts, l)
	ld.restoring = true
	return ld.loadGlobal()
}
