package stable

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/aymanbagabas/go-udiff"

	"harness/internal/config/manifest"
	"harness/internal/config/tomldoc"
)

// maxDiffed is the size from which a changed file shows only as a byte count.
const maxDiffed = 64 << 10

// Diff is how a package changed since a pin.
type Diff struct {
	From   string     `json:"from"`
	Values []Changed  `json:"values"`
	Files  []FileDiff `json:"files"`
}

// Changed is a key whose value differs. The values are TOML, and empty where the key is absent.
type Changed struct {
	Key string `json:"key"`
	Old string `json:"old,omitempty"`
	New string `json:"new,omitempty"`
}

func (c Changed) String() string {
	show := func(value string) string {
		if value == "" {
			return "(unset)"
		}
		return value
	}
	return fmt.Sprintf("%s: %s -> %s", c.Key, show(c.Old), show(c.New))
}

// FileDiff is a file that was added, changed or removed.
type FileDiff struct {
	Path    string `json:"path"`
	Summary string `json:"summary"`
	Unified string `json:"unified,omitempty"` // empty for a large or binary file
}

func compare(from string, old, next *Package) Diff {
	diff := Diff{From: from}
	for _, name := range []string{"package", "harness", "requests", "defaults"} {
		for _, c := range changes(old.Manifest.Root.Get(name), next.Manifest.Root.Get(name)) {
			c.Key = name + "." + c.Key
			diff.Values = append(diff.Values, c)
		}
	}
	for _, c := range changes(variables(old.Manifest), variables(next.Manifest)) {
		c.Key = "env." + c.Key
		diff.Values = append(diff.Values, c)
	}
	for _, path := range slices.Compact(slices.Sorted(slices.Values(append(old.paths(), next.paths()...)))) {
		before, after := old.files[path], next.files[path]
		file := FileDiff{Path: path, Summary: fmt.Sprintf("changed, %d -> %d bytes", len(before), len(after))}
		switch {
		case !old.has(path):
			file.Summary = fmt.Sprintf("added, %d bytes", len(after))
		case !next.has(path):
			file.Summary = fmt.Sprintf("removed, %d bytes", len(before))
		case bytes.Equal(before, after):
			continue
		}
		if a, b := old.text(path), next.text(path); max(len(before), len(after)) < maxDiffed && isText(a) && isText(b) {
			file.Unified = udiff.Unified("a/"+path, "b/"+path, a, b)
		}
		diff.Files = append(diff.Files, file)
	}
	return diff
}

func isText(text string) bool { return utf8.ValidString(text) && !strings.Contains(text, "\x00") }

// variables is [[env]] as a table by name.
func variables(m *manifest.Manifest) *tomldoc.Node {
	byName := &tomldoc.Node{Type: tomldoc.Table}
	for _, n := range values(m.Root.Get("env")) {
		byName.Items = append(byName.Items, &tomldoc.Node{Key: n.Get("name").Text, Type: tomldoc.Table, Items: n.Items})
	}
	return byName
}

// changes compares two tables, either of which may be nil. Keys that the old one had come first.
func changes(old, next *tomldoc.Node) (list []Changed) {
	if old != nil {
		for _, n := range old.Items {
			if now := literal(next.Get(n.Key)); now != n.String() {
				list = append(list, Changed{n.Key, n.String(), now})
			}
		}
	}
	if next != nil {
		for _, n := range next.Items {
			if old.Get(n.Key) == nil {
				list = append(list, Changed{n.Key, "", n.String()})
			}
		}
	}
	return list
}

func literal(n *tomldoc.Node) string {
	if n == nil {
		return ""
	}
	return n.String()
}
