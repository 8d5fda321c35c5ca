package config

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"harness/internal/config/keys"
	"harness/internal/config/tomldoc"
)

// describe places a fault in the file being loaded.
func (ld *loader) describe(f keys.Fault) Error {
	e := Error{File: ld.doc.path, Line: cmp.Or(f.Line, f.Node.Line), Column: f.Column, Message: f.Message, Hint: f.Hint}
	path := f.Node.Path()
	if len(path) > 1 && path[0] == "harness" {
		e.Harness, path = path[1], path[2:]
	} else if ld.findTable(path[0]) == nil && ld.names["harness."+path[0]].node != nil {
		e.Harness, path = path[0], path[1:]
	}
	e.Key = tomldoc.JoinPath(path...)
	return e
}

// report records a fault. A key's first is its only one, as any more would follow from it.
func (ld *loader) report(f keys.Fault) {
	if len(ld.errors) > MaxErrors {
		return
	}
	e := ld.describe(f)
	whole := f.Node.Type != tomldoc.Table && f.Column == 0
	if !slices.ContainsFunc(ld.errors, func(old Error) bool {
		return old == e || whole && old.File == e.File && old.Line == e.Line && old.Key == e.Key && old.Harness == e.Harness && f.Node.Parent.Type != tomldoc.List
	}) {
		ld.errors = append(ld.errors, e)
	}
}

func (ld *loader) fail(n *tomldoc.Node, message, hint string) {
	ld.report(keys.Fault{Node: n, Message: message, Hint: hint})
}

func (ld *loader) warn(n *tomldoc.Node, message, hint string) {
	ld.config.Warnings = append(ld.config.Warnings, ld.describe(keys.Fault{Node: n, Message: message, Hint: hint}))
}

// failOutside is for a fault in another file that n names.
func (ld *loader) failOutside(n *tomldoc.Node, message, hint string) {
	if ld.restoring {
		ld.warn(n, message, hint)
	} else {
		ld.fail(n, message, hint)
	}
}

// refuse fails each of the named keys that the table sets.
func (ld *loader) refuse(table *tomldoc.Node, message, hint string, names ...string) {
	for _, name := range names {
		if n := table.Get(name); n != nil {
			ld.fail(n, message, hint)
		}
	}
}

// at is the table's key, or the table itself where the key is absent.
func at(table *tomldoc.Node, key string) *tomldoc.Node { return cmp.Or(table.Get(key), table) }

// refused explains the unknown keys that users have a reason to write.
func (ld *loader) refused(n *tomldoc.Node) (message, hint string) {
	path := n.Path()
	switch strings.Join(path, ".") {
	case "daemon.otel_endpoint":
		return "is retired", "use endpoint under [telemetry]"
	case "telemetry.headers":
		return "would keep a credential in the config", "set OTEL_EXPORTER_OTLP_HEADERS in the table's env_file"
	case "mergetrain.token":
		return "would keep a credential in the config", "name a variable with forge_token_env"
	}
	if ld.names["harness."+n.Parent.Key].node == nil || len(path) > 3 || len(path) == 3 && path[0] != "harness" {
		return "", ""
	}
	switch n.Key {
	case "cmd":
		return "is retired", `name an agent with the harness key, or write harness = "command" and argv = ["program", "argument"]`
	case "agent":
		return "is retired", "rename it to harness"
	}
	synonyms := map[string]string{
		"command": "argv", "cwd": "workdir", "dir": "workdir", "directory": "workdir", "working_directory": "workdir", "kind": "harness",
		"type": "harness", "cron": "schedule", "environment": "env", "autostart": "enabled", "hours": "operating_hours",
	}
	if meant, ok := synonyms[n.Key]; ok {
		return "unknown key", fmt.Sprintf("did you mean %q?", meant)
	}
	if n.Get("harness") != nil {
		return "unknown key", fmt.Sprintf("a name with a dot needs quotes: [%s]", tomldoc.JoinPath("harness", n.Parent.Key+"."+n.Key))
	}
	return "", ""
}

// resolve checks that n names a declared table, as "webhook.ci", of one of these kinds.
func (ld *loader) resolve(n *tomldoc.Node, kinds ...string) {
	kind, _, _ := strings.Cut(n.Text, ".")
	if ld.partial || n.Type != tomldoc.String || slices.Contains(kinds, kind) && ld.names[n.Text].node != nil {
		return
	}
	var known, forms []string
	for _, kind := range kinds {
		forms = append(forms, kind+".NAME")
		for _, d := range ld.declared[kind] {
			if known = append(known, kind+"."+d.node.Key); d.node.Key == n.Text {
				ld.fail(n, fmt.Sprintf("%q needs its kind", n.Text), fmt.Sprintf("did you mean %q?", known[len(known)-1]))
				return
			}
		}
	}
	ld.fail(n, fmt.Sprintf("%q is not declared", n.Text), keys.Suggest(n.Text, known, "it must name a table: "+keys.OneOf(forms)))
}

// member finds the harness that n names.
func (ld *loader) member(n *tomldoc.Node) *Harness {
	h := ld.harnesses[n.Text]
	if h == nil && !ld.partial && n.Type == tomldoc.String && len(ld.errors) <= MaxErrors {
		var known []string
		for _, d := range ld.declared["harness"] {
			known = append(known, d.node.Key)
		}
		ld.fail(n, fmt.Sprintf("there is no harness %q", n.Text), keys.Suggest(n.Text, known, "declare it, or take it off the list"))
	}
	return h
}

// items are the entries of a table's list, if it has one.
func items(table *tomldoc.Node, key string) []*tomldoc.Node {
	if n := table.Get(key); n != nil && n.Type == tomldoc.List {
		return n.Items
	}
	return nil
}
