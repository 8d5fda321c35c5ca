package config

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"harness/internal/config/keys"
	"harness/internal/config/manifest"
	"harness/internal/config/tomldoc"
)

// applyPackage adds to the table the keys that its pinned package sets and it does not.
func (t *harnessTable) applyPackage(source *tomldoc.Node) *manifest.Manifest {
	if source.Type != tomldoc.String {
		return nil
	}
	pin, err := manifest.ParseSource(source.Text)
	if err != nil {
		t.fail(source, err.Error(), "let `harness agent install STABLE/PACKAGE` write it")
		return nil
	}
	dir := pin.Dir(t.layout)
	text, err := t.read(filepath.Join(dir, manifest.File))
	if errors.Is(err, fs.ErrNotExist) {
		hint := "run: harness agent install " + pin.String()
		if t.project == nil && t.h.Name != pin.Package {
			hint += " --as " + t.h.Name
		}
		t.fail(source, fmt.Sprintf("%s is not installed", pin), hint)
		return nil
	}
	var m *manifest.Manifest
	if err == nil {
		m, err = manifest.Parse(dir, text)
	}
	if err != nil {
		t.fail(source, err.Error(), "install another version with: harness agent upgrade "+pin.Ref())
		return nil
	}

	local := t.node
	merged := &tomldoc.Node{Key: local.Key, Parent: local.Parent, Line: local.Line, Type: tomldoc.Table, Items: slices.Clone(local.Items)}
	for _, n := range m.Resolved() {
		if !t.has(n.Key) && (!slices.Contains(promptKeys, n.Key) || !t.hasPrompt()) {
			merged.Items = append(merged.Items, relocate(n, merged, source.Line))
			t.h.PackageKeys = append(t.h.PackageKeys, n.Key)
		}
	}
	t.node, t.h.PackageDir, t.h.PackageEnv = merged, dir, m.Env
	return m
}

// relocate copies a package's key to the line of source, where any fault in it is then reported.
func relocate(n, parent *tomldoc.Node, line int) *tomldoc.Node {
	moved := &tomldoc.Node{Key: n.Key, Parent: parent, Line: line, Type: n.Type, Text: n.Text}
	for _, item := range n.Items {
		moved.Items = append(moved.Items, relocate(item, moved, line))
	}
	return moved
}

// applyRequests cuts a command off the network if its package says that it needs none. An agent needs its
// model's API, so the request cannot hold for one.
func (t harnessTable) applyRequests(m *manifest.Manifest) {
	h := t.h
	if m.Requests.Network == nil || *m.Requests.Network || h.Kind != KindCommand {
		return
	}
	if h.Sandbox == nil {
		h.Sandbox = new(keys.Defaults[Sandbox]())
	}
	switch own := t.node.Get("sandbox").Get("network"); {
	case own == nil:
		h.Sandbox.Network = false
	case h.Sandbox.Network && t.project != nil:
		t.fail(own, "cannot give the network to a package that asks for none, in a project file", "remove it")
	}
}
