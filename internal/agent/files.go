package agent

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"fmt"
	"syscall"
)

// create opens a private file for writing, and makes its directory if need be.
func create(path string, flag int) (*os.File, error) {
	flag |= os.O_WRONLY | os.O_CREATE
	file, err := os.OpenFile(path, flag, 0o600)
	if errors.Is(err, fs.ErrNotExist) && os.MkdirAll(filepath.Dir(path), 0o700) == nil {
		return os.OpenFile(path, flag, 0o600)
	}
	return file, err
}

// replace swaps a file's content atomically. It does not sync: nothing here needs to outlive a power cut.
func replace(path string, data []byte) error {
	file, err := create(path+".tmp", os.O_TRUNC)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	if err = errors.Join(err, file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}

// openRegular opens a file that an agent controls. It must not be able to block us with a FIFO.
func openRegular(path string) (*os.File, int64, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, 0, err
	}
	info, err := file.Stat()
	if err == nil && !info.Mode().IsRegular() {
		err = fmt.Errorf("%s is not a regular file", path)
	}
	if err != nil {
		return nil, 0, errors.Join(err, file.Close())
	}
	return file, info.Size(), nil
}

// readSmall returns a file of settings or status.
func readSmall(path string) (text string, found bool) {
	file, size, err := openRegular(path)
	if err != nil {
		return "", false
	}
	defer file.Close()
	return readLine(file, 0, size), true
}

// glob matches a pattern under a directory whose own name is taken literally.
func glob(dir, pattern string) []string {
	matches, _ := fs.Glob(os.DirFS(dir), pattern)
	for i, match := range matches {
		matches[i] = filepath.Join(dir, match)
	}
	return matches
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
