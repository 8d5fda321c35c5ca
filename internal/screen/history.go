package screen

import (
	"bytes"
	"slices"
)

const historyBlockBytes = 16 << 10

// history holds rendered rows, each ending in a newline, in blocks. The oldest block is reused
// once the others reach a limit.
type history struct {
	blocks             []historyBlock
	row                []byte // for rendering the next
	bytes, lines       int
	maxBytes, maxLines int
}

type historyBlock struct {
	text  []byte
	lines int
}

// KeepHistory keeps the newest rows that scroll off the main screen, within both limits. Zero keeps none.
func (s *Screen) KeepHistory(maxBytes, maxLines int) {
	if maxBytes <= 0 || maxLines <= 0 {
		s.history = history{}
		return
	}
	s.history.maxBytes, s.history.maxLines = maxBytes, maxLines
}

// History returns a copy of the rows that scrolled off, oldest first. They hold text and SGR only.
func (s *Screen) History() [][]byte {
	h := &s.history
	all := make([]byte, 0, h.bytes)
	for _, block := range h.blocks {
		all = append(all, block.text...)
	}
	rows, size := make([][]byte, 0, h.lines), h.bytes
	for line := range bytes.Lines(all) {
		rows = append(rows, slices.Clip(line[:len(line)-1]))
	}
	for size > h.maxBytes || len(rows) > h.maxLines {
		size -= len(rows[0]) + 1
		rows = rows[1:]
	}
	return rows
}

func (h *history) add(row []byte) {
	if n := len(h.blocks); n == 0 || len(h.blocks[n-1].text)+len(row) >= historyBlockBytes {
		h.startBlock()
	}
	block := &h.blocks[len(h.blocks)-1]
	block.text = append(append(block.text, row...), '\n')
	block.lines++
	h.bytes += len(row) + 1
	h.lines++
}

func (h *history) startBlock() {
	var text []byte // the first block grows as it fills
	if len(h.blocks) > 0 {
		if oldest := h.blocks[0]; h.bytes-len(oldest.text) >= h.maxBytes || h.lines-oldest.lines >= h.maxLines {
			h.bytes, h.lines = h.bytes-len(oldest.text), h.lines-oldest.lines
			h.blocks, text = slices.Delete(h.blocks, 0, 1), oldest.text[:0]
		} else {
			text = make([]byte, 0, historyBlockBytes)
		}
	}
	h.blocks = append(h.blocks, historyBlock{text: text})
}

func (h *history) clear() { h.blocks, h.bytes, h.lines = nil, 0, 0 }
