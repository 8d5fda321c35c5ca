package logs

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

const (
	logSuffix   = ".log"
	zstdSuffix  = ".zst"
	timesSuffix = ".times"
	stampFormat = "20060102T150405.000"
)

// Exists reports whether the log is there, plain or compressed, or has rotated files.
func Exists(path string) bool {
	return exists(path) || exists(path+zstdSuffix) || len(rotations(path)) > 0
}

// Remove deletes a run's file in either form, with its times.
func Remove(path string) error { return remove(path, path+zstdSuffix, path+timesSuffix) }

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func remove(paths ...string) error {
	var failed []error
	for _, path := range paths {
		if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
			failed = append(failed, err)
		}
	}
	return errors.Join(failed...)
}

// part names one file of a log: the current one, or the one rotated out at stamp.
type part struct{ log, stamp string }

func (p part) path() string {
	if p.stamp == "" {
		return p.log
	}
	return strings.TrimSuffix(p.log, logSuffix) + "-" + p.stamp + logSuffix
}

// times is NAME.log.times for a current file and NAME-STAMP.times for a rotated one. The difference
// tells a's rotated file from the current log of a harness that is called a-STAMP.
func (p part) times() string {
	if p.stamp == "" {
		return p.log + timesSuffix
	}
	return strings.TrimSuffix(p.path(), logSuffix) + timesSuffix
}

// rotations lists the stamps of a log's rotated files, oldest first.
func rotations(path string) []string {
	stem, ok := strings.CutSuffix(filepath.Base(path), logSuffix)
	if !ok {
		return nil
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return nil
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(-1) // what could be read is all there is to show
	var stamps []string
	for _, name := range names {
		if owner, stamp, ok := parseRotated(name); ok && owner == stem && !slices.Contains(names, name+timesSuffix) {
			stamps = append(stamps, stamp)
		}
	}
	slices.Sort(stamps)
	return slices.Compact(stamps)
}

func parseRotated(name string) (stem, stamp string, ok bool) {
	name, ok = strings.CutSuffix(strings.TrimSuffix(name, zstdSuffix), logSuffix)
	dash := len(name) - len(stampFormat) - 1
	if !ok || dash < 1 || name[dash] != '-' {
		return "", "", false
	}
	_, err := time.Parse(stampFormat, name[dash+1:])
	return name[:dash], name[dash+1:], err == nil
}

func newest(stamps []string) string {
	if len(stamps) == 0 {
		return ""
	}
	return stamps[len(stamps)-1]
}

// create opens a private file, making its directory if need be.
func create(path string, flag int) (*os.File, error) {
	file, err := openFile(path, flag|os.O_CREATE)
	if errors.Is(err, fs.ErrNotExist) {
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return nil, err
		}
		return openFile(path, flag|os.O_CREATE)
	}
	return file, err
}

// openFile is os.OpenFile without the five system calls in which that learns that a file cannot be polled.
func openFile(path string, flag int) (*os.File, error) {
	for {
		fd, err := syscall.Open(path, flag|syscall.O_CLOEXEC, 0o600)
		if err == nil {
			return os.NewFile(uintptr(fd), path), nil
		} else if !errors.Is(err, syscall.EINTR) {
			return nil, &fs.PathError{Op: "open", Path: path, Err: err}
		}
	}
}
