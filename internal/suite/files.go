package suite

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// fingerprint covers all that makes two episodes of a task comparable: its text and its files.
func (t *Task) fingerprint() (string, error) {
	sum := sha256.New()
	fmt.Fprintf(sum, "%q %q %g\n", t.Prompt, t.Check, t.CheckSeconds)
	if t.Files != "" {
		files := os.DirFS(t.Files)
		err := fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
			if err != nil {
				return err
			}
			return describeFile(sum, files, name, entry)
		})
		if err != nil {
			return "", fmt.Errorf("the files of task %s, in %s: %w", t.Name, t.Files, err)
		}
	}
	return fmt.Sprintf("%x", sum.Sum(nil)), nil
}

func describeFile(to io.Writer, files fs.FS, name string, entry fs.DirEntry) error {
	switch entry.Type() {
	case fs.ModeDir:
		_, err := fmt.Fprintf(to, "%q/\n", name)
		return err
	case fs.ModeSymlink:
		target, err := fs.ReadLink(files, name)
		fmt.Fprintf(to, "%q -> %q\n", name, target)
		return err
	case 0:
		info, err := entry.Info()
		if err != nil {
			return err
		}
		file, err := files.Open(name)
		if err != nil {
			return err
		}
		defer file.Close()
		fmt.Fprintf(to, "%q %d %t\n", name, info.Size(), info.Mode()&0o100 != 0)
		_, err = io.Copy(to, file)
		return err
	}
	return fmt.Errorf("%s is not a file, a directory or a link", name)
}

// furnish makes dir hold the task's files and nothing else.
func (t *Task) furnish(dir string) error {
	err := os.RemoveAll(dir)
	if errors.Is(err, fs.ErrPermission) { // as Go's module cache is, a directory may be read-only
		_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.IsDir() {
				_ = os.Chmod(path, 0o700) // the second removal reports what is still in the way
			}
			return nil
		})
		err = os.RemoveAll(dir)
	}
	if err == nil {
		err = os.Mkdir(dir, 0o700)
	}
	if err != nil || t.Files == "" {
		return err
	}
	return os.CopyFS(dir, os.DirFS(t.Files))
}
