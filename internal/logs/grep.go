package logs

import (
	"bytes"
	"encoding/binary"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode/utf8"
)

// grep selects lines. A regular expression is far slower than decompression, so it is tried only on
// the lines that hold a word which every match must have. A nil grep selects all.
type grep struct {
	pattern *regexp.Regexp
	words   []word // none if a match needs none
	folded  []byte // the text, for the words that ignore case
}

type word struct {
	text []byte
	fold bool
}

func newGrep(pattern *regexp.Regexp) *grep {
	if pattern == nil {
		return nil
	}
	g := &grep{pattern: pattern}
	if tree, err := syntax.Parse(pattern.String(), syntax.Perl); err == nil {
		g.words = requiredWords(tree)
	}
	return g
}

// requiredWords lists words of which any match holds at least one, or nothing if it knows of none.
func requiredWords(re *syntax.Regexp) (words []word) {
	switch re.Op {
	case syntax.OpLiteral:
		return literalWords(string(re.Rune), re.Flags&syntax.FoldCase != 0)
	case syntax.OpCapture, syntax.OpPlus:
		return requiredWords(re.Sub[0])
	case syntax.OpRepeat:
		if re.Min > 0 {
			return requiredWords(re.Sub[0])
		}
	case syntax.OpConcat:
		for _, part := range re.Sub {
			if others := requiredWords(part); shortest(others) > shortest(words) {
				words = others
			}
		}
	case syntax.OpAlternate:
		for _, choice := range re.Sub {
			own := requiredWords(choice)
			if own == nil {
				return nil
			}
			words = append(words, own...)
		}
	}
	return words
}

func literalWords(text string, fold bool) []word {
	if !fold {
		return []word{{text: []byte(text)}}
	}
	runs := strings.FieldsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf })
	if len(runs) == 0 {
		return nil
	}
	longest := slices.MaxFunc(runs, func(a, b string) int { return len(a) - len(b) })
	words := []word{{foldCase(nil, []byte(longest)), true}}
	if strings.ContainsAny(longest, "kK") {
		words = append(words, word{text: []byte("\u212a")}) // the Kelvin sign is a k too
	}
	if strings.ContainsAny(longest, "sS") {
		words = append(words, word{text: []byte("\u017f")}) // and the long s an s
	}
	return words
}

func shortest(words []word) int {
	if len(words) == 0 {
		return 0
	}
	return len(slices.MinFunc(words, func(a, b word) int { return len(a.text) - len(b.text) }).text)
}

// foldCase overwrites dst with text in lower case. It also merges other bytes, which only lets more lines be tried.
func foldCase(dst, text []byte) []byte {
	dst = append(dst[:0], text...)
	rest := dst
	for ; len(rest) >= 8; rest = rest[8:] {
		binary.NativeEndian.PutUint64(rest, binary.NativeEndian.Uint64(rest)|0x2020202020202020)
	}
	for i := range rest {
		rest[i] |= 0x20
	}
	return dst
}

// filter keeps the matching lines, in place. text ends with a newline.
func (g *grep) filter(text []byte) []byte {
	if g == nil {
		return text
	}
	if slices.ContainsFunc(g.words, func(w word) bool { return w.fold }) {
		g.folded = foldCase(g.folded, text)
	}
	kept, next := text[:0], slices.Repeat([]int{-1}, len(g.words))
	for from := 0; from < len(text); {
		at := g.candidate(text, from, next)
		if at == len(text) {
			break
		}
		start, end := from+bytes.LastIndexByte(text[from:at], '\n')+1, at+bytes.IndexByte(text[at:], '\n')
		if from = end + 1; g.pattern.Match(text[start:end]) {
			kept = append(kept, text[start:from]...)
		}
	}
	return kept
}

// candidate finds the first word at or after from, or the end of text. next holds where each was last found.
func (g *grep) candidate(text []byte, from int, next []int) int {
	if len(g.words) == 0 {
		return from
	}
	for i, w := range g.words {
		if next[i] >= from {
			continue
		}
		in := text
		if w.fold {
			in = g.folded
		}
		if next[i] = from + index(in[from:], w.text); next[i] < from {
			next[i] = len(text)
		}
	}
	return slices.Min(next)
}

// index is bytes.Index, which is quick only for a word whose first byte is rare. So past a sample
// of the text it looks for the word's rarest byte.
func index(text, word []byte) int {
	const sampled = 2 << 10
	sample := text[:min(len(text), sampled+len(word))]
	if i := bytes.Index(sample, word); i >= 0 || len(sample) == len(text) {
		return i
	}
	rarest, least := 0, len(sample)
	for i := range word {
		if n := bytes.Count(sample, word[i:i+1]); n < least {
			rarest, least = i, n
		}
	}
	for at := sampled; ; at++ {
		i := bytes.Index(text[at+rarest:], word[rarest:])
		if at += i; i < 0 {
			return -1
		} else if bytes.HasPrefix(text[at:], word) {
			return at
		}
	}
}
