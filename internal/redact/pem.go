package redact

import "bytes"

// Carry is what one piece of a stream tells the next: whether a private key is still open.
// It counts the lines that may yet fail to look like key material before the key is taken to be over,
// so that a stray BEGIN line does not mask the rest of a log.
type Carry uint8

const (
	afterHeader Carry = 5 // an encrypted key has two header lines and a blank one
	afterBody   Carry = 3 // a short last line, and OpenPGP's checksum
	minKeyLine        = 20
)

// privateKey masks what lies between the BEGIN and END lines, which stay to show what was there.
func (s *scanner) privateKey(at int, carry *Carry) int {
	end := s.skip(at, func(c byte) bool { return c == ' ' || isAlnum(c) })
	if !s.has(at-len("--BEG"), "--BEGIN ") || !s.has(end, "--") || !bytes.Contains(s.text[at:end], []byte("PRIVATE KEY")) {
		return at
	}
	start := s.skip(end, func(c byte) bool { return c == '-' })
	// On one line, the breaks are spaces or \n.
	end = start
	for c := s.at(end); !s.has(end, "--") && (isBase64(c) || oneOf(c, ` \:,-`)) && !s.has(end, `\"`); c = s.at(end) {
		if end++; c == '\\' && s.at(end) == '\\' {
			end++
		}
	}
	if len(bytes.TrimSpace(s.text[start:end])) >= minKeyLine {
		s.add(start, end)
	}
	if s.has(end, "-----END") || s.has(start, Mask+"-----END") {
		return end
	}
	*carry = afterHeader
	return s.keyBody(s.lineEnd(end)+1, carry)
}

// keyBody masks key material line by line. Margins stay: agents show files with line numbers and borders.
func (s *scanner) keyBody(at int, carry *Carry) int {
	for *carry > 0 && at < len(s.text) {
		end := s.lineEnd(at)
		closing := bytes.Index(s.text[at:end], []byte("-----END"))
		if closing >= 0 {
			end = at + closing
		} else if bytes.Contains(s.text[at:end], []byte("-----BEGIN")) {
			*carry = 0
			break
		}
		var last span
		long := false
		for i := at; i < end; i++ {
			if next := s.skip(i, isBase64); next > i {
				last, i = span{i, next}, next
				if last.end-last.start >= minKeyLine {
					s.add(last.start, last.end)
					long = true
				}
			}
		}
		if long {
			*carry = afterBody
		} else {
			if *carry == afterBody && (last.end-last.start)%4 == 0 && !s.has(last.start-1, Mask) {
				s.add(last.start, last.end)
			}
			*carry--
		}
		if closing >= 0 {
			*carry = 0
			return end
		}
		at = end + 1
	}
	return at
}

func (s *scanner) lineEnd(at int) int {
	if i := bytes.IndexByte(s.text[at:], '\n'); i >= 0 {
		return at + i
	}
	return len(s.text)
}
