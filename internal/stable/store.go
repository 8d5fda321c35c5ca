// Package stable installs agent packages from git repositories, called stables.
//
// All that comes from a stable is untrusted: it is read as git objects, never checked out and never run.
package stable

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"harness/internal/config/manifest"
	"harness/internal/paths"
	"harness/internal/problem"
)

// The codes of this package's problems.
const (
	CodeBadName        = "bad_name"
	CodeBusy           = "store_busy"
	CodeGit            = "git_failed"
	CodeExists         = "stable_exists"
	CodeDiverged       = "stable_diverged"
	CodeUnknownStable  = "unknown_stable"
	CodeUnknownPackage = "unknown_package"
	CodeUnknownVersion = "unknown_version"
	CodeBadPackage     = "invalid_package"
	CodeNotInstalled   = "not_installed"
	CodeInUse          = "in_use"
	CodeOtherSource    = "other_source"
	CodeBlocked        = "blocked"
	CodeNeedsReview    = "needs_review"
	CodeUnconfirmed    = "not_confirmed"
)

// Store is one instance's clones and pins, and the config that refers to them.
type Store struct {
	Layout paths.Layout
	Config string // the global harness.toml
}

func (s Store) root() string { return filepath.Dir(manifest.PinsDir(s.Layout)) }

func (s Store) scratch() string { return filepath.Join(s.root(), "tmp") }

// lock makes the caller the store's one writer, with an empty scratch directory.
func (s Store) lock(ctx context.Context) (unlock func(), err error) {
	const patience, pause = 30 * time.Second, 50 * time.Millisecond
	if err := os.MkdirAll(s.root(), 0o700); err != nil {
		return nil, err
	}
	dir, err := os.Open(s.root())
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			dir.Close()
		}
	}()
	for start := time.Now(); ; time.Sleep(pause) { // a blocking flock could not be interrupted
		switch err := syscall.Flock(int(dir.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); {
		case err == nil:
			unlock = func() {
				_ = removeAll(s.scratch()) // the next writer tries again, and reports it
				dir.Close()
			}
			return unlock, errors.Join(removeAll(s.scratch()), os.Mkdir(s.scratch(), 0o700))
		case !errors.Is(err, syscall.EWOULDBLOCK):
			return nil, fmt.Errorf("lock %s: %w", s.root(), err)
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case time.Since(start) > patience:
			return nil, problem.New(CodeBusy, "another harness command is changing the package store").Fix("finish or end that command, then try again")
		}
	}
}

// discard takes a directory out of the store in one step, so that no half of it is ever seen. It needs the lock.
func (s Store) discard(dir string) error {
	if !exists(dir) {
		return nil
	}
	bin, err := os.MkdirTemp(s.scratch(), "old-")
	if err != nil {
		return err
	}
	if err := os.Chmod(dir, 0o700); err != nil { // moving a directory writes its ".."
		return err
	}
	return os.Rename(dir, filepath.Join(bin, "dir"))
}

// removeAll also removes read-only directories.
func removeAll(root string) error {
	_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error { // RemoveAll reports what matters
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	return os.RemoveAll(root)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// Target is a package as a command line names it.
type Target struct{ Stable, Package, Version string }

// ParseTarget reads STABLE/PACKAGE[@VERSION].
func ParseTarget(text string) (Target, error) {
	ref, version, versioned := strings.Cut(text, "@")
	stable, name, _ := strings.Cut(ref, "/")
	switch {
	case !manifest.IsName(stable) || !manifest.IsName(name):
		return Target{}, problem.Newf(CodeBadName, "%q is not STABLE/PACKAGE", ref).Fix("find one with: harness agent search")
	case versioned && (version == "" || version[0] == '-' || version[0] == '^'):
		return Target{}, problem.Newf(CodeBadName, "%q is not a version: it is empty, or starts with a dash or ^", version).Fix("name a tag, a branch or a commit")
	}
	return Target{stable, name, version}, nil
}

// Ref is STABLE/PACKAGE.
func (t Target) Ref() string { return t.Stable + "/" + t.Package }

// Short abbreviates a commit.
func Short(sha string) string { return sha[:min(len(sha), 12)] }
