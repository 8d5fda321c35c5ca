// Package durable replaces a file so that a power failure leaves the old one or the new one.
package durable

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
)

// WriteFile replaces path with data, mode 0600. The change is on disk when it returns.
func WriteFile(path string, data []byte) error {
	parent := filepath.Dir(path)
	if err := renameio.WriteFile(path, data, 0o600, renameio.WithTempDir(parent), renameio.WithStaticPermissions(0o600)); err != nil {
		return err
	}
	return SyncDir(parent)
}

// SyncDir puts the names in a directory on disk.
func SyncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
