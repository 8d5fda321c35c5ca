// Package logs writes, rotates, compresses and reads durable logs. A log is plain text; the times of
// its lines are kept in a small file beside it.
package logs

import (
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"
)

// Clean returns text that cannot control a terminal: valid UTF-8 with no escape sequence, and no
// control character but tab and line feed.
func Clean(text string) string { return string(AppendClean(nil, []byte(text))) }

// AppendClean appends Clean(text) to dst.
func AppendClean(dst, text []byte) []byte {
	kept := 0
	for at := 0; at < len(text); {
		c := text[at]
		if c-' ' < ansi.DEL-' ' || c == '\n' || c == '\t' {
			at++
			continue
		}
		r, n := utf8.DecodeRune(text[at:])
		if n > 1 && r >= 0xa0 && !reordersText(r) {
			at += n
			continue
		}
		dst = append(dst, text[kept:at]...)
		switch {
		case c == ansi.ESC:
			n = sequenceLength(text[at:])
		case r == utf8.RuneError:
			dst = utf8.AppendRune(dst, r)
		}
		at += n
		kept = at
	}
	return append(dst, text[kept:]...)
}

// reordersText reports the bidirectional overrides, with which a line can pose as another.
func reordersText(r rune) bool { return r >= 0x202a && r <= 0x202e || r >= 0x2066 && r <= 0x2069 }

// sequenceLength measures an escape sequence. One that is never closed ends with its line.
func sequenceLength(text []byte) int {
	if len(text) < 2 {
		return 1
	}
	n, lastInner := 1, byte('/')
	switch text[1] {
	case ']', 'P', 'X', '^', '_':
		for n = 2; n < len(text) && text[n] != '\n' && text[n] != ansi.BEL && text[n] != ansi.ESC; {
			n++
		}
		return n
	case '[':
		n, lastInner = 2, '?'
	}
	for n < len(text) && text[n] >= ' ' && text[n] <= lastInner {
		n++
	}
	if n < len(text) && text[n] >= '0' && text[n] < ansi.DEL {
		n++
	}
	return n
}
