package agent

import (
	"errors"
	"io/fs"
	"log/slog"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/fsnotify/fsnotify"
)

// watch is an interest in the files of one directory whose names begin with prefix.
type watch struct{ dir, prefix string }

type subscriber struct {
	tracker *Tracker
	prefix  string
}

// watcher shares one inotify instance among all trackers. It is made when first needed.
type watcher struct {
	log *slog.Logger

	mu     sync.Mutex
	notify *fsnotify.Watcher
	dirs   map[string]map[subscriber]bool
	warned bool
}

// retryWatch is how soon a tracker looks again when the kernel has no watch to give it.
const retryWatch = time.Second

// add subscribes t and returns the watch that was set: for a directory that does not exist yet,
// one on the nearest that does.
func (w *watcher) add(t *Tracker, dir, prefix string) watch {
	w.mu.Lock()
	defer w.mu.Unlock()
	var missing string
	for {
		resolved, err := filepath.EvalSymlinks(dir) // inotify knows a directory by one name only
		if err == nil {
			err = w.start(resolved)
		}
		if (errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)) && dir != filepath.Dir(dir) {
			missing, dir, prefix = dir, filepath.Dir(dir), filepath.Base(dir)
			continue
		}
		if err != nil {
			if !w.warned {
				w.log.Warn("cannot watch an agent's files, so they are polled; check fs.inotify.max_user_watches and max_user_instances", "dir", dir, "error", err)
			}
			w.warned = true
			t.lookAgain(retryWatch)
			return watch{}
		}
		if w.dirs[resolved] == nil {
			w.dirs[resolved] = map[subscriber]bool{}
		}
		w.dirs[resolved][subscriber{t, prefix}] = true
		if missing != "" && exists(missing+"/.") {
			t.wake("") // it appeared before the watch was set
		}
		return watch{resolved, prefix}
	}
}

func (w *watcher) start(dir string) (err error) {
	if w.notify == nil {
		if w.notify, err = fsnotify.NewWatcher(); err != nil {
			return err
		}
		go w.dispatch(w.notify)
	}
	return w.notify.Add(dir)
}

func (w *watcher) remove(t *Tracker, old watch) {
	w.mu.Lock()
	defer w.mu.Unlock()
	subscribers, ok := w.dirs[old.dir]
	delete(subscribers, subscriber{t, old.prefix})
	if ok && len(subscribers) == 0 {
		delete(w.dirs, old.dir)
		_ = w.notify.Remove(old.dir) // it is gone already if the directory is
	}
}

func (w *watcher) dispatch(notify *fsnotify.Watcher) {
	for {
		select {
		case event, open := <-notify.Events:
			if !open {
				return
			}
			w.deliver(event)
		case _, open := <-notify.Errors:
			if !open {
				return
			}
			w.wakeAll() // the queue overflowed
		}
	}
}

func (w *watcher) deliver(event fsnotify.Event) {
	name := filepath.Base(event.Name)
	if event.Op == fsnotify.Chmod || strings.HasSuffix(name, "-shm") { // our own reads of a database touch that
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	for s := range w.dirs[filepath.Dir(event.Name)] {
		if strings.HasPrefix(name, s.prefix) {
			s.tracker.wake(name)
		}
	}
	for s := range w.dirs[event.Name] { // the directory itself was moved or removed
		s.tracker.wake("")
	}
}

func (w *watcher) wakeAll() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, subscribers := range w.dirs {
		for s := range subscribers {
			s.tracker.wake("")
		}
	}
}

func (w *watcher) count() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return len(w.dirs)
}

func (w *watcher) close() error {
	w.mu.Lock()
	notify := w.notify
	w.notify = nil
	clear(w.dirs)
	w.mu.Unlock()
	if notify == nil {
		return nil
	}
	return notify.Close()
}
