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
