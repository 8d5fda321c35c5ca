package logs

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/google/renameio/v2"
)

// pack replaces path by path.zst. At every instant one of the two is whole.
func pack(ctx context.Context, path string) error {
	source, err := os.Open(path)
	if err != nil {
		return err
	}
	defer source.Close()
	before, err := source.Stat()
	if err != nil {
		return err
	}
	// One fixed name, so that crashes cannot pile them up.
	target, err := create(filepath.Join(filepath.Dir(path), ".packing"), os.O_WRONLY|os.O_TRUNC)
	if err != nil {
		return err
	}
	defer os.Remove(target.Name())
	if err := errors.Join(compress(ctx, target, source, before.Size()), target.Sync(), target.Close()); err != nil {
		return err
	}
	if err := os.Chtimes(target.Name(), time.Time{}, before.ModTime()); err != nil {
		return err
	}
	if errors.Is(syscall.Flock(int(source.Fd()), syscall.LOCK_EX|syscall.LOCK_NB), syscall.EWOULDBLOCK) {
		return nil // a Writer has it open
	}
	if after, err := os.Stat(path); err != nil || after.Size() != before.Size() {
		return err // pruned or written meanwhile: the copy is of no use
	}
	if err := os.Rename(target.Name(), path+zstdSuffix); err != nil {
		return err
	}
	return os.Remove(path)
}

// openForAppend opens a file and keeps pack off it. A file that was sealed is made plain again first,
// since readers prefer the plain form and would lose sight of what the sealed one holds.
func openForAppend(path string) (*os.File, fs.FileInfo, error) {
	for {
		if err := unpack(path); err != nil {
			return nil, nil, err
		}
		file, err := create(path, os.O_WRONLY|os.O_APPEND)
		if err != nil {
			return nil, nil, err
		}
		_ = syscall.Flock(int(file.Fd()), syscall.LOCK_SH) // where there are no locks, pack still compares sizes
		info, err := file.Stat()
		if err == nil && info.Sys().(*syscall.Stat_t).Nlink > 0 {
			return file, info, nil
		}
		if _ = file.Close(); err != nil {
			return nil, nil, err
		}
	}
}

func unpack(path string) error {
	if !exists(path+zstdSuffix) || exists(path) {
		return nil
	}
	source, err := Open(path)
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), renameio.WithStaticPermissions(0o600))
	if err != nil {
		return err
	}
	defer target.Cleanup() //nolint:errcheck // only a temporary file is at stake
	if _, err := io.Copy(target, source); err != nil {
		return err
	}
	if err := target.CloseAtomicallyReplace(); err != nil {
		return err
	}
	return os.Remove(path + zstdSuffix)
}
