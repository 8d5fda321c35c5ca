package logs

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/fsnotify/fsnotify"

	"harness/internal/redact"
)

// Follow sends the lines after cursor that match q.Grep, cleaned and masked, as they are written.
// When ctx ends it sends what is already there and returns nil. The text is valid during the call.
func Follow(ctx context.Context, path string, cursor Cursor, q Query, send func([]byte) error) error {
	watcher, err := fsnotify.NewWatcher()
	if err != nil {
		return fmt.Errorf("follow %s: %w (raise fs.inotify.max_user_instances)", path, err)
	}
	defer watcher.Close()
	f := follower{path: path, cursor: cursor, grep: newGrep(q.Grep), send: send, buffer: make([]byte, 64<<10), watcher: watcher}
	defer func() { f.current.close() }()
	for {
		last := ctx.Err() != nil
		again, err := f.catchUp()
		if err != nil || last {
			return err
		}
		if !again {
			select {
			case <-watcher.Events:
			case <-watcher.Errors: //nolint:errcheck // an overflow is as good a cue as any
			case <-ctx.Done():
			}
		}
	}
}

type follower struct {
	path    string
	cursor  Cursor
	grep    *grep
	send    func([]byte) error
	watcher *fsnotify.Watcher
	current *content // the file that cursor is in, while that is the current one
	buffer  []byte
	carry   redact.Carry
}

// catchUp sends what there is, and says whether to look again without waiting.
func (f *follower) catchUp() (again bool, err error) {
	if f.current == nil || !f.current.isAt(f.path) {
		if again, err = f.reopen(); err != nil || f.current == nil {
			return again, err
		}
	}
	if f.current.plain {
		info, err := f.current.file.Stat()
		if err != nil {
			return false, err
		}
		f.current.size = info.Size()
	}
	if f.current.size < f.cursor.Offset {
		f.cursor.Offset = 0
	}
	return again, f.copy(f.current, !f.current.plain)
}

// reopen reads through the files that rotated since the cursor, and opens the current one.
func (f *follower) reopen() (again bool, err error) {
	current, stamps, err := openCurrent(f.path, true)
	if err != nil {
		return false, err
	}
	previous := f.current
	defer previous.close()
	f.current = current
	if previous != nil && previous.plain {
		// The open file can be finished even if retention has dropped it.
		if info, err := previous.file.Stat(); err == nil {
			previous.size = info.Size()
		}
		if err := f.copy(previous, true); err != nil {
			return false, err
		}
		if current == nil || current.plain {
			f.cursor.Offset = 0
			for _, stamp := range stamps {
				if stamp > f.cursor.After {
					if !f.outrun(stamps) || previous.isAt(part{f.path, stamp}.path()) {
						f.cursor.After = stamp
					}
					break
				}
			}
		}
	}
	if f.outrun(stamps) && previous != nil && stamps[0] > f.cursor.After {
		if err := f.send(Note(time.Now(), "the log outran this reader: lines may be missing here")); err != nil {
			return false, err
		}
	}
	for _, stamp := range stamps {
		if stamp <= f.cursor.After {
			continue
		}
		c, err := openContent(part{f.path, stamp}.path())
		if err == nil {
			err = f.copy(c, true)
			c.close()
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return false, err
		}
		f.cursor = Cursor{After: stamp}
	}
	return f.watch()
}

// watch comes after the file is opened and asks for another look, which finds any write or rotation
// between the two. The directory is watched only while there is no file, because every harness writes there.
func (f *follower) watch() (again bool, err error) {
	for _, watched := range f.watcher.WatchList() {
		_ = f.watcher.Remove(watched) // it may have gone by itself
	}
	if f.current != nil && f.current.plain {
		if err = f.watcher.Add(f.path); err == nil || errors.Is(err, fs.ErrNotExist) {
			return true, nil
		}
	} else {
		dir := filepath.Dir(f.path)
		if err = errors.Join(os.MkdirAll(dir, 0o700), f.watcher.Add(dir)); err == nil {
			return exists(f.path), nil
		}
	}
	return false, fmt.Errorf("follow %s: %w", f.path, err)
}

// outrun reports whether retention may have dropped files that the cursor has not reached.
func (f *follower) outrun(stamps []string) bool {
	return len(stamps) >= KeepRotated && stamps[0] > f.cursor.After
}

// copy sends the lines of c from the cursor on. Half a line waits, unless the file is finished.
func (f *follower) copy(c *content, finished bool) error {
	for f.cursor.Offset < c.size {
		n, err := c.ReadAt(f.buffer[:min(int64(len(f.buffer)), c.size-f.cursor.Offset)], f.cursor.Offset)
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		whole := bytes.LastIndexByte(f.buffer[:n], '\n') + 1
		if whole == 0 {
			full := n == len(f.buffer)
			if full && n < maxLine {
				f.buffer = make([]byte, 2*n)
				continue
			}
			if n == 0 || !full && !finished {
				return nil
			}
			whole = n
		}
		f.cursor.Offset += int64(whole)
		if text := f.grep.filter(show(f.buffer[:whole], &f.carry)); len(text) > 0 {
			if err := f.send(text); err != nil {
				return err
			}
		}
	}
	return nil
}
