package redact

import "strings"

// scanner collects the secrets in one text.
type scanner struct {
	text  []byte
	found []span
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
