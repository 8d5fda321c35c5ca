package screen

import (
	"sync/atomic"
	"unicode"
	"unicode/utf8"

	"github.com/clipperhouse/displaywidth"
)

// class is how a character takes its place. With no bit set it is not printed.
type class uint8

const (
	narrow  class = 1
	wide    class = 2
	joining class = 4 // may be part of the character before it; with no width, it always is
)

const pageRunes = 256

// classPages is filled a page at a time, as scripts turn up, and shared by all screens.
var classPages [(unicode.MaxRune + 1) / pageRunes]atomic.Pointer[[pageRunes]class]

func classOf(r rune) class {
	page := classPages[uint32(r)/pageRunes].Load()
	if page == nil {
		page = classifyPage(r)
	}
	return page[uint8(r)]
}

func classifyPage(r rune) *[pageRunes]class {
	var page [pageRunes]class
	for i := range page {
		page[i] = classify(r&^(pageRunes-1) + rune(i))
	}
	classPages[r/pageRunes].Store(&page)
	return &page
}

func classify(r rune) class {
	const softHyphen = 0xad
	width := class(displaywidth.Rune(r))
	switch {
	case r == softHyphen:
		return narrow
	case unicode.IsControl(r), !utf8.ValidRune(r), unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp):
		return 0
	case width == 0, unicode.In(r, unicode.Mn, unicode.Me), r >= 0x1160 && r <= 0x11ff: // the last are Hangul vowels and finals
		return joining
	case r >= 0x1f000 && r <= 0x1faff, r >= 0x2600 && r <= 0x27bf, r >= 0x2b00 && r <= 0x2bff, r == '↔', r == '↕':
		return width | joining // what follows a joiner in an emoji, a skin tone, half a flag
	}
	return width
}
