package logs

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"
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
}

// Cursor is a place in a log that outlasts rotation and compression. The zero Cursor is the beginning.
type Cursor struct {
	After  string // the file is the one that follows the rotation with this stamp
	Offset int64
}

// Tail returns the selected lines, cleaned and masked, and the place where they end. It reads backwards,
// so its cost follows what it returns and not what is kept. A missing log is empty.
func Tail(path string, q Query) (string, Cursor, error) {
	current, stamps, err := openCurrent(path)
	if err != nil {
		return "", Cursor{}, err
	}
	defer current.close()
	cursor := Cursor{After: newest(stamps)}
	t := tail{Query: q}
	if current != nil {
		err = t.read(part{log: path}, current)
		cursor.Offset = current.size
	}
	for _, stamp := range slices.Backward(stamps) {
		if err != nil || t.done {
			break
		}
		p := part{path, stamp}
		var c *content
		if c, err = openContent(p.path()); err == nil {
			err = t.read(p, c)
			c.close()
		}
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) { // else retention has just dropped the rest
		return "", Cursor{}, err
	}
	slices.Reverse(t.blocks)
	return strings.Join(t.blocks, ""), cursor, nil
}

// openCurrent opens the current file, nil if there is none, and lists the rotations that precede it.
func openCurrent(path string) (*content, []string, error) {
	for {
		c, err := openContent(path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, nil, err
		}
		stamps := rotations(path)
		if c == nil || !c.plain || c.isAt(path) {
			return c, stamps, nil
		}
		c.close()
	}
}

func (c *content) isAt(path string) bool {
	opened, err := c.file.Stat()
	named, namedErr := os.Stat(path)
	return err == nil && namedErr == nil && os.SameFile(opened, named)
}

type tail struct {
	Query
	blocks       []string // newest first
	lines, bytes int
	done         bool
}

func (t *tail) read(p part, c *content) error {
	var floor int64
	if !t.Since.IsZero() {
		floor = offsetSince(p.times(), c, t.Since)
	}
	// A write in progress shows as half a line, which is left for the next reader.
	growing := p.stamp == "" && c.plain && time.Since(c.modified).Abs() < time.Second
	window := int64(32 << 10)
	for end := c.size; end > floor && !t.done; window = min(window*2, maxLine) {
		from := max(end-window, 0)
		text := make([]byte, end-from)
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
				continue
			}
		}
		var carry redact.Carry
		show(text[:start], &carry)
		t.take(t.filter(show(text[start:], &carry)))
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
	t.blocks = append(t.blocks, string(text[start:]))
	t.bytes += len(text) - start
}

// show makes stored lines safe to print. Our own files already are; others' may not be.
func show(text []byte, carry *redact.Carry) []byte {
	clean := AppendClean(make([]byte, 0, len(text)+1), text)
	if len(clean) > 0 && clean[len(clean)-1] != '\n' {
		clean = append(clean, '\n')
	}
	var shapes *redact.Masker
	if trial := *carry; bytes.Equal(shapes.Lines(clean, &trial), clean) {
		*carry = trial
		return clean
	}
	var masked []byte
	for line := range bytes.Lines(clean) {
		masked = shapes.AppendJSON(masked, line, carry)
	}
	return masked
}

// filter keeps the matching lines, in place.
func (q Query) filter(text []byte) []byte {
	if q.Grep == nil {
		return text
	}
	kept := text[:0]
	for line := range bytes.Lines(text) {
		if q.Grep.Match(line[:len(line)-1]) {
			kept = append(kept, line...)
		}
	}
	return kept
}
