package logs

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"sync"
	"time"
)

const (
	// calm is how long a log must go without rotating, or the fleet without a run ending, before the files are
	// compressed. In a flood or a burst of runs, retention drops most of them sooner, and the work is saved.
	calm = 2 * time.Second
	// maxUnsealed is how many files of runs may wait for that.
	maxUnsealed = 512
)

// Archiver prunes and compresses finished files in the background. It has no goroutine while idle.
type Archiver struct {
	compress  bool
	onTrouble func(error)
	ctx       context.Context
	cancel    context.CancelFunc
	work      sync.WaitGroup
	packing   sync.Mutex // one file at a time

	mu     sync.Mutex
	timers map[string]*time.Timer // by log, and one for runs
	failed []string               // tried again with the next file
	ended  []string               // files of runs, which wait for calm
}

// NewArchiver returns an Archiver that reports its failures to onTrouble.
func NewArchiver(compress bool, onTrouble func(error)) *Archiver {
	a := &Archiver{compress: compress, onTrouble: onTrouble, timers: map[string]*time.Timer{}}
	a.ctx, a.cancel = context.WithCancel(context.Background())
	return a
}

// Seal soon compresses the files of a run that has ended. Missing ones are passed over.
func (a *Archiver) Seal(paths ...string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if len(a.ended) < maxUnsealed {
		a.whenCalm("", func() {
			a.mu.Lock()
			ended := a.ended
			a.ended = nil
			a.mu.Unlock()
			a.packAll(ended)
		})
	}
	if a.compress {
		a.ended = append(a.ended, paths...)
	}
}

// whenCalm runs job once it has not been asked for a while. It needs mu.
func (a *Archiver) whenCalm(key string, job func()) {
	if timer := a.timers[key]; timer != nil {
		timer.Reset(calm)
	} else if a.compress {
		a.timers[key] = time.AfterFunc(calm, func() { a.spawn(job) })
	}
}

func (a *Archiver) packAll(paths []string) {
	if !a.compress {
		return
	}
	a.spawn(func() {
		a.packing.Lock()
		defer a.packing.Unlock()
		a.mu.Lock()
		todo := append(a.failed, paths...)
		a.failed = nil
		a.mu.Unlock()
		for _, path := range todo {
			if err := pack(a.ctx, path); err != nil && a.ctx.Err() == nil && !errors.Is(err, fs.ErrNotExist) {
				a.onTrouble(fmt.Errorf("compress %s: %w", path, err))
				a.mu.Lock()
				a.failed = append(a.failed, path)
				a.mu.Unlock()
			}
		}
	})
}

// Sweep takes up the rotated files under dir that an earlier daemon left plain.
func (a *Archiver) Sweep(dir string) {
	a.spawn(func() {
		_ = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
			if stem, _, ok := parseRotated(filepath.Base(path)); ok && filepath.Ext(path) == logSuffix {
				a.rotated(filepath.Join(filepath.Dir(path), stem+logSuffix))
			}
			return a.ctx.Err()
		})
	})
}

// SweepRuns seals the files under dir that finished accepts.
func (a *Archiver) SweepRuns(dir string, finished func(path string) bool) {
	a.spawn(func() {
		var leftovers []string
		_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Type().IsRegular() && finished(path) {
				leftovers = append(leftovers, path)
			}
			return a.ctx.Err()
		})
		if len(leftovers) > 0 {
			a.Seal(leftovers...)
		}
	})
}

// Close abandons the work in hand, which leaves plain files, and waits for it to stop.
func (a *Archiver) Close() {
	a.mu.Lock()
	a.cancel()
	for _, timer := range a.timers {
		timer.Stop()
	}
	a.mu.Unlock()
	a.work.Wait()
}

func (a *Archiver) spawn(job func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.ctx.Err() == nil {
		a.work.Go(job)
	}
}

func (a *Archiver) rotated(log string) {
	a.spawn(func() { a.prune(log) })
	a.mu.Lock()
	defer a.mu.Unlock()
	a.whenCalm(log, func() { a.packAll(a.prune(log)) })
}

// prune deletes the oldest rotated files and returns the paths of the rest.
func (a *Archiver) prune(log string) (kept []string) {
	stamps := rotations(log)
	for i, stamp := range stamps {
		p := part{log, stamp}
		if i >= len(stamps)-KeepRotated {
			kept = append(kept, p.path())
		} else if err := remove(p.path(), p.path()+zstdSuffix, p.times()); err != nil {
			a.onTrouble(err)
		}
	}
	return kept
}
