package redact

import (
	"math/bits"
	"sync"
)

// rule is tried wherever its cue ends. A cue is four bytes, each one of a set; "" is any byte.
type rule struct {
	cue [cueLength]string
	// match gets the offset just past the cue, and returns how far it need not be asked again.
	match func(s *scanner, at int) int
}

const (
	cueLength = 4
	maxRules  = 16
)

// cueFinder looks for all cues at once.
type cueFinder struct {
	rules []rule
	// Bit i of fits[k][b] says that b may be byte k of rule i's cue.
	fits [cueLength][256]uint16
	// Byte j of misfits[k][b] has a bit for each pair of rules whose cues cannot end j bytes into a
	// group of four, given that b is byte k of that group.
	misfits [4][256]uint64
}

var sharedCues = sync.OnceValue(func() *cueFinder {
	f := &cueFinder{rules: rules()}
	for k := range cueLength {
		for b := range 256 {
			for i, r := range f.rules {
				if r.cue[k] == "" || oneOf(byte(b), r.cue[k]) {
					f.fits[k][b] |= 1 << i
				}
			}
			pairs := ^uint8(f.fits[k][b] | f.fits[k][b]>>8)
			for place := range f.misfits {
				f.misfits[place][b] |= uint64(pairs) << (8 * (place + cueLength - 1 - k))
			}
		}
	}
	return f
})

// skip passes over text in which no cue ends, at about a cycle a byte. It stops where one may end
// within eight bytes, or where no more than that is left. at is at least 4.
func (f *cueFinder) skip(text []byte, at int) int {
	m := &f.misfits
	group := func(b []byte) uint64 { return m[0][b[0]] | m[1][b[1]] | m[2][b[2]] | m[3][b[3]] }
	last, rest := group(text[at-4:at]), text[at:]
	for ; len(rest) > 8; rest = rest[8:] {
		first, second := group(rest[:4]), group(rest[4:8])
		if uint32(last>>32|first)&uint32(first>>32|second) != 1<<32-1 {
			break
		}
		last = second
	}
	return len(text) - len(rest)
}

// shapes finds the secrets that the rules describe.
func (s *scanner) shapes(carry *Carry) {
	f := sharedCues()
	var done [maxRules]int // keeps hostile text linear
	done[keyRule] = s.keyBody(0, carry)
	for at := 0; at < len(s.text); {
		if at > 0 {
			at = f.skip(s.text, at)
		}
		for end := min(at+8, len(s.text)); at < end; {
			at++
			hits := f.fits[0][s.at(at-4)] & f.fits[1][s.at(at-3)] & f.fits[2][s.at(at-2)] & f.fits[3][s.text[at-1]]
			for ; hits != 0; hits &= hits - 1 {
				switch i := bits.TrailingZeros16(hits); {
				case at < done[i]:
				case i == keyRule:
					done[i] = s.privateKey(at, carry)
				default:
					done[i] = f.rules[i].match(s, at)
				}
			}
		}
	}
}
