package ledger

import (
	"encoding/binary"
	"hash/fnv"
	"math"
	"time"
)

const entrySize = 64

// place is where a line lies.
type place struct {
	day    day
	offset int64
	length uint16
}

// entry indexes one line. It describes the run as it stood after that line,
// so that a filter can pass over a run without reading it.
type entry struct {
	place
	seq     int64
	first   int64 // the seq of the run's first line
	id      int64
	started int64  // Unix nanoseconds
	latest  uint32 // Unix seconds: no run up to this entry started later
	back    uint32 // entries back to this harness's previous one, or 0
	outcome uint16 // a tag
	trigger uint16 // a tag
	whole   bool
}

// tag shortens a word. Words may share one, so a match is checked against the record.
func tag[Word ~string](word Word) uint16 {
	h := fnv.New32a()
	_, _ = h.Write([]byte(word)) // cannot fail
	return uint16(h.Sum32() ^ h.Sum32()>>16)
}

// nanos is UnixNano that keeps the order of times outside its range.
func nanos(t time.Time) int64 { return int64(t.Sub(time.Unix(0, 0))) }

func seconds(t time.Time) uint32 { return uint32(min(max(t.Unix(), 0), math.MaxUint32)) }

// appendTo encodes e. The seed of the checksum ties it to its index and its number there.
func (e entry) appendTo(dst []byte, seed uint32) []byte {
	le, start := binary.LittleEndian, len(dst)
	for _, n := range [...]int64{e.offset, e.seq, e.first, e.id, e.started} {
		dst = le.AppendUint64(dst, uint64(n))
	}
	for _, n := range [...]uint32{uint32(e.day), e.latest, e.back} {
		dst = le.AppendUint32(dst, n)
	}
	var flags uint16
	if e.whole {
		flags = 1
	}
	for _, n := range [...]uint16{e.length, e.outcome, e.trigger, flags} {
		dst = le.AppendUint16(dst, n)
	}
	return le.AppendUint32(dst, checksum(seed, dst[start:]))
}

func (e *entry) decode(b []byte, seed uint32) (intact bool) {
	le := binary.LittleEndian
	e.offset, e.seq, e.first = int64(le.Uint64(b)), int64(le.Uint64(b[8:])), int64(le.Uint64(b[16:]))
	e.id, e.started = int64(le.Uint64(b[24:])), int64(le.Uint64(b[32:]))
	e.day, e.latest, e.back = day(le.Uint32(b[40:])), le.Uint32(b[44:]), le.Uint32(b[48:])
	e.length, e.outcome, e.trigger, e.whole = le.Uint16(b[52:]), le.Uint16(b[54:]), le.Uint16(b[56:]), b[58] == 1
	return le.Uint32(b[60:]) == checksum(seed, b[:60])
}
