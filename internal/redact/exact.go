package redact

import (
	"cmp"
	"encoding/binary"
	"math/bits"
	"slices"
)

const (
	gramLength = 4
	// stride is the longest step that still lands a whole gram inside every value.
	stride = MinSecret - gramLength + 1
	// minPart is how much of a value, cut off by the edge of a line, is still masked.
	minPart = 12
)

// index finds any number of exact values in one pass: it samples the text and asks a bit set whether
// the sample occurs in any value.
type index struct {
	values []string
	grams  []gram // sorted
	filter []uint64
	shift  uint
}

type gram struct{ bytes, value, offset uint32 }

func newIndex(values []string) index {
	x := index{values: values}
	for i, value := range values {
		for offset := range len(value) - gramLength + 1 {
			x.grams = append(x.grams, gram{binary.LittleEndian.Uint32([]byte(value[offset : offset+gramLength])), uint32(i), uint32(offset)})
		}
	}
	if len(x.grams) == 0 {
		return x
	}
	slices.SortFunc(x.grams, func(a, b gram) int { return cmp.Compare(a.bytes, b.bytes) })
	words := uint(bits.Len(uint(len(x.grams))))
	x.filter, x.shift = make([]uint64, 1<<words), 32-6-words
	for _, g := range x.grams {
		bit := hash(g.bytes) >> x.shift
		x.filter[bit/64] |= 1 << (bit % 64)
	}
	return x
}

func hash(sample uint32) uint32 { return sample * 0x9e3779b1 }

func (x *index) find(s *scanner) {
	text, filter, shift := s.text, x.filter, x.shift&31
	for at := 0; len(filter) > 0 && at+gramLength <= len(text); at += stride {
		sample := binary.LittleEndian.Uint32(text[at:])
		if bit := hash(sample) >> shift; filter[bit/64]&(1<<(bit%64)) != 0 {
			at = max(at, x.verify(s, at, sample)-MinSecret-stride)
		}
	}
}

// verify grows each occurrence of the sample both ways, and returns where the masking ends.
// Programs wrap and shorten what they show, so a part of a value counts too: anywhere if it looks
// random, and otherwise if the edges of its line cut it off.
func (x *index) verify(s *scanner, at int, sample uint32) (masked int) {
	i, _ := slices.BinarySearchFunc(x.grams, sample, func(g gram, want uint32) int { return cmp.Compare(g.bytes, want) })
	for ; i < len(x.grams) && x.grams[i].bytes == sample; i++ {
		value, origin := x.values[x.grams[i].value], at-int(x.grams[i].offset)
		start, end := at, at+gramLength
		for start > origin && s.at(start-1) == value[start-1-origin] {
			start--
		}
		for end < origin+len(value) && s.at(end) == value[end-origin] {
			end++
		}
		head, tail := start == origin, end == origin+len(value)
		if head && tail || end-start >= MinSecret && looksRandom(s.text[start:end]) ||
			end-start >= minPart && (head || s.marginOnly(start-1, -1)) && (tail || s.marginOnly(end, +1)) {
			s.add(start, end)
			masked = max(masked, end)
		}
	}
	return masked
}

// looksRandom tells a piece of a generated key from the words and paths that values also hold,
// which seldom turn from letters to digits, or from small letters to capitals.
func looksRandom(part []byte) bool {
	const enough = 2
	turns := 0
	for i := 1; i < len(part) && turns < enough; i++ {
		if a, b := part[i-1], part[i]; isAlnum(a) && isAlnum(b) && (isDigit(a) != isDigit(b) || a >= 'a' && b <= 'Z') {
			turns++
		}
	}
	return turns == enough
}

// marginOnly reports whether only blanks and borders lie between at and the line's edge.
func (s *scanner) marginOnly(at, step int) bool {
	for ; s.at(at) != '\n'; at += step {
		if !isMargin(s.text[at]) {
			return false
		}
	}
	return true
}

func isMargin(c byte) bool { return c <= ' ' || c >= 0x80 || c == '|' }
