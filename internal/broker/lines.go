package broker

import (
	"bytes"
	"slices"
	"sync"

	"harness/internal/logs"
	"harness/internal/redact"
)

// A longer line is broken, so that memory stays flat. Stdout may be JSON, which a break would ruin.
const (
	maxLogLine    = 64 << 10
	maxStdoutLine = 8 << 20
)

// lineBuffer joins rows or raw bytes into logical lines. Where it breaks them depends only on the
// output, never on how reads divided it.
type lineBuffer struct {
	kind   laneKind
	masker *redact.Masker
	carry  redact.Carry
	text   []byte // whole lines, then the start of the next
	whole  int
	lent   *batch
}

// batch is borrowed between one flush and the next, so that an idle lane holds none.
type batch [flushBytes + maxRead + 4*page]byte

var batches = sync.Pool{New: func() any { return new(batch) }}

func (b *lineBuffer) limit() int {
	if b.kind == stdoutLane {
		return maxStdoutLine
	}
	return maxLogLine
}

func (b *lineBuffer) borrow() {
	if b.lent == nil && len(b.text) < flushBytes {
		b.lent = batches.Get().(*batch)
		b.text = append(b.lent[:0], b.text...)
	}
}

func (b *lineBuffer) addRow(row []byte, wrapped bool) {
	b.borrow()
	b.text = append(b.text, row...)
	if !wrapped {
		b.text = append(b.text, '\n')
		b.whole = len(b.text)
	} else if len(b.text)-b.whole >= maxLogLine {
		b.breakLine()
	}
}

func (b *lineBuffer) addBytes(p []byte) {
	b.borrow()
	for len(p) > 0 {
		n := min(len(p), b.limit()-(len(b.text)-b.whole))
		if i := bytes.LastIndexByte(p[:n], '\n'); i >= 0 {
			b.whole = len(b.text) + i + 1
		}
		b.text, p = append(b.text, p[:n]...), p[n:]
		if len(b.text)-b.whole >= b.limit() {
			b.breakLine()
		}
	}
}

func (b *lineBuffer) breakLine() {
	cut := b.whole + b.masker.Cut(b.text[b.whole:])
	b.text, b.whole = slices.Insert(b.text, cut, '\n'), cut+1
}

func (b *lineBuffer) endLine() {
	if len(b.text) > b.whole {
		b.addRow(nil, false)
	}
}

// masked returns the whole lines as they are stored. It is called once before each discard.
func (b *lineBuffer) masked() []byte { return b.mask(b.text[:b.whole], &b.carry) }

func (b *lineBuffer) mask(text []byte, carry *redact.Carry) []byte {
	if b.kind == terminalLane || len(text) == 0 {
		return b.masker.Lines(text, carry)
	}
	text = logs.Cleaned(text)
	if b.kind == stderrLane {
		return b.masker.Lines(text, carry)
	}
	masked := make([]byte, 0, len(text))
	for line := range bytes.Lines(text) {
		masked = b.masker.AppendJSON(masked, line, carry)
	}
	return masked
}

// discard forgets the whole lines.
func (b *lineBuffer) discard() {
	rest := b.text[b.whole:]
	if len(rest) > page {
		if b.whole > 0 {
			b.text = b.text[:copy(b.text, rest)]
		}
	} else {
		b.text = append([]byte(nil), rest...)
		if b.lent != nil {
			batches.Put(b.lent)
			b.lent = nil
		}
	}
	b.whole = 0
}
