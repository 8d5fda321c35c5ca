package stable

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/BurntSushi/toml"

	"harness/internal/config/manifest"
	"harness/internal/config/tomldoc"
	"harness/internal/durable"
)

const recordSuffix = ".record.toml"

// Record is what the scan found in a pin when it was accepted. It is a stored format.
type Record struct {
	Source         string     `toml:"source"`
	ScannerVersion string     `toml:"scanner_version"`
	Overridden     bool       `toml:"overridden_with_force_unsafe"`
	OverriddenAt   *time.Time `toml:"overridden_at,omitempty"`
	Findings       []Finding  `toml:"findings"`
}

// Record reads a pin's record.
func (s Store) Record(source manifest.Source) (record Record, err error) {
	path := source.Dir(s.Layout) + recordSuffix
	if _, err := toml.DecodeFile(path, &record); err != nil {
		return record, fmt.Errorf("read %s: %w", path, err)
	}
	return record, nil
}

func (s Store) writeRecord(source manifest.Source, findings []Finding) error {
	record := Record{Source: source.String(), ScannerVersion: ScannerVersion, Findings: findings}
	if len(high(findings)) > 0 {
		record.Overridden, record.OverriddenAt = true, new(time.Now().UTC().Truncate(time.Second))
	}
	data, err := toml.Marshal(record)
	if err != nil {
		return err
	}
	return durable.WriteFile(source.Dir(s.Layout)+recordSuffix, data)
}

// writeTo writes the files, read-only and on disk. Dir itself stays writable, or it could not be moved.
func (p *Package) writeTo(dir string) error {
	for name, data := range p.files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return err
		}
		if err := os.WriteFile(path, data, 0o600); err != nil {
			return err
		}
	}
	return filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || path == dir:
			return err
		case entry.IsDir():
			return seal(path, 0o555)
		}
		return seal(path, 0o444)
	})
}

func seal(path string, mode fs.FileMode) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(file.Chmod(mode), file.Sync(), file.Close())
}

// place moves a staged pin into the store.
func (s Store) place(staged string, source manifest.Source) error {
	dir := source.Dir(s.Layout)
	if err := os.MkdirAll(filepath.Dir(dir), 0o700); err != nil {
		return err
	}
	if err := os.Rename(staged, dir); err != nil {
		return err
	}
	return seal(dir, 0o555)
}

func (s Store) removePin(source manifest.Source) error {
	dir := source.Dir(s.Layout)
	if err := errors.Join(s.discard(dir), os.RemoveAll(dir+recordSuffix)); err != nil {
		return err
	}
	if os.Remove(filepath.Dir(dir)) == nil { // only once it is empty
		_ = os.Remove(filepath.Dir(filepath.Dir(dir)))
	}
	return nil
}

func (s Store) pins() ([]manifest.Source, error) {
	dirs, err := fs.Glob(os.DirFS(manifest.PinsDir(s.Layout)), "*/*/*")
	var pins []manifest.Source
	for _, dir := range dirs {
		if source, err := manifest.ParseSource(filepath.Dir(dir) + "@" + filepath.Base(dir)); err == nil {
			pins = append(pins, source)
		}
	}
	return pins, err
}

// Pruned is what Prune did.
type Pruned struct {
	Removed []string `json:"removed"`
	Kept    []Held   `json:"kept"` // those that no source names
}

// Held is a pin that a harness uses in another way than by its source.
type Held struct {
	Source  string `json:"source"`
	Harness string `json:"harness"`
	Key     string `json:"key,omitempty"` // empty for one that may still run from it
}

// Prune removes the pins that the global config does not refer to. Stale names, by ref, a harness that has not
// been restarted since its table changed, and so may still run from any pin of that package.
func (s Store) Prune(ctx context.Context, stale map[string]string) (Pruned, error) {
	result := Pruned{Removed: []string{}, Kept: []Held{}}
	unlock, err := s.lock(ctx)
	if err != nil {
		return result, err
	}
	defer unlock()
	tables, err := s.tables("harness")
	if err != nil {
		return result, err
	}
	pins, err := s.pins()
	if err != nil {
		return result, err
	}
	for _, pin := range pins {
		if slices.ContainsFunc(tables, func(t table) bool { return t.source == pin }) {
			continue
		}
		var held []Held
		if name, ok := stale[pin.Ref()]; ok {
			held = append(held, Held{Source: pin.String(), Harness: name})
		}
		// The path may begin with ~ or be relative, so only its end is compared.
		inside := "/" + filepath.Join(pin.Stable, pin.Package, pin.SHA) + "/"
		for _, t := range tables {
			for _, n := range t.Items {
				if slices.ContainsFunc(values(n), func(n *tomldoc.Node) bool { return strings.Contains(filepath.Clean(n.Text)+"/", inside) }) {
					held = append(held, Held{pin.String(), t.Key, n.Key})
				}
			}
		}
		if result.Kept = append(result.Kept, held...); len(held) > 0 {
			continue
		}
		if err := s.removePin(pin); err != nil {
			return result, err
		}
		result.Removed = append(result.Removed, pin.String())
	}
	return result, nil
}
