package daemon

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/fsnotify/fsnotify"

	"harness/internal/api"
	"harness/systemd"
)

const debounce = 500 * time.Millisecond

// watchConfig reloads when the config or a drop-in has changed and then been left alone for a moment.
func (d *daemon) watchConfig(ctx context.Context) {
	watcher, err := fsnotify.NewWatcher()
	if err != nil {
		d.log.Error("cannot watch the config", "error", err)
		d.report("watch", api.Check{Name: "watch", Detail: "the config is not watched: ", Hint: "raise fs.inotify.max_user_instances, or use harness reload"}, err)
		return
	}
	defer watcher.Close()
	var settled <-chan time.Time
	for matters := d.watchFiles(watcher); ; {
		select {
		case event := <-watcher.Events:
			if event.Op != fsnotify.Chmod && matters(event.Name) {
				settled = time.After(debounce)
			}
		case err := <-watcher.Errors:
			d.log.Warn("changes to the config may have been missed; reading it again", "error", err)
			settled = time.After(debounce)
		case <-settled:
			matters = d.watchFiles(watcher)
			_ = d.reload(true) // it logs what went wrong
		case <-d.watchAgain:
			matters = d.watchFiles(watcher)
		case <-ctx.Done():
			return
		}
	}
}

// watchFiles watches directories, since editors replace files, and returns a test of the paths that matter.
// It follows links, and watches an ancestor in place of a directory that does not exist yet.
func (d *daemon) watchFiles(watcher *fsnotify.Watcher) (matters func(path string) bool) {
	cfg := d.currentConfig()
	files := append([]string{cfg.Path}, cfg.Files...)
	if cfg.DropInDir != "" {
		files = append(files, filepath.Join(cfg.DropInDir, "*.toml"))
	}
	for _, file := range files {
		if target, err := filepath.EvalSymlinks(file); err == nil && target != file {
			files = append(files, target)
		}
	}
	dirs := map[string]bool{}
	for _, file := range files {
		dir := filepath.Dir(file)
		for _, err := os.Stat(dir); err != nil && dir != filepath.Dir(dir); _, err = os.Stat(dir) {
			dir = filepath.Dir(dir)
		}
		dirs[dir] = true
	}
	for _, dir := range watcher.WatchList() {
		if !dirs[dir] {
			_ = watcher.Remove(dir) // it may have been deleted
		}
	}
	for dir := range dirs {
		if err := watcher.Add(dir); err != nil {
			d.log.Warn("cannot watch a config directory", "dir", dir, "error", err)
		}
	}
	return func(path string) bool {
		return filepath.Dir(path) == cfg.DropInDir && strings.HasSuffix(path, ".toml") ||
			slices.ContainsFunc(files, func(file string) bool { return systemd.Within(file, path) })
	}
}
