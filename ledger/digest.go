package ledger

import (
	"encoding/binary"
	"fmt"
	"path/filepath"
	"strings"
)

// blockEntries is how many entries one digest covers. Entries are only appended, so a full block never changes.
const blockEntries = 1 << 10

// digest sums up a block: the gist of each run, as the run's last entry in the block left it.
type digest struct {
	days    []blockDay
	carried []int64 // entries of runs that may have begun before the block, whose older entries they replace
	texts   []string
	rows    []byte
}

// blockDay is the first entry that a day file has in a block. Here and in a digest, entries count from the block's start.
type blockDay struct {
	day   day
	entry int64
}

func (es entries) digestPath(block int64) string {
	return filepath.Join(es.dir, indexDir, fmt.Sprintf("%08x-%d.digest", es.Generation, block))
}

func appendNumbers(dst []byte, numbers ...int64) []byte {
	for _, n := range numbers {
		dst = binary.AppendUvarint(dst, uint64(n))
	}
	return dst
}

// numbers reads what appendNumbers wrote. Past the end it gives zeros.
type numbers struct {
	data []byte
	at   int
}

func (in *numbers) next() int64 {
	n, size := binary.Uvarint(in.data[in.at:])
	in.at += max(size, 0)
	return int64(n)
}

func (d *digest) encode() []byte {
	data := appendNumbers(nil, int64(len(d.days)), int64(len(d.carried)), int64(len(d.texts)))
	for _, first := range d.days {
		data = appendNumbers(data, int64(first.day), first.entry)
	}
	data = appendNumbers(data, d.carried...)
	joined := strings.Join(d.texts, "")
	data = append(appendNumbers(data, int64(len(joined))), joined...)
	for _, text := range d.texts {
		data = appendNumbers(data, int64(len(text)))
	}
	return append(data, d.rows...)
}

// decode reuses d's memory, and keeps data. The strings are copies.
func (d *digest) decode(data []byte) (ok bool) {
	in := numbers{data: data}
	days, carried, texts := in.next(), in.next(), in.next()
	if texts <= 0 || max(days, carried, texts) > int64(len(data)) {
		return false
	}
	d.days, d.carried, d.texts = d.days[:0], d.carried[:0], d.texts[:0]
	for range days {
		d.days = append(d.days, blockDay{day(in.next()), in.next()})
	}
	for range carried {
		d.carried = append(d.carried, in.next())
	}
	size := in.next()
	if uint64(size) > uint64(len(data)-in.at) {
		return false
	}
	joined := string(data[in.at:][:size])
	for in.at += len(joined); texts > 0; texts-- {
		if size = in.next(); uint64(size) > uint64(len(joined)) {
			return false
		}
		d.texts, joined = append(d.texts, joined[:size]), joined[size:]
	}
	d.rows = data[in.at:]
	return true
}
