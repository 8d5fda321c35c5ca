package redact

import (
	"math/bits"
	"strings"
	"sync"
)

// scanner collects the secrets in one text.
type scanner struct {
	text  []byte
	found []span
}

// rule is tried wherever its cue ends. A cue is four bytes, each one of a set; "" is any byte.
type rule struct {
	cue [cueLength]string
	// match gets the offset just past the cue, and returns how far it need not be asked again.
	match func(s *scanner, at int) int
}

const (
	cueLength = 4
	laneBits  = 64 / cueLength // and so the most rules there can be
)

// prefilter matches all cues at once by shift-or, at about two cycles a byte. A clear bit in lane k of
// table[b] says that b may be byte k of that rule's cue.
type prefilter struct {
	table [256]uint64
	rules []rule
}

var sharedPrefilter = sync.OnceValue(func() *prefilter {
	p := &prefilter{rules: rules()}
	for b := range p.table {
		p.table[b] = ^uint64(0)
		for i, r := range p.rules {
			for k, set := range r.cue {
				if set == "" || strings.IndexByte(set, byte(b)) >= 0 {
					p.table[b] &^= 1 << (k*laneBits + i)
				}
			}
		}
	}
	return p
})

const noCue = uint64(1<<laneBits-1) << (64 - laneBits)

// next advances to just past the next cue, or to the end of text.
func (p *prefilter) next(text []byte, at int, state uint64) (int, uint64) {
	table := &p.table
	for ; at+4 <= len(text); at += 4 {
		b := text[at : at+4 : at+4]
		s0 := state<<laneBits | table[b[0]]
		s1 := s0<<laneBits | table[b[1]]
		s2 := s1<<laneBits | table[b[2]]
		s3 := s2<<laneBits | table[b[3]]
		if s0&s1&s2&s3 < noCue {
			break
		}
		state = s3
	}
	for at < len(text) {
		state = state<<laneBits | table[text[at]]
		at++
		if state < noCue {
			break
		}
	}
	return at, state
}

func (s *scanner) shapes(carry *Carry) {
	p := sharedPrefilter()
	var done [laneBits]int // keeps hostile text linear
	done[keyRule] = s.keyBody(0, carry)
	state := ^uint64(1<<laneBits-1) | p.table['\n']
	for at := 0; at < len(s.text); {
		at, state = p.next(s.text, at, state)
		for hits := uint16(^state >> (64 - laneBits)); hits != 0; hits &= hits - 1 {
			switch i := bits.TrailingZeros16(hits); {
			case at < done[i]:
			case i == keyRule:
				done[i] = s.privateKey(at, carry)
			default:
				done[i] = p.rules[i].match(s, at)
			}
		}
	}
}

func (s *scanner) add(start, end int) {
	if start < end {
		s.found = append(s.found, span{start, end})
	}
}

// at is the byte at i; the text is taken to lie between line breaks.
func (s *scanner) at(i int) byte {
	if i < 0 || i >= len(s.text) {
		return '\n'
	}
	return s.text[i]
}

// has reports whether word stands at i.
func (s *scanner) has(i int, word string) bool {
	return i >= 0 && i+len(word) <= len(s.text) && string(s.text[i:i+len(word)]) == word
}

// hasFold is has for a lower-case word in any case.
func (s *scanner) hasFold(i int, word string) bool {
	for k := range len(word) {
		if s.at(i+k)|0x20 != word[k] {
			return false
		}
	}
	return true
}

// skip returns the end of the run of bytes that in accepts.
func (s *scanner) skip(i int, in func(byte) bool) int {
	for i < len(s.text) && in(s.text[i]) {
		i++
	}
	return i
}

// startsWord allows for an escaped line break just before i.
func (s *scanner) startsWord(i int) bool {
	return !isAlnum(s.at(i-1)) || s.at(i-2) == '\\'
}

func oneOf(c byte, set string) bool { return strings.IndexByte(set, c) >= 0 }
func isDigit(c byte) bool           { return c-'0' < 10 }
func isLetter(c byte) bool          { return (c|0x20)-'a' < 26 }
func isAlnum(c byte) bool           { return isLetter(c) || isDigit(c) }
func isWord(c byte) bool            { return isAlnum(c) || c == '_' || c == '-' }
func isBlank(c byte) bool           { return c == ' ' || c == '\t' }
func isBase64(c byte) bool          { return isAlnum(c) || c == '+' || c == '/' || c == '=' }
