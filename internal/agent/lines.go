package agent

import (
	"bytes"
	"io"
	"iter"
	"sync"
)

const (
	chunkBytes   = 128 << 10
	maxLineBytes = 64 << 20 // a longer record is skipped
)

var chunks = sync.Pool{New: func() any { return new([chunkBytes]byte) }}

// cursor is a place in a file that is being appended to.
type cursor struct {
	Offset  int64 `json:"offset"` // where the next line starts
	scanned int64 // no line ends between Offset and here, so a long line written in pieces is scanned once
}

// lines yields the whole lines before size and moves past each.
func (c *cursor) lines(file io.ReaderAt, size int64) iter.Seq[string] {
	return func(yield func(string) bool) {
		chunk := chunks.Get().(*[chunkBytes]byte)
		defer chunks.Put(chunk)
		c.scanned = max(c.scanned, c.Offset)
		for c.scanned < size {
			n, _ := file.ReadAt(chunk[:min(chunkBytes, size-c.scanned)], c.scanned)
			if n == 0 {
				return
			}
			for rest := chunk[:n]; len(rest) > 0; {
				end := bytes.IndexByte(rest, '\n')
				if end < 0 {
					c.scanned += int64(len(rest))
					break
				}
				var line string
				if c.Offset == c.scanned {
					line = string(rest[:end])
				} else {
					line = readLine(file, c.Offset, c.scanned+int64(end))
				}
				rest = rest[end+1:]
				c.scanned += int64(end) + 1
				c.Offset = c.scanned
				if !yield(line) {
					return
				}
			}
		}
	}
}

// linesBackward yields the whole lines before size with their offsets, last first.
func linesBackward(file io.ReaderAt, size int64) iter.Seq2[int64, string] {
	return func(yield func(int64, string) bool) {
		chunk := chunks.Get().(*[chunkBytes]byte)
		defer chunks.Put(chunk)
		end := int64(-1) // of the line whose start is being looked for
		for size > 0 {
			from := max(0, size-chunkBytes)
			rest := chunk[:size-from]
			if _, err := file.ReadAt(rest, from); err != nil {
				return
			}
			for at := bytes.LastIndexByte(rest, '\n'); at >= 0; at = bytes.LastIndexByte(rest, '\n') {
				start := from + int64(at) + 1
				if end >= 0 && !yield(start, readLine(file, start, end)) {
					return
				}
				end, rest = start-1, rest[:at]
			}
			size = from
		}
		if end >= 0 {
			yield(0, readLine(file, 0, end))
		}
	}
}

func readLine(file io.ReaderAt, start, end int64) string {
	if end-start > maxLineBytes {
		return ""
	}
	line := make([]byte, end-start)
	n, _ := file.ReadAt(line, start)
	return string(line[:n])
}
