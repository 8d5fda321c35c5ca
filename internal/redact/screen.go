package redact

import (
	"bytes"
	"strings"

	"github.com/charmbracelet/x/ansi"
)

// Screen masks the rows of a terminal that is cols wide, with or without escape sequences. Styling
// inside a secret does not hide it, and a full row is also read as running on into the next.
func (m *Masker) Screen(rows string, cols int) string {
	var found []span
	var plain []byte
	var origin []int
	mark := func(spans []span) {
		for _, s := range spans {
			for _, at := range origin[s.start:s.end] {
				found = append(found, span{at, at + 1})
			}
		}
	}
	for _, joinAt := range [...]int{0, cols} {
		plain, origin = flatten(rows, joinAt)
		var carry Carry
		if at := bytes.Index(plain, []byte("PRIVATE KEY")); at >= 0 && bytes.Contains(plain[max(at-32, 0):at], []byte("-----END")) {
			carry = afterHeader // the key's first line has scrolled off
		}
		mark(m.find(plain, &carry))
	}
	if m != nil { // a value that a program wrapped inside a box is whole again without the margins
		s := scanner{text: plain[:0]}
		for i, c := range plain {
			if !isMargin(c) {
				origin[len(s.text)], s.text = origin[i], append(s.text, c)
			}
		}
		m.values.find(&s)
		mark(s.found)
	}
	// The last pass sees inside the sequences: a hyperlink may hold credentials.
	for at := 0; ; {
		i := strings.Index(rows[at:], "\x1b]")
		if i < 0 {
			break
		}
		at += i + 2
		for _, s := range m.find([]byte(rows[at:at+max(strings.IndexAny(rows[at:], "\a\x1b"), 0)]), new(Carry)) {
			found = append(found, span{at + s.start, at + s.end})
		}
	}
	return string(replace(nil, []byte(rows), merge(found)))
}

// flatten drops escape sequences, and the break after each row that is joinAt wide (0: none).
// origin holds where each byte came from.
func flatten(rows string, joinAt int) (plain []byte, origin []int) {
	plain, origin = make([]byte, 0, len(rows)), make([]int, 0, len(rows))
	column := 0
	for at := 0; at < len(rows); {
		piece, width, n, _ := ansi.DecodeSequence(rows[at:], ansi.NormalState, nil)
		n = max(n, 1)
		keep := rows[at] != ansi.ESC && rows[at] != '\r'
		if column += width; piece == "\n" {
			keep, column = joinAt == 0 || column < joinAt, 0
		}
		for i := at; keep && i < at+n; i++ {
			plain, origin = append(plain, rows[i]), append(origin, i)
		}
		at += n
	}
	return plain, origin
}
