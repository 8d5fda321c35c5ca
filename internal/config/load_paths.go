package config

import (
	"path/filepath"
	"strings"

	"harness/internal/config/keys"
)

// expandHome expands a leading ~.
func (ld *loader) expandHome(path string) (string, error) {
	if path == "~" || strings.HasPrefix(path, "~/") {
		return filepath.Join(ld.layout.Home, path[1:]), nil
	}
	if strings.HasPrefix(path, "$HOME") || strings.HasPrefix(path, "${HOME}") {
		return path, &keys.Invalid{Message: "variables are not expanded in paths", Hint: "write ~ for the home directory"}
	}
	return path, nil
}

// anchor expands ~, and takes a relative path from the directory of the file being loaded.
func (ld *loader) anchor(path string) (string, error) {
	path, err := ld.expandHome(path)
	if !filepath.IsAbs(path) {
		path = filepath.Join(filepath.Dir(ld.doc.path), path)
	}
	return filepath.Clean(path), err
}
