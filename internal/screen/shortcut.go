package screen

import (
	"encoding/binary"
	"math/bits"
)

// Coloured output repeats a few SGR sequences between a few pens. Remembering where each one led
// spares parsing it and looking the pen up.
const (
	shortcutBits = 9
	// A screen that has seen fewer SGR sequences than this does not pay for the table.
	shortcutsAfter = 1024
)

// shortcut is one SGR sequence, without its CSI, and the pen ids before and after it.
type shortcut struct {
	text     [2]uint64
	from, to uint32
	pen      pen // that to stands for
}

type shortcuts struct {
	table *[1 << shortcutBits]shortcut
	seen  int
}

// readSequence is readControl, by a shortcut if p starts with an SGR sequence of at most 18 bytes.
func (s *Screen) readSequence(p []byte) int {
	if len(p) < 18 || p[1] != '[' {
		return s.readControl(p)
	}
	// Of the bytes that belong in a CSI sequence, only the final one has this bit.
	const letters = 0x4040404040404040
	low, high := binary.LittleEndian.Uint64(p[2:]), uint64(0)
	end := bits.TrailingZeros64(low & letters)
	if end < 64 {
		low &= low&letters ^ (low&letters - 1)
	} else {
		high = binary.LittleEndian.Uint64(p[10:])
		end = bits.TrailingZeros64(high&letters) & 63
		high &= 1<<(end+1) - 1
		end += 64
	}
	n := end/8 + 3
	if p[n-1] != 'm' || p[2] >= '<' && n > 3 {
		return s.readControl(p)
	}
	if s.shortcuts.table == nil {
		if s.shortcuts.seen++; s.shortcuts.seen == shortcutsAfter {
			s.shortcuts.table = new([1 << shortcutBits]shortcut)
		}
		return s.readControl(p)
	}
	if s.ink == noInk || s.crowded() {
		s.loadInk()
	}
	from := uint32(s.ink >> penShift)
	entry := &s.shortcuts.table[(low+high*31+uint64(from)<<1)*0x9e3779b97f4a7c15>>(64-shortcutBits)]
	if entry.text[0] == low && entry.text[1] == high && entry.from == from {
		s.ink, s.pen = cell(entry.to)<<penShift, entry.pen
		return n
	}
	read := s.readControl(p)
	if read == n && s.ink == noInk {
		s.ink = s.palette.ink(s.pen)
		*entry = shortcut{[2]uint64{low, high}, from, uint32(s.ink >> penShift), s.pen}
	}
	return read
}

func (c *shortcuts) forget() {
	if c.table != nil {
		clear(c.table[:])
	}
}
