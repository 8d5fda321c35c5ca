package screen

import (
	"slices"
	"unicode/utf8"
)

// Past these, a link is shown as plain text.
const (
	maxLinkBytes  = 2048
	maxLinks      = 4096
	maxLinksBytes = 512 << 10
)

// palette numbers the pens, clusters and links that cells refer to. Id 0 is none of each.
type palette struct {
	pens     []penEntry
	slots    []uint32 // an open-addressed index of pens
	sgr      []byte   // the sequences of pens that have been rendered
	clusters stringTable
	links    stringTable
	added    int      // a measure of what has come in since the last collection
	renumber []uint32 // of a collection: old pen id to new
}

type penEntry struct {
	pen
	sgrFrom, sgrTo uint32
}

type stringTable struct {
	texts []string
	ids   map[string]int
	bytes int
}

func (t *stringTable) text(id int) string { return t.texts[id-1] }

func (t *stringTable) id(text string) int {
	id, ok := t.ids[text]
	if !ok {
		if t.ids == nil {
			t.ids = map[string]int{}
		}
		t.texts = append(t.texts, text)
		id = len(t.texts)
		t.ids[text] = id
		t.bytes += len(text)
	}
	return id
}

func (p pen) hash() uint64 {
	colors := (uint64(p.fg)<<32 | uint64(p.bg)) * 0x9e3779b97f4a7c15
	return (colors ^ colors>>32 ^ (uint64(p.line)<<32 | uint64(p.attrs)<<16 | uint64(p.link))) * 0xff51afd7ed558ccd >> 40
}

// ink returns the id of a pen, in place for a cell.
func (t *palette) ink(p pen) cell {
	if p == (pen{}) {
		return 0
	}
	if 2*len(t.pens) >= len(t.slots) {
		t.grow()
	}
	slot := t.find(p)
	if *slot == 0 {
		t.pens = append(t.pens, penEntry{pen: p})
		*slot = uint32(len(t.pens))
		t.added++
	}
	return cell(*slot) << penShift
}

func (t *palette) find(p pen) *uint32 {
	for i := p.hash(); ; i++ {
		if slot := &t.slots[i&uint64(len(t.slots)-1)]; *slot == 0 || t.pens[*slot-1].pen == p {
			return slot
		}
	}
}

func (t *palette) grow() {
	t.slots = make([]uint32, max(16, 2*len(t.slots)))
	for i, entry := range t.pens {
		*t.find(entry.pen) = uint32(i + 1)
	}
}

func (t *palette) penOf(c cell) pen {
	if c&inkMask == 0 {
		return pen{}
	}
	return t.pens[c>>penShift-1].pen
}

// plainSequence selects the default pen. It has the room that appendShort likes.
var plainSequence = [16]byte{esc, '[', '0', 'm'}

// sequence is the SGR that selects a cell's pen.
func (t *palette) sequence(c cell) []byte {
	if c&inkMask == 0 {
		return plainSequence[:len(resetSGR)]
	}
	entry := &t.pens[c>>penShift-1]
	if entry.sgrTo == 0 {
		entry.sgrFrom = uint32(len(t.sgr))
		t.sgr = entry.appendSGR(t.sgr)
		entry.sgrTo = uint32(len(t.sgr))
	}
	return t.sgr[entry.sgrFrom:entry.sgrTo]
}

func (t *palette) cluster(text []byte) cell {
	id, ok := t.clusters.ids[string(text)]
	if !ok {
		id = t.clusters.id(string(text))
		t.added++
	}
	return clusterBit | cell(id)
}

// link returns the id of an OSC 8 payload, or 0 if there is no room for it.
func (t *palette) link(payload []byte) uint16 {
	if id, ok := t.links.ids[string(payload)]; ok {
		return uint16(id)
	}
	t.added += 1 + len(payload)/32
	if len(payload) > maxLinkBytes || len(t.links.texts) >= maxLinks || t.links.bytes > maxLinksBytes {
		return 0
	}
	return uint16(t.links.id(string(payload)))
}

func (t *palette) appendChar(dst []byte, c cell) []byte {
	switch {
	case c&tailBit != 0:
		return dst
	case c&clusterBit != 0:
		return append(dst, t.clusters.text(int(c&codeMask))...)
	}
	return utf8.AppendRune(dst, rune(c&codeMask))
}

// tidy drops what no cell refers to, once enough has come in to pay for the walk.
// It renumbers the rest, so the caller must hold no id across it.
func (s *Screen) tidy() {
	if s.crowded() {
		s.collect()
	}
}

func (s *Screen) crowded() bool { return s.palette.added > 256+s.cols*len(s.rows) }

func (s *Screen) collect() {
	if s.spare == nil {
		s.spare = new(palette)
	}
	s.palette, *s.spare = *s.spare, s.palette
	old, fresh := s.spare, &s.palette
	clear(fresh.slots)
	*fresh = palette{pens: fresh.pens[:0], slots: fresh.slots, sgr: fresh.sgr[:0], renumber: fresh.renumber}
	fresh.renumber = slices.Grow(fresh.renumber[:0], len(old.pens)+1)[:len(old.pens)+1]
	clear(fresh.renumber)
	for _, rows := range [][]row{s.rows, s.hidden.rows} {
		for _, r := range rows {
			for x, c := range r.cells {
				r.cells[x] = fresh.adopt(old, c)
			}
		}
	}
	s.pen, s.ink = fresh.adoptLink(old, s.pen), noInk
	fresh.added = 0
	s.shortcuts.forget()
	old.clusters, old.links = stringTable{}, stringTable{}
}

func (t *palette) adopt(old *palette, c cell) cell {
	id := &t.renumber[c>>penShift]
	if *id == 0 && c&inkMask != 0 {
		*id = uint32(t.ink(t.adoptLink(old, old.penOf(c))) >> penShift)
	}
	if c&clusterBit != 0 {
		c = c&^codeMask | cell(t.clusters.id(old.clusters.text(int(c&codeMask))))
	}
	return cell(*id)<<penShift | c&charMask
}

func (t *palette) adoptLink(old *palette, p pen) pen {
	if p.link != 0 {
		p.link = uint16(t.links.id(old.links.text(int(p.link))))
	}
	return p
}
