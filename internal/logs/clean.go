// Package logs writes, rotates, compresses and reads durable logs. A log is plain text; the times of
// its lines are kept in a small file beside it.
package logs

import (
	"bytes"
	"slices"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"

	"harness/internal/redact"
	"harness/internal/screen"
)

// Clean returns text that cannot control a terminal: valid UTF-8 with no escape sequence, and no
// control character but tab and line feed.
func Clean(text string) string { return string(Cleaned([]byte(text))) }

// Cleaned is Clean for bytes. Where there is nothing to take out it returns text itself.
func Cleaned(text []byte) []byte {
	n := cleanRun(text)
	if n == len(text) {
		return text
	}
	clean := make([]byte, 0, len(text)+1)
	for ; n < len(text); n = cleanRun(text) {
		clean, text = append(clean, text[:n]...), text[n:]
		r, size := utf8.DecodeRune(text)
		switch r {
		case ansi.ESC:
			size = sequenceLength(text)
		case utf8.RuneError:
			clean = utf8.AppendRune(clean, r)
		}
		text = text[size:]
	}
	return append(clean, text...)
}

// cleanRun counts the bytes at the start of text that Clean keeps.
func cleanRun(text []byte) (n int) {
	for n < len(text) {
		switch c := text[n]; {
		case c == '\n', c == '\t':
			n++
		case c < ' ', c == ansi.DEL:
			return n
		case c < utf8.RuneSelf:
			n += screen.PrintableRun(text[n:])
		default:
			r, size := utf8.DecodeRune(text[n:])
			if size == 1 || r < 0xa0 || reordersText(r) {
				return n
			}
			n += size
		}
	}
	return n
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

// show makes stored lines safe to print. Our own files already are; others' may not be.
func show(text []byte, carry *redact.Carry) []byte {
	clean := Cleaned(text)
	if len(clean) > 0 && clean[len(clean)-1] != '\n' {
		clean = append(slices.Clip(clean), '\n')
	}
	var shapes *redact.Masker
	if trial := *carry; bytes.Equal(shapes.Lines(clean, &trial), clean) {
		*carry = trial
		return clean
	}
	var masked []byte
	for line := range bytes.Lines(clean) {
		masked = shapes.AppendJSON(masked, line, carry)
	}
	return masked
}
