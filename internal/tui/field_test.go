package tui

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"harness/internal/api"
)

func TestFieldKeepsWhatPlainTextCannotHold(t *testing.T) {
	for _, c := range []struct {
		syntax       syntax
		value, shown string
	}{
		{asText, `"say \"hi\""`, `say "hi"`},
		{asText, `"one\ntwo"`, `"one\ntwo"`},
		{asText, `""`, `""`},
		{asWords, `["-c", "echo it's $HOME"]`, `-c 'echo it'\''s $HOME'`},
		{asWords, `["a", ""]`, `["a", ""]`},
	} {
		f := &field{key: "key", syntax: c.syntax}
		f.fill(c.value)
		back, err := f.toTOML(f.typed.value())
		if f.typed.value() != c.shown || back != c.value || err != nil || f.changed() {
			t.Errorf("%s is shown as %s and read back as %s (%v)", c.value, f.typed.value(), back, err)
		}
	}
}

func TestOtherKeysAreSetOneByOne(t *testing.T) {
	f := &field{syntax: asKeys}
	f.fill("")
	f.typed.set(`timeout = "2h", env.A = "1"`)
	got, err := f.edits()
	want := []api.KeyEdit{{Path: []string{"timeout"}, Value: `"2h"`}, {Path: []string{"env", "A"}, Value: `"1"`}}
	if diff := cmp.Diff(want, got); diff != "" || err != nil {
		t.Error(diff, err)
	}
	f.typed.set("timeout = 2h")
	if _, err := f.edits(); err == nil {
		t.Error("text without quotes was accepted")
	}
}
