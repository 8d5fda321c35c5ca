package config

import (
	"fmt"
	"testing"
)

func TestAGlanceFindsWhatAFullReadingDoes(t *testing.T) {
	w := newWorld(t)
	w.write("conf/d/more.toml", lines("[harness.plain] | harness='pi' | [harness.dropped] | source='s/p@1' | [harness.last]"))
	path := w.write("conf/harness.toml", lines(`stable.dotted.remote='a' | [harness.text] | prompt=""" | [stable.no] | source=1""" | `+
		`[bare] | "source"='s/p@2' | [ "stable" . quoted ] | remote='b' | [server] | harness_d='d' | [harness.other] | harness='pi' | [daemon]`))
	glance := func(table, word string) (found []string) {
		for _, n := range must(Glance(path, table, word, w.Layout)) {
			found = append(found, fmt.Sprintf("%s:%d %s", n.Key, n.Line, n))
		}
		return found
	}
	equal(t, glance("stable", "stable"), []string{`dotted:1 {remote = "a"}`, `quoted:8 {remote = "b"}`})
	equal(t, glance("harness", "source"), []string{`bare:6 {source = "s/p@2"}`, `dropped:3 {source = "s/p@1"}`, "last:5 {}"})

	for _, stray := range []string{`prompt = """open`, `argv = ["open"`} {
		w.write("conf/harness.toml", lines("[harness.h] | "+stray+" | [stable.hidden] | remote='a' | [daemon]"))
		_, err := Glance(path, "stable", "stable", w.Layout)
		fails(t, err, "harness.toml:")
	}
}

func TestAHostLoadsWithoutTheRest(t *testing.T) {
	w := newWorld(t)
	path := w.write("conf/harness.toml", lines("[harness.h] | harness=oops | [host.far] | address='me@far' | [host.bad] | address='-x' | [daemon]"))
	host, found := LoadHost(path, "far", w.Layout)
	equal(t, host, Host{Name: "far", Address: "me@far", Command: "harness"})
	_, bad := LoadHost(path, "bad", w.Layout)
	_, absent := LoadHost(path, "near", w.Layout)
	equal(t, []bool{found, bad, absent}, []bool{true, false, false})
}
