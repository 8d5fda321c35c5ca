package ledger

import (
	"encoding/binary"
	"math"
	"time"
)

// row is one gist in a digest. Its head has 16-bit fields, for a filter to read in passing, and the rest is varints.
type row []byte

// The fields of a row's head. Those after entryField are numbers in the digest's texts.
const (
	sizeField = iota
	entryField
	harnessField
	triggerField
	outcomeField
	modelField
	wordsField
	headFields

	headSize = 2 * headFields
)

func (r row) field(n int) int { return int(binary.LittleEndian.Uint16(r[2*n:])) }

func (r row) id() int64 { return (&numbers{data: r, at: headSize}).next() }

// add appends a row. numbered has the number of each of d's texts.
func (d *digest) add(entry int, g Gist, numbered map[string]int) {
	figures := appendNumbers(nil, g.ID, g.StartedAt.Unix(), int64(g.StartedAt.Nanosecond()), int64(g.Skipped), g.DurationMS,
		g.Tokens.Input, g.Tokens.Output, g.Tokens.CacheRead, g.Tokens.CacheWrite, int64(math.Float64bits(g.Cost)), int64(g.Known))
	head := []int{headSize + len(figures), entry}
	for _, text := range []string{g.Harness, string(g.Trigger), string(g.Outcome), g.Model, g.Words} {
		if _, known := numbered[text]; !known {
			numbered[text], d.texts = len(d.texts), append(d.texts, text)
		}
		head = append(head, numbered[text])
	}
	for _, n := range head {
		d.rows = binary.LittleEndian.AppendUint16(d.rows, uint16(n))
	}
	d.rows = append(d.rows, figures...)
}

// row is the row at an offset in d.rows, or nil at their end.
func (d *digest) row(at int) row {
	rest := row(d.rows[at:])
	if len(rest) < headSize || rest.field(sizeField) < headSize || rest.field(sizeField) > len(rest) {
		return nil
	}
	return rest[:rest.field(sizeField)]
}

func (d *digest) text(r row, field int) string { return d.texts[min(r.field(field), len(d.texts)-1)] }

func (d *digest) gist(r row) Gist {
	in := numbers{data: r, at: headSize}
	return Gist{
		Harness: d.text(r, harnessField), Trigger: Trigger(d.text(r, triggerField)), Outcome: Outcome(d.text(r, outcomeField)),
		Model: d.text(r, modelField), Words: d.text(r, wordsField),
		ID: in.next(), StartedAt: time.Unix(in.next(), in.next()).UTC(), Skipped: int(in.next()), DurationMS: in.next(),
		Tokens: Tokens{in.next(), in.next(), in.next(), in.next()}, Cost: math.Float64frombits(uint64(in.next())), Known: Known(in.next()),
	}
}
