package systemd

import (
	"errors"
	"io/fs"
	"path/filepath"
	"sync"

	"github.com/fsnotify/fsnotify"
)

// OOMWatcher hears from the kernel when it kills for memory. The zero value is ready.
type OOMWatcher struct {
	mu      sync.Mutex
	inotify *fsnotify.Watcher // made for the first cgroup
	watches sync.Map          // of *oomWatch, by the path of memory.events
}

type oomWatch struct {
	cgroup string
	kills  int
	killed func()
}

// Watch calls killed, which must not block, whenever a cgroup's count of kills has risen.
// A cgroup with no memory controller has no such count.
func (w *OOMWatcher) Watch(cgroup string, killed func()) (stop func(), err error) {
	path := filepath.Join(cgroupRoot(), cgroup, "memory.events")
	if cgroup == "" || !exists(path) {
		return func() {}, nil
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.inotify == nil {
		if w.inotify, err = fsnotify.NewWatcher(); err != nil {
			return func() {}, err
		}
		go w.listen(w.inotify)
	}
	inotify := w.inotify
	w.watches.Store(path, &oomWatch{cgroup: cgroup, killed: killed})
	if err = inotify.Add(path); errors.Is(err, fs.ErrNotExist) {
		err = nil // it has ended already
	}
	return func() {
		w.watches.Delete(path)
		_ = inotify.Remove(path) // it may have gone with its cgroup
	}, err
}

func (w *OOMWatcher) listen(inotify *fsnotify.Watcher) {
	for {
		select {
		case _, open := <-inotify.Errors: // a lost event is made up for by the next one, or by the exit record
			if !open {
				return
			}
		case event, open := <-inotify.Events:
			if !open {
				return
			}
			// The file also counts the times that a limit was only reached.
			if value, ok := w.watches.Load(event.Name); ok {
				watch := value.(*oomWatch)
				if kills := oomKills(watch.cgroup); kills > watch.kills {
					watch.kills = kills
					watch.killed()
				}
			}
		}
	}
}

// Close ends every watch.
func (w *OOMWatcher) Close() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.inotify == nil {
		return nil
	}
	return w.inotify.Close()
}
