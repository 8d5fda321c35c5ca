// Package redact masks credentials in text: the shapes that secrets usually have, and exact values.
package redact

import (
	"cmp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"weak"
)

// Mask stands in for a secret.
const Mask = "[REDACTED]"

// MinSecret is the length below which an exact value is too likely to be ordinary text.
const MinSecret = 8

// Masker is immutable and safe for concurrent use. A nil Masker knows no exact values.
type Masker struct {
	values index
}

// New returns a Masker that also masks these values. One of several lines is masked line by line.
func New(secrets []string) *Masker {
	key := strings.Join(secrets, "\n")
	inUse.Lock()
	defer inUse.Unlock()
	if m := inUse.maskers[key].Value(); m != nil {
		return m
	}
	m := &Masker{newIndex(allSpellings(key))}
	if inUse.maskers == nil {
		inUse.maskers = map[string]weak.Pointer[Masker]{}
	}
	inUse.maskers[key] = weak.Make(m)
	runtime.AddCleanup(m, forget, key)
	return m
}

// inUse lets the harnesses that share an env_file share its index too, which is a hundred times its size.
var inUse struct {
	sync.Mutex
	maskers map[string]weak.Pointer[Masker]
}

func forget(key string) {
	inUse.Lock()
	defer inUse.Unlock()
	if inUse.maskers[key].Value() == nil {
		delete(inUse.maskers, key)
	}
}

// String masks the usual shapes in s.
func String(s string) string { return (*Masker)(nil).String(s) }

// String masks s, which may hold many lines.
func (m *Masker) String(s string) string { return string(m.Append(nil, []byte(s))) }

// Append appends the masked text to dst. Line breaks are never added or removed.
func (m *Masker) Append(dst, text []byte) []byte {
	return replace(dst, text, m.find(text, new(Carry)))
}

// Lines masks the next whole lines of a stream. Where there is nothing to mask it returns text itself.
func (m *Masker) Lines(text []byte, carry *Carry) []byte {
	found := m.find(text, carry)
	if len(found) == 0 {
		return text
	}
	return replace(make([]byte, 0, len(text)), text, found)
}

// Cut says where to break an overlong line so that no secret is split: the rest goes with what follows.
func (m *Masker) Cut(line []byte) int {
	const lookahead = 4 << 10
	cut := max(len(line)-lookahead, len(line)/2)
	from := max(cut-lookahead, 0)
	// A name and its value stay together, so never cut just ahead of a secret either.
	const context = 128
	for _, s := range slices.Backward(m.find(line[from:], new(Carry))) {
		if start := from + s.start - context; start < cut && cut < from+s.end && start > from {
			cut = start
		}
	}
	for back := 0; back < 3 && cut > 1 && line[cut]&0xc0 == 0x80; back++ {
		cut--
	}
	return cut
}

// span is a half-open range of bytes to mask. It never holds a line break.
type span struct{ start, end int }

// find returns ordered spans that do not touch.
func (m *Masker) find(text []byte, carry *Carry) []span {
	s := scanner{text: text}
	s.shapes(carry)
	if m != nil {
		m.values.find(&s)
	}
	return merge(s.found)
}

func merge(spans []span) []span {
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	merged := spans[:0]
	for _, s := range spans {
		if last := len(merged) - 1; last >= 0 && s.start <= merged[last].end {
			merged[last].end = max(merged[last].end, s.end)
		} else {
			merged = append(merged, s)
		}
	}
	return merged
}

func replace(dst, text []byte, spans []span) []byte {
	at := 0
	for _, s := range spans {
		dst = append(append(dst, text[at:s.start]...), Mask...)
		at = s.end
	}
	return append(dst, text[at:]...)
}
