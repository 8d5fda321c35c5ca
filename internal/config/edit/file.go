// Package edit changes harness.toml and its drop-ins, and keeps every comment and byte that it does not change.
package edit

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/google/renameio/v2"

	"harness/internal/config"
	"harness/internal/config/tomldoc"
	"harness/internal/paths"
	"harness/internal/problem"
)

// CodeConflict is the problem code of a file that someone else changed during an edit.
const CodeConflict = "config_changed"

// File is one config file, edited in memory until Save.
type File struct {
	path, global string
	saved, text  string
	root         *tomldoc.Node // of text
}

// Open opens the global file. One that does not exist is empty.
func Open(path string) (*File, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	return open(path, path)
}

// OpenFor opens the file that declares a table such as {"harness", "web"}: a drop-in, or else the global file.
func OpenFor(global string, table []string, l paths.Layout) (*File, error) {
	global, err := filepath.Abs(global)
	if err != nil || len(table) < 2 {
		return Open(global)
	}
	return open(config.Declares(global, table[0], table[1], l), global)
}

func open(path, global string) (*File, error) {
	text, err := readExactly(path)
	if err != nil {
		return nil, err
	}
	root, syntax := tomldoc.Parse(text)
	if syntax != nil {
		return nil, config.Errors{{File: path, Line: syntax.Line, Column: syntax.Column, Message: syntax.Message, Hint: syntax.Hint}}
	}
	return &File{path: path, global: global, saved: text, text: text, root: root}, nil
}

// readExactly keeps the byte order mark that config.ReadText drops.
func readExactly(path string) (string, error) {
	if _, err := config.ReadText(path); errors.Is(err, fs.ErrNotExist) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	data, err := os.ReadFile(path)
	return string(data), err
}

// Path is the file that Save writes.
func (f *File) Path() string { return f.path }

// Bytes is the file as edited.
func (f *File) Bytes() []byte { return []byte(f.text) }

// Clone gives a copy on which to try an edit.
func (f *File) Clone() *File { return new(*f) }

// Table finds a table with its keys as written, or gives nil.
func (f *File) Table(table []string) *tomldoc.Node {
	n := f.root
	for _, key := range f.resolve(table) {
		n = n.Get(key)
	}
	return n
}

// preview loads the whole config as it would be after Save.
func (f *File) preview(l paths.Layout) (*config.Config, error) {
	return config.Preview(f.global, config.Draft{Path: f.path, Text: f.text, Root: f.root}, l)
}

// Check gives the errors that the edits would bring. Those that the config already has do not count, or a
// config with two faults could never be mended one at a time.
func (f *File) Check(l paths.Layout) error { return f.checkSince(f.saved, l) }

// CheckSince is Check for only the edits made since f was cloned from earlier.
func (f *File) CheckSince(earlier *File, l paths.Layout) error { return f.checkSince(earlier.text, l) }

func (f *File) checkSince(earlier string, l paths.Layout) error {
	_, err := f.preview(l)
	after, ok := errors.AsType[config.Errors](err)
	if !ok || len(after) > config.MaxErrors {
		return err
	}
	_, err = config.Preview(f.global, config.Draft{Path: f.path, Text: earlier}, l)
	before, _ := errors.AsType[config.Errors](err)
	after = slices.DeleteFunc(after, func(e config.Error) bool {
		return slices.ContainsFunc(before, func(old config.Error) bool { return old.File == e.File && old.Summary() == e.Summary() })
	})
	if len(after) > 0 {
		return after
	}
	return nil
}

// Save checks the edits, then replaces the file atomically. It follows a symlink and keeps the mode. It
// refuses if the file has changed since it was opened.
func (f *File) Save(l paths.Layout) error {
	if f.text == f.saved {
		return nil
	}
	if len(f.text) > config.MaxFileSize {
		return problem.Newf(config.ErrorCode, "%s would be larger than %s", f.path, config.FormatSize(config.MaxFileSize)).Fix("move some tables to drop-ins")
	}
	if err := f.Check(l); err != nil {
		return err
	}
	if err := f.write(); err != nil {
		return fmt.Errorf("write %s: %w", f.path, err)
	}
	f.saved = f.text
	return nil
}

func (f *File) write() error {
	target, err := filepath.EvalSymlinks(f.path)
	if _, missing := os.Lstat(f.path); errors.Is(missing, fs.ErrNotExist) {
		target, err = f.path, os.MkdirAll(filepath.Dir(f.path), 0o700)
	}
	if err != nil {
		return err
	}
	// The lock is on the directory, as the file itself is replaced.
	dir, err := os.Open(filepath.Dir(target))
	if err != nil {
		return err
	}
	defer dir.Close()
	if err := syscall.Flock(int(dir.Fd()), syscall.LOCK_EX); err != nil {
		return err
	}
	if now, err := readExactly(target); err != nil {
		return err
	} else if now != f.saved {
		return problem.New(CodeConflict, "it changed during the edit").Fix("try again")
	}
	err = renameio.WriteFile(target, f.Bytes(), 0o600, renameio.WithTempDir(dir.Name()), renameio.WithExistingPermissions())
	if err != nil {
		return err
	}
	return dir.Sync()
}
