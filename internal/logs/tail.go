package logs

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"regexp"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"harness/internal/redact"
)

const (
	// MaxTail bounds the text that one Tail returns; the newest lines are kept.
	MaxTail = 64 << 20
	// maxLine is where a reader breaks a line, to keep its memory flat on any file.
	maxLine = 8 << 20
	// keyContext is how far back the BEGIN line of a private key may lie, in a log that was not masked.
	keyContext = 8 << 10
)

// Query selects lines. The zero Query selects all.
type Query struct {
	Lines int            // the last so many of those that match
	Since time.Time      // to the second
	Grep  *regexp.Regexp // matched against each line as shown
	// OneRun says that the file never rotates, which spares listing the files of all the other runs.
	OneRun bool
}

// Cursor is a place in a log that outlasts rotation and compression. The zero Cursor is the beginning.
type Cursor struct {
	After  string // the file is the one that follows the rotation with this stamp
	Offset int64
}

// Tail returns the selected lines, cleaned and masked, and the place where they end. It reads backwards,
// so its cost follows what it returns and not what is kept. A missing log is empty.
func Tail(path string, q Query) (string, Cursor, error) {
	current, stamps, err := openCurrent(path, !q.OneRun)
	if err != nil {
		return "", Cursor{}, err
	}
	defer current.close()
	cursor := Cursor{After: newest(stamps)}
	t := newTail(q)
	if current != nil {
		err = t.read(part{log: path}, current)
		cursor.Offset = current.size
	}
	if err == nil && !t.done {
		err = t.readRotated(path, stamps)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) { // else retention has just dropped the rest
		return "", Cursor{}, err
	}
	slices.Reverse(t.blocks)
	return string(bytes.Join(t.blocks, nil)), cursor, nil
}

// tail gathers the selected lines, newest first.
type tail struct {
	Query
	grep         *grep
	blocks       [][]byte
	lines, bytes int
	done         bool
	unwanted     atomic.Bool // newer files had enough
}

func newTail(q Query) *tail { return &tail{Query: q, grep: newGrep(q.Grep)} }

// readRotated goes on through the rotated files. A search may need them all, so it reads them side by side.
func (t *tail) readRotated(path string, stamps []string) error {
	var older []*tail
	var results []func() error
	for _, stamp := range slices.Backward(stamps) {
		o := newTail(t.Query)
		o.lines, o.bytes = t.lines, t.bytes
		result := sync.OnceValue(func() error { return o.readPart(part{path, stamp}) })
		if older, results = append(older, o), append(results, result); t.Grep != nil {
			go result() //nolint:errcheck // it is asked again below
			defer o.unwanted.Store(true)
		}
	}
	for i, o := range older {
		err := results[i]()
		for _, block := range o.blocks {
			t.take(block)
		}
		if err != nil || t.done || o.done {
			return err
		}
	}
	return nil
}

func (t *tail) readPart(p part) error {
	c, err := openContent(p.path())
	if err != nil {
		return err
	}
	defer c.close()
	return t.read(p, c)
}

func (t *tail) read(p part, c *content) error {
	var floor int64
	if !t.Since.IsZero() {
		floor = offsetSince(p.times(), c, t.Since)
	}
	// A write in progress shows as half a line, which is left for the next reader.
	growing := p.stamp == "" && c.plain && time.Since(c.modified).Abs() < time.Second
	window := int64(32 << 10)
	var buffer []byte
	for end := c.size; end > floor && !t.done && !t.unwanted.Load(); window = max(window, min(window*2, frameSize)) {
		from := max(end-window, 0)
		buffer = slices.Grow(buffer[:0], int(end-from))
		text := buffer[:end-from]
		if _, err := c.ReadAt(text, from); errors.Is(err, io.EOF) {
			break // emptied under us
		} else if err != nil {
			return err
		}
		if whole := bytes.LastIndexByte(text, '\n') + 1; growing && end == c.size && (whole > 0 || from == 0) {
			text, c.size, end = text[:whole], from+int64(whole), from+int64(whole)
		}
		start := min(int(floor-from), len(text))
		if start < 0 || start < keyContext && from > 0 {
			start = max(min(keyContext, len(text)-1), 0)
			if i := bytes.IndexByte(text[start:], '\n'); i >= 0 && start+i+1 < len(text) {
				start += i + 1
			} else if window < maxLine {
				window *= 2
				continue
			}
		}
		var carry redact.Carry
		show(text[:start], &carry)
		t.take(t.grep.filter(show(text[start:], &carry)))
		end = from + int64(start)
	}
	t.done = t.done || floor > 0
	return nil
}

// take keeps as many of the last lines of text as are still wanted.
func (t *tail) take(text []byte) {
	start := len(text)
	for start > 0 && !t.done {
		start = bytes.LastIndexByte(text[:start-1], '\n') + 1
		t.lines++
		t.done = t.lines == t.Lines || t.bytes+len(text)-start >= MaxTail
	}
	t.blocks = append(t.blocks, bytes.Clone(text[start:]))
	t.bytes += len(text) - start
}
