package config

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"harness/internal/config/keys"
	"harness/internal/config/tomldoc"
)

// document is one parsed file.
type document struct {
	path string
	kind fileKind
	root *tomldoc.Node
}

// declaration is one table that is waiting to be loaded.
type declaration struct {
	doc  *document
	node *tomldoc.Node
}

func (ld *loader) openGlobal() {
	if ld.open(ld.config.Path, globalFile) {
		for _, path := range ld.findDropIns() {
			ld.open(path, dropInFile)
		}
	}
	ld.config.Files = ld.files
}

func (ld *loader) read(path string) (string, error) {
	if text, known := ld.config.texts[path]; known {
		return text, nil
	}
	if ld.restoring {
		return "", fs.ErrNotExist
	}
	text, err := ReadText(path)
	if err == nil {
		ld.config.texts[path] = text
	}
	return text, err
}

func (ld *loader) parse(path, text string) (*tomldoc.Node, *tomldoc.SyntaxError) {
	switch {
	case path == ld.draft.Path && ld.draft.Root != nil:
		return ld.draft.Root, nil
	case ld.only != "":
		text = tomldoc.Excerpt(text, func(e tomldoc.Entry) bool {
			return slices.Contains(e.Path, ld.only) || slices.Contains(e.Path, "harness_d")
		})
	}
	return tomldoc.Parse(text)
}

// open parses a file and collects its tables.
func (ld *loader) open(path string, kind fileKind) bool {
	text, err := ld.read(path)
	if kind == globalFile && errors.Is(err, fs.ErrNotExist) {
		if _, err := os.Readlink(path); err != nil || ld.restoring { // a broken link is a mistake, not an empty fleet
			return false
		}
	}
	ld.files = append(ld.files, path)
	if err != nil {
		ld.errors = append(ld.errors, Error{File: path, Message: "cannot be read: " + cause(err).Error(), Hint: "it must be a text file that you can read"})
		return false
	}
	root, syntax := ld.parse(path, text)
	if syntax != nil {
		ld.errors = append(ld.errors, Error{File: path, Line: syntax.Line, Column: syntax.Column, Message: syntax.Message, Hint: syntax.Hint})
		ld.partial = true
		return false
	}
	ld.doc = &document{path, kind, root}
	before := len(ld.declared["harness"])
	for _, n := range root.Items {
		ld.collect(n)
	}
	// Bare tables and [harness.*] tables may alternate.
	slices.SortStableFunc(ld.declared["harness"][before:], func(a, b declaration) int { return a.node.Line - b.node.Line })
	return true
}

func (ld *loader) findTable(name string) *table {
	if at := slices.IndexFunc(ld.tables, func(t table) bool { return t.name == name }); at >= 0 {
		return &ld.tables[at]
	}
	return nil
}

func (ld *loader) collect(n *tomldoc.Node) {
	switch t := ld.findTable(n.Key); {
	case t == nil:
		ld.collectBare(n)
	case t.files&ld.doc.kind == 0 && t.files == projectFile:
		ld.fail(n, "belongs only in a project's harness.toml", "remove it; to start a project, run `harness up` in its directory")
	case t.files&ld.doc.kind == 0:
		ld.fail(n, "is not allowed in "+ld.doc.kind.String(), "move it to the global harness.toml")
	case !t.named:
		ld.declared[t.name] = append(ld.declared[t.name], declaration{ld.doc, n})
	case n.Type != tomldoc.Table || slices.ContainsFunc(n.Items, func(item *tomldoc.Node) bool { return item.Type != tomldoc.Table }):
		ld.fail(n, "has keys but no name", fmt.Sprintf("put them under [%s.NAME], with single brackets", t.name))
		if n.Type != tomldoc.Table {
			return
		}
		fallthrough
	default:
		for _, item := range n.Items {
			if item.Type == tomldoc.Table {
				ld.declare(t.name, item)
			}
		}
	}
}

// collectBare takes [name] as [harness.name], unless it looks like a slip.
func (ld *loader) collectBare(n *tomldoc.Node) {
	if n.Type != tomldoc.Table {
		ld.fail(n, "is a key outside any table", "put it under a header, such as [harness.NAME] or [daemon]")
		return
	}
	if n.Get("harness") == nil && n.Get("source") == nil || n.Get("harness") != nil && n.Get("harness").Type == tomldoc.Table {
		var names []string
		for _, t := range ld.tables {
			names = append(names, t.name)
		}
		if nearest, ok := keys.Nearest(n.Key, names); ok && n.Get("enqueue") == nil {
			ld.fail(n, "unknown table", fmt.Sprintf("did you mean %q? If it is a harness, it needs the key harness", nearest))
			return
		}
	}
	if ld.doc.kind == dropInFile {
		ld.fail(n, "a drop-in cannot hold a bare table", fmt.Sprintf("write [%s]", tomldoc.JoinPath("harness", n.Key)))
		return
	}
	ld.declare("harness", n)
}

func (ld *loader) declare(table string, n *tomldoc.Node) {
	if first, taken := ld.names[table+"."+n.Key]; taken {
		ld.fail(n, fmt.Sprintf("is already declared at %s:%d", first.doc.path, first.node.Line), "rename or remove one of the two")
		return
	}
	ld.names[table+"."+n.Key] = declaration{ld.doc, n}
	ld.declared[table] = append(ld.declared[table], declaration{ld.doc, n})
}

func (ld *loader) findDropIns() (files []string) {
	n := ld.doc.root.Get("server").Get("harness_d")
	if n == nil || n.Type != tomldoc.String || n.Text == "" {
		return nil
	}
	dir, err := ld.anchor(n.Text)
	if err != nil {
		return nil // loading [server] reports it
	}
	ld.config.DropInDir = dir
	for path := range ld.config.texts {
		if filepath.Dir(path) == dir {
			files = append(files, path)
		}
	}
	if !ld.restoring {
		entries, err := os.ReadDir(dir)
		if err != nil {
			ld.fail(n, fmt.Sprintf("cannot read %s: %v", dir, cause(err)), "create the directory, or remove the key")
		}
		for _, entry := range entries {
			if !entry.IsDir() {
				files = append(files, filepath.Join(dir, entry.Name()))
			}
		}
	}
	// Hidden files are editors' locks and backups.
	files = slices.DeleteFunc(files, func(path string) bool {
		return path == ld.config.Path || filepath.Ext(path) != ".toml" || strings.HasPrefix(filepath.Base(path), ".")
	})
	slices.Sort(files)
	if files = slices.Compact(files); len(files) > MaxDropIns {
		ld.fail(n, fmt.Sprintf("holds more than %d drop-ins", MaxDropIns), "merge some of them")
		return nil
	}
	return files
}
