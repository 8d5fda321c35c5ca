package config

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"harness/internal/config/keys"
	"harness/internal/config/tomldoc"
	"harness/internal/paths"
)

// ProjectFile is the name of a project's file.
const ProjectFile = "harness.toml"

// FindProject finds the nearest project file from cwd upward, as far as the home directory or /.
// The default global file and globalFile are never a project's, and nor is a stranger's in a directory such as /tmp.
func FindProject(cwd string, l paths.Layout, globalFile string) (path string, ok bool) {
	for dir := filepath.Clean(cwd); ; dir = filepath.Dir(dir) {
		path = filepath.Join(dir, ProjectFile)
		if info, err := os.Stat(path); err == nil && !info.IsDir() && !planted(path) && !SameFile(path, globalFile) && !SameFile(path, l.ConfigFile()) {
			return path, true
		}
		if dir == filepath.Dir(dir) || SameFile(dir, l.Home) {
			return "", false
		}
	}
}

// planted reports whether another user made path in a directory that everyone may write.
func planted(path string) bool {
	var file, dir syscall.Stat_t
	return syscall.Lstat(path, &file) == nil && int(file.Uid) != os.Geteuid() &&
		syscall.Stat(filepath.Dir(path), &dir) == nil && dir.Mode&syscall.S_IWOTH != 0 && file.Uid != dir.Uid
}

// SameFile reports whether two paths lead to one file that exists.
func SameFile(a, b string) bool {
	first, err := os.Stat(a)
	if err != nil {
		return false
	}
	second, err := os.Stat(b)
	return err == nil && os.SameFile(first, second)
}

// LoadProject reads a project file under c's adapters, limits and names. C may be nil. The error is Errors.
func (c *Config) LoadProject(path string, l paths.Layout) (*Project, error) {
	ld := newLoader(path, nil, l)
	own := ld.config
	if c != nil {
		own.Adapters, own.Daemon, own.private, own.outside = c.Adapters, c.Daemon, c.private, c.outside
	}
	root := filepath.Dir(own.Path)
	p := &Project{Name: defaultProjectName(root), Root: root, File: own.Path}
	ld.project = p
	if ld.open(p.File, projectFile) {
		ld.nameProject(c)
	}
	if err := ld.loadTables(); err != nil {
		return nil, err
	}
	p.Harnesses, p.Warnings = own.Harnesses, own.Warnings
	return p, nil
}

// ProjectName reads only the name from a project file, so that its members can be stopped while the rest is broken.
func ProjectName(path string) (string, error) {
	text, err := ReadText(path)
	if err != nil {
		return "", err
	}
	root, err := filepath.Abs(filepath.Dir(path))
	if name := tomldoc.Peek(text, "project", "name"); strings.TrimSpace(name) != "" {
		return name, err
	}
	return defaultProjectName(root), err
}

func defaultProjectName(root string) string { return cmp.Or(Slug(filepath.Base(root)), "unnamed") }

func (ld *loader) nameProject(global *Config) {
	p, line := ld.project, 0
	if n := ld.doc.root.Get("project").Get("name"); n != nil && n.Type == tomldoc.String && strings.TrimSpace(n.Text) != "" {
		p.Name, line = n.Text, n.Line
	}
	err := CheckName(p.Name)
	if p.Name == "scratch" {
		err = fmt.Errorf("%q is reserved", p.Name)
	} else if global != nil && global.Harness(p.Name) != nil {
		err = fmt.Errorf("%q is the name of a global harness", p.Name)
	}
	if err != nil {
		ld.errors = append(ld.errors, Error{File: p.File, Line: line, Key: "project.name", Message: err.Error(), Hint: "set another name under [project]"})
	}
}

func (ld *loader) loadProjectTable(n *tomldoc.Node) { keys.Decode(&ld.Decoder, n, new(Project)) }

// Slug lowers text and turns each run of anything but a-z and 0-9 into one dash, with none at the ends.
func Slug(text string) string {
	words := strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return !strings.ContainsRune(keys.Lower+keys.Digits, r) })
	return strings.Join(words, "-")
}

// IsProjectFile reports whether the file has a [project] table.
func IsProjectFile(path string) bool {
	text, _ := ReadText(path) // a file that cannot be read has none
	for e := range tomldoc.Scan(text) {
		if e.Path[0] == "project" {
			return true
		}
	}
	return false
}
