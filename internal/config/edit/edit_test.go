package edit

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"harness/internal/config/tomldoc"
	"harness/internal/paths"
	"harness/internal/problem"
)

func inMemory(text string) *File {
	root, syntax := tomldoc.Parse(text)
	if syntax != nil {
		return nil
	}
	return &File{text: text, root: root}
}

func TestEditsTouchOnlyWhatTheyChange(t *testing.T) {
	web := []string{"harness", "web"}
	setModel := func(f *File) error { return f.Set(web, "model", String("m")) }
	unsetModel := func(f *File) error { return f.Unset(web, "model") }
	removeWeb := func(f *File) error { return f.RemoveTable(web) }
	for _, c := range []struct {
		name, before string
		edit         func(*File) error
		after        string
	}{
		{"replace", "[harness.web] # a\nmodel   = 'x'  # b\n", setModel, "[harness.web] # a\nmodel   = \"m\"  # b\n"},
		{"replace a multi-line value", "[harness.web]\nmodel = '''\n[x]\n'''\nb = 1\n", setModel, "[harness.web]\nmodel = \"m\"\nb = 1\n"},
		{"add, indented", "[harness.web]\n  a = 1\n\n# next\n[harness.web.limits]\nb = 1\n", setModel, "[harness.web]\n  a = 1\n  model = \"m\"\n\n# next\n[harness.web.limits]\nb = 1\n"},
		{"add to a bare table", "[web]\na = 1", setModel, "[web]\na = 1\nmodel = \"m\"\n"},
		{"add with BOM and CRLF", "\uFEFF[harness.\"web\"]\r\n", setModel, "\uFEFF[harness.\"web\"]\r\nmodel = \"m\"\r\n"},
		{"add to dotted keys", "[harness]\nweb.a = 1\nz.a = 1\n", setModel, "[harness]\nweb.a = 1\nweb.model = \"m\"\nz.a = 1\n"},
		{"add inline", "[harness]\nweb = { a = {b = 1} }\n", setModel, "[harness]\nweb = { a = {b = 1}, model = \"m\" }\n"},
		{"new table", "# hi\n", setModel, "# hi\n\n[harness.web]\nmodel = \"m\"\n"},
		{"new file", "", setModel, "[harness.web]\nmodel = \"m\"\n"},
		{"new sub-table", "[harness.web]\na = 1\n\n[x]\n", func(f *File) error { return f.Set(append(web, "limits"), "nice", Int(5)) },
			"[harness.web]\na = 1\n\n[harness.web.limits]\nnice = 5\n\n[x]\n"},
		{"unset", "[harness.web]\n# why\nmodel = 'x' # b\na = 1\n", unsetModel, "[harness.web]\n# why\na = 1\n"},
		{"unset first inline", "harness.web = { model = 'x', a = 1 }\n", unsetModel, "harness.web = { a = 1 }\n"},
		{"unset last inline", "harness.web = { a = 1, model = 'x' }\n", unsetModel, "harness.web = { a = 1 }\n"},
		{"remove", "[a]\n\n[harness.web]\n# in\na = {b = 1}\n\n# about z\n[z]\n\n[harness.web.limits]\nb = 1\n", removeWeb, "[a]\n\n# about z\n[z]\n"},
		{"remove spares a longer name", "[harness.web]\n\n[harness.web2]\n", removeWeb, "[harness.web2]\n"},
		{"remove spares a header in a string", "[a]\np = \"\"\"\n[harness.web]\n\"\"\"\n", removeWeb, "[a]\np = \"\"\"\n[harness.web]\n\"\"\"\n"},
	} {
		f := inMemory(c.before)
		if err := c.edit(f); err != nil || f.text != c.after {
			t.Errorf("%s: got %q, %v; want %q", c.name, f.text, err, c.after)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	return string(data)
}

func TestSave(t *testing.T) {
	dir := t.TempDir()
	l := paths.New(dir, filepath.Join(dir, "state"), "")
	global, target, dropIn := filepath.Join(dir, "harness.toml"), filepath.Join(dir, "dotfiles.toml"), filepath.Join(dir, "d", "a.toml")
	const original = "[server]\nharness_d = 'd'\n[broken]\nharness = 'nope'\n"
	must(t, os.WriteFile(target, []byte(original), 0o600))
	must(t, os.Chmod(target, 0o640))
	must(t, os.Symlink(target, global))
	must(t, os.Mkdir(filepath.Dir(dropIn), 0o700))
	must(t, os.WriteFile(dropIn, []byte("[harness.a]\nharness = 'generic'\n"), 0o600))

	a := []string{"harness", "a"}
	f, err := OpenFor(global, a, l)
	must(t, err)
	must(t, f.Set(a, "restart", String("sometimes")))
	if err := f.Save(l); err == nil || strings.Contains(err.Error(), "nope") || strings.Contains(read(t, dropIn), "restart") {
		t.Fatalf("a bad edit must be refused for its own fault alone: %v", err)
	}
	must(t, f.Set(a, "restart", String("no")))
	must(t, f.Save(l))
	if !strings.Contains(read(t, dropIn), `restart = "no"`) || read(t, global) != original {
		t.Fatal("the edit did not go to the drop-in")
	}

	f, err = Open(global)
	must(t, err)
	late := f.Clone()
	must(t, f.RemoveTable([]string{"harness", "broken"}))
	must(t, f.Save(l))
	info, err := os.Stat(target)
	must(t, err)
	if read(t, target) != "[server]\nharness_d = 'd'\n" || info.Mode().Perm() != 0o640 {
		t.Errorf("the link's target holds %q with mode %v", read(t, target), info.Mode())
	}
	must(t, late.Set([]string{"daemon"}, "watch_config", Bool(false)))
	if err := late.Save(l); !problem.Is(err, CodeConflict) {
		t.Errorf("saving over another's edit: %v", err)
	}
}

// flatten gives every value that is not a table, by its path.
func flatten(n *tomldoc.Node, into map[string]string) map[string]string {
	for _, item := range n.Items {
		if item.Type == tomldoc.Table {
			flatten(item, into)
		} else {
			into[tomldoc.JoinPath(item.Path()...)+"."] = item.String()
		}
	}
	return into
}

func FuzzEdit(f *testing.F) {
	f.Add("[harness.web]\nk = [1,\n2] # c\n[b]\nc = 1\n", "new \"value\"\n")
	f.Add("harness = {web = {a = 1}}\n", "")
	f.Add("harness.web.k.x = 1\r\n[z]\r\n", "\x1b")
	f.Fuzz(func(t *testing.T, text, value string) {
		file := inMemory(text)
		if file == nil || file.root.Get("web") != nil || strings.Contains(text, "[[") {
			return
		}
		web, before := []string{"harness", "web"}, flatten(file.root, map[string]string{})
		othersStay := func(prefix string) {
			after := flatten(file.root, map[string]string{})
			for path, was := range before {
				if !strings.HasPrefix(path, prefix) && after[path] != was {
					t.Fatalf("%s changed in %q", path, file.text)
				}
			}
		}
		if file.Set(web, "k", String(value)) != nil {
			return
		}
		if got := file.Table(web).Get("k"); got == nil || got.Text != strings.ToValidUTF8(value, "\uFFFD") {
			t.Fatalf("the value is not in %q", file.text)
		}
		othersStay("harness.web.k.")
		if file.RemoveTable(web) == nil && file.Table(web) != nil {
			t.Fatalf("the table is still in %q", file.text)
		}
		othersStay("harness.web.")
	})
}
