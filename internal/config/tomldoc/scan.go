package tomldoc

import (
	"iter"
	"strconv"
	"strings"
)

// MaxDepth is how deep tables and lists may nest.
const MaxDepth = 16

// Entry is a table header or a key with its value, as it stands in the text.
type Entry struct {
	Path   []string // from the root; reused between entries
	Header bool
	Inline bool // inside an inline table
	Own    int  // how many of Path's last elements the entry itself spells out
	Line   int

	Start, End           int // whole lines, with any comment; for an inline entry, just its key and value
	ValueStart, ValueEnd int
	tooDeep              bool
}

// Scan finds the entries of text, in order, which the TOML library cannot do. It judges nothing: on text
// that is not TOML it gives what it can. An inline table's entries come before that table's own.
func Scan(text string) iter.Seq[Entry] {
	return func(yield func(Entry) bool) {
		s := scanner{text: text, line: 1, yield: yield}
		s.skipPrefix("\uFEFF")
		for s.at < len(text) && !s.stopped {
			s.statement()
		}
	}
}

type scanner struct {
	text     string
	at       int
	line     int // at counted
	counted  int
	path     []string
	yield    func(Entry) bool
	stopped  bool
	overflow bool
}

func (s *scanner) peek() byte {
	if s.at < len(s.text) {
		return s.text[s.at]
	}
	return '\n'
}

func (s *scanner) skipPrefix(prefix string) bool {
	found := strings.HasPrefix(s.text[s.at:], prefix)
	if found {
		s.at += len(prefix)
	}
	return found
}

func (s *scanner) skipBlanks() {
	for c := s.peek(); c == ' ' || c == '\t' || c == '\r'; c = s.peek() {
		s.at++
	}
}

func (s *scanner) skipLine() {
	if end := strings.IndexByte(s.text[s.at:], '\n'); end >= 0 {
		s.at += end + 1
	} else {
		s.at = len(s.text)
	}
}

func (s *scanner) begin() Entry {
	s.line += strings.Count(s.text[s.counted:s.at], "\n")
	s.counted = s.at
	return Entry{Line: s.line, Start: s.at}
}

func (s *scanner) emit(e Entry) {
	e.Path, e.End, e.tooDeep = s.path, s.at, s.overflow
	s.stopped = s.stopped || !s.yield(e)
}

func (s *scanner) statement() {
	e := s.begin()
	s.skipBlanks()
	switch s.peek() {
	case '\n', '#':
		s.skipLine()
	case '[':
		s.at++
		s.skipPrefix("[")
		s.path = s.path[:0]
		e.Header, e.Own = true, s.key()
		s.skipLine()
		s.emit(e)
	default:
		s.pair(e, 0, true)
	}
}

func (s *scanner) pair(e Entry, depth int, report bool) {
	e.Own = s.key()
	assigns := s.skipPrefix("=")
	if assigns {
		s.skipBlanks()
		e.ValueStart = s.at
		s.value(depth, report)
		e.ValueEnd = s.at
	}
	if !e.Inline {
		s.skipLine()
	}
	if assigns && report || s.overflow {
		s.emit(e)
	}
	s.path = s.path[:len(s.path)-e.Own]
}

// key adds the parts of a dotted key to the path, and counts them.
func (s *scanner) key() (parts int) {
	for {
		s.skipBlanks()
		start := s.at
		if c := s.peek(); c == '"' || c == '\'' {
			s.quoted()
		} else {
			for isBare(s.peek()) {
				s.at++
			}
		}
		if len(s.path) < MaxDepth {
			s.path, parts = append(s.path, unquoteKey(s.text[start:s.at])), parts+1
		} else {
			s.overflow = true
		}
		if s.skipBlanks(); !s.skipPrefix(".") {
			return parts
		}
	}
}

func isBare(c byte) bool {
	return c >= 'a' && c <= 'z' || c >= 'A' && c <= 'Z' || c >= '0' && c <= '9' || c == '_' || c == '-'
}

func unquoteKey(text string) string {
	if len(text) < 2 || text[0] != '"' && text[0] != '\'' {
		return text
	}
	if text[0] == '"' {
		if plain, err := strconv.Unquote(text); err == nil {
			return plain
		}
	}
	return text[1 : len(text)-1]
}

func (s *scanner) quoted() {
	quote, fence := s.peek(), `"""`
	if quote == '\'' {
		fence = "'''"
	}
	multiline := s.skipPrefix(fence)
	if !multiline {
		s.at++
	}
	for s.at < len(s.text) {
		switch c := s.text[s.at]; {
		case c == '\\' && quote == '"':
			s.at = min(s.at+2, len(s.text))
		case c == '\n' && !multiline:
			return
		case c == quote && !multiline:
			s.at++
			return
		case c == quote && s.skipPrefix(fence):
			for s.peek() == quote { // the string may itself end in quotes
				s.at++
			}
			return
		default:
			s.at++
		}
	}
}

func (s *scanner) value(depth int, report bool) {
	switch c := s.peek(); {
	case depth > MaxDepth:
		s.overflow, s.at = true, len(s.text)
	case c == '"' || c == '\'':
		s.quoted()
	case c == '[':
		s.members(']', func() { s.value(depth+1, false) })
	case c == '{':
		s.members('}', func() {
			e := s.begin()
			e.Inline = true
			s.pair(e, depth+1, report)
		})
	default:
		start := s.at
		for strings.IndexByte(",]}#\n", s.peek()) < 0 {
			s.at++
		}
		s.at = start + len(strings.TrimRight(s.text[start:s.at], " \t\r"))
	}
}

func (s *scanner) members(closer byte, member func()) {
	for s.at++; s.at < len(s.text); {
		switch start := s.at; s.peek() {
		case closer:
			s.at++
			return
		case '#':
			s.skipLine()
		case ' ', '\t', '\r', '\n', ',':
			s.at++
		default:
			if member(); s.at == start {
				s.at++
			}
		}
	}
}
