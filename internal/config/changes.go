package config

import (
	"reflect"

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

func (h *Harness) changes(old *Harness) (changed []*keys.Key) {
	now, before := reflect.ValueOf(h).Elem(), reflect.ValueOf(old).Elem()
	list := keys.Of(now.Type())
	for i := range list {
		k := &list[i]
		if !k.Equal(k.In(now), k.In(before)) || k.Name == "harness" && !h.Adapter.runsLike(old.Adapter) {
			changed = append(changed, k)
		}
	}
	return changed
}

func (a Adapter) runsLike(old Adapter) bool {
	a.Description = old.Description
	table := keys.Key{Form: keys.Table}
	return a.Name == old.Name && table.Equal(reflect.ValueOf(a), reflect.ValueOf(old))
}
