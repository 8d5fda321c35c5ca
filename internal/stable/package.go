package stable

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"harness/internal/config/manifest"
	"harness/internal/config/tomldoc"
	"harness/internal/problem"
)

// The most that one package may hold.
const (
	MaxFiles       = 2000
	MaxFileSize    = 8 << 20
	MaxPackageSize = 64 << 20
)

const readme = "README.md"

// Package is a package's directory, in memory.
type Package struct {
	Name     string
	Manifest *manifest.Manifest // nil if it is missing or broken

	files  map[string][]byte // by path
	faults []Issue           // why it cannot be installed
	count  int
	size   int64
}

func newPackage(name string) *Package { return &Package{Name: name, files: map[string][]byte{}} }

func (p *Package) fault(id, file string, line int, message string) {
	p.faults = append(p.faults, Issue{ID: id, File: file, Line: line, Message: message})
}

func (p *Package) full() bool { return p.count > MaxFiles || p.size > MaxPackageSize }

// admit judges a file before it is read.
func (p *Package) admit(name string, mode fs.FileMode, size int64) bool {
	limit := int64(MaxFileSize)
	if name == manifest.File {
		limit = manifest.MaxSize
	}
	if p.full() {
		return false
	}
	p.count++
	p.size += min(size, limit)
	switch {
	case p.full():
		p.fault("package.too-large", "", 0, fmt.Sprintf("the package is past the limit of %d files or %d MiB", MaxFiles, MaxPackageSize>>20))
	case !filepath.IsLocal(name) || path.Clean(name) != name || strings.Contains("/"+strings.ToLower(name)+"/", "/.git/"):
		p.fault("package.bad-path", name, 0, "leaves the package, or is part of a git repository")
	case strings.ContainsFunc(name, unicode.IsControl):
		p.fault("package.bad-path", name, 0, "has a control character in its name")
	case mode&fs.ModeSymlink != 0:
		p.fault("package.symlink", name, 0, "is a symlink, and a package holds only regular files")
	case !mode.IsRegular():
		p.fault("package.bad-path", name, 0, "is a submodule or a special file, and a package holds only regular files")
	case size > limit:
		p.fault("package.too-large", name, 0, fmt.Sprintf("is larger than the limit of %d MiB", limit>>20))
	default:
		return true
	}
	return false
}

// readDir reads a package from a checkout or a pin.
func readDir(name, dir string) *Package {
	p := newPackage(name)
	err := filepath.WalkDir(dir, func(file string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		info, err := entry.Info()
		if name := cmp.Or(strings.TrimPrefix(file[len(dir):], "/"), "."); err == nil && p.admit(name, info.Mode(), info.Size()) {
			p.files[name], err = os.ReadFile(file)
		}
		if p.full() {
			return fs.SkipAll
		}
		return err
	})
	if err != nil {
		p.fault("scan.error", "", 0, err.Error())
	}
	p.parse()
	return p
}

// readTree reads a package as it was committed.
func (c clone) readTree(ctx context.Context, name, tree string) (*Package, error) {
	entries, err := c.list(ctx, tree, "-r")
	if err != nil {
		return nil, err
	}
	p := newPackage(name)
	var ids, names []string
	for _, e := range entries {
		var mode fs.FileMode
		if e.mode == "120000" {
			mode = fs.ModeSymlink
		} else if e.kind != "blob" {
			mode = fs.ModeIrregular
		}
		if p.admit(e.path, mode, e.size) {
			ids, names = append(ids, e.id), append(names, e.path)
		}
	}
	err = c.blobs(ctx, ids, MaxFileSize, func(i int, data []byte) {
		if p.files[names[i]] = data; data == nil {
			p.fault("scan.error", names[i], 0, "is missing from the clone")
		}
	})
	p.parse()
	return p, err
}

// parse reads the manifest, and checks the files that it names.
func (p *Package) parse() {
	faulty := func(file string) bool {
		return p.full() || slices.ContainsFunc(p.faults, func(i Issue) bool { return i.File == file })
	}
	if !p.has(manifest.File) {
		if !faulty(manifest.File) {
			p.fault("manifest.schema", manifest.File, 0, "is missing")
		}
		return
	}
	var err error
	p.Manifest, err = manifest.Parse("", p.text(manifest.File))
	if bad, ok := errors.AsType[*manifest.Error](err); ok {
		message := strings.TrimPrefix(bad.Key+": "+bad.Message, ": ")
		p.fault("manifest.schema", manifest.File, bad.Line, strings.TrimSuffix(message+"; "+bad.Hint, "; "))
		return
	}
	for _, key := range manifest.PathKeys {
		for _, n := range values(p.supplied(key)) {
			switch file := path.Clean(n.Text); {
			case faulty(file):
			case key == "skill_paths" && (file == "." || p.HasDir(file)):
			case key == "skill_paths" || !p.has(file):
				p.fault("package.missing-file", manifest.File, n.Line, fmt.Sprintf("%s names %q, which the package does not have", key, n.Text))
			case strings.TrimSpace(p.text(file)) == "":
				p.fault("package.empty-file", manifest.File, n.Line, fmt.Sprintf("%s names %q, which is empty", key, n.Text))
			}
		}
	}
}

// values is a list's items, or a value by itself.
func values(n *tomldoc.Node) []*tomldoc.Node {
	switch {
	case n == nil:
		return nil
	case n.Type == tomldoc.List:
		return n.Items
	}
	return []*tomldoc.Node{n}
}

func (p *Package) supplied(key string) *tomldoc.Node { return p.Manifest.Root.Get("harness").Get(key) }

func (p *Package) has(file string) bool {
	_, ok := p.files[file]
	return ok
}

// HasDir reports whether any file is under dir.
func (p *Package) HasDir(dir string) bool {
	for file := range p.files {
		if strings.HasPrefix(file, dir+"/") {
			return true
		}
	}
	return false
}

// text is a file as the config loader would read it.
func (p *Package) text(file string) string { return tomldoc.DecodeText(p.files[file]) }

// refusal says why the package cannot be installed, if it cannot.
func (p *Package) refusal(source manifest.Source) error {
	if len(p.faults) == 0 {
		return nil
	}
	return problem.Newf(CodeBadPackage, "%s@%s cannot be used:%s", source.Ref(), Short(source.SHA), itemize(p.faults)).
		Fix("choose another version, or tell its author, who can see this with `harness stable lint`")
}

// itemize puts each of the first few items on a line of its own.
func itemize[T fmt.Stringer](items []T) string {
	const most = 20
	var text strings.Builder
	for _, item := range items[:min(len(items), most)] {
		text.WriteString("\n  " + strings.ReplaceAll(item.String(), "\n", " "))
	}
	if len(items) > most {
		fmt.Fprintf(&text, "\n  and %d more", len(items)-most)
	}
	return text.String()
}
