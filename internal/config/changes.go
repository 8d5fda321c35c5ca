package config

import (
	"reflect"
	"slices"

	"harness/internal/config/keys"
)

// ChangedKeys lists the keys whose values differ from old's, in the order of the docs.
func (h *Harness) ChangedKeys(old *Harness) (names []string) {
	for _, k := range h.changes(old) {
		names = append(names, k.Name)
	}
	return names
}

// NeedsRestart reports whether a process started from old differs from one that h would start.
func (h *Harness) NeedsRestart(old *Harness) bool {
	for _, k := range h.changes(old) {
		if k.Is("restart") {
			return true
		}
	}
	return h.Limits.Nice != old.Limits.Nice
}

func (h *Harness) changes(old *Harness) []*keys.Key {
	changed := keys.Differing(reflect.ValueOf(h).Elem(), reflect.ValueOf(old).Elem())
	if h.Kind == old.Kind && !h.Adapter.runsLike(old.Adapter) {
		changed = slices.Insert(changed, 0, keys.Named(reflect.TypeFor[Harness](), "harness"))
	}
	return changed
}

func (a Adapter) runsLike(old Adapter) bool {
	a.Description = old.Description
	return a.Name == old.Name && len(keys.Differing(reflect.ValueOf(a), reflect.ValueOf(old))) == 0
}

// Reuse swaps each of c's harnesses that has only moved, if that, for old's own, so that a pointer tells what has not
// changed. A sandboxed one stays new, since what it must hide also depends on the files that exist.
func (c *Config) Reuse(old *Config) {
	before := make(map[string]*Harness, len(old.Harnesses))
	for _, h := range old.Harnesses {
		before[h.Name] = h
	}
	for i, h := range c.Harnesses {
		if was := before[h.Name]; was != nil && h.Sandbox == nil {
			moved := *h
			if moved.Line = was.Line; reflect.DeepEqual(&moved, was) {
				c.Harnesses[i] = was
			}
		}
	}
}
