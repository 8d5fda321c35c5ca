package screen

import "unicode/utf8"

const (
	bel = 0x07
	can = 0x18
	sub = 0x1a
	esc = 0x1b
	del = 0x7f
)

// A longer sequence is read to its end and ignored. Further arguments are dropped.
const (
	maxControlBytes = 256
	maxStringBytes  = 8 << 10
	maxArgs         = 32
	maxArgValue     = 65535
)

type state uint8

const (
	inGround state = iota
	inRune
	inEscape
	inControl // CSI
	inString  // OSC, DCS, APC, PM or SOS
)

// parser holds a sequence that the end of a write, or a control character, has cut in two.
// Whole sequences are read straight from the input.
type parser struct {
	state state
	held  []byte
	args  [maxArgs + 1]int // the last takes the overflow
}

// control is one CSI sequence.
type control struct {
	args         []int // never empty; a missing one is 0
	colons       uint64
	private      byte
	intermediate byte
	final        byte
	bare         bool // nothing but the private marker precedes the final byte
}

// arg returns an argument, or fallback if it is missing or 0.
func (c *control) arg(i, fallback int) int {
	if i >= len(c.args) || c.args[i] == 0 {
		return fallback
	}
	return c.args[i]
}

// Write feeds the screen the guest's output, which may be split anywhere. It never fails.
func (s *Screen) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0; {
		if s.parser.state == inGround {
			rest = s.ground(s.skim(rest))
		} else {
			rest = s.resume(rest)
		}
	}
	return len(p), nil
}

// ground reads until the input ends or a sequence has to be held.
func (s *Screen) ground(p []byte) []byte {
	for len(p) > 0 {
		n := 1
		switch b := p[0]; {
		case b-0x20 < 0x5f:
			if n = s.extendRow(p); n == 0 {
				n = PrintableRun(p)
				s.printASCII(p[:n])
			}
		case b == esc:
			if n = s.readSequence(p); n == 0 {
				s.parser.begin(inEscape, esc)
				return p[1:]
			}
		case b == '\r':
			s.x = 0
		case b >= utf8.RuneSelf:
			if n = s.printUnicode(p); n == 0 {
				s.parser.begin(inRune, b)
				return p[1:]
			}
		default:
			s.execute(b)
		}
		p = p[n:]
	}
	return nil
}

func (p *parser) begin(next state, b byte) {
	p.state, p.held = next, append(p.held[:0], b)
}

// readControl performs the CSI sequence that p starts with and returns its length,
// or 0 if no whole and well-formed one is there.
func (s *Screen) readControl(p []byte) int {
	if len(p) < 3 || p[1] != '[' {
		return 0
	}
	p = p[:min(len(p), maxControlBytes)]
	var c control
	i, count, value, args := 2, 0, 0, &s.parser.args
	if p[i]-'<' < 4 {
		c.private = p[i]
		i++
	}
	for ; i < len(p); i++ {
		b := p[i]
		if b-'0' < 10 {
			value = min(value*10+int(b-'0'), maxArgValue)
			continue
		}
		args[count] = value
		switch {
		case b-'@' < 0x3f:
			c.args, c.final = args[:min(count+1, maxArgs)], b
			if b == 'm' && c.private|c.intermediate == 0 {
				s.pen.apply(c.args, c.colons)
				s.ink = noInk
			} else {
				c.bare = i == 3 && c.private != 0
				s.perform(&c)
			}
			return i + 1
		case b == ';':
			count, value = min(count+1, maxArgs), 0
		case b == ':':
			count, value = min(count+1, maxArgs), 0
			c.colons |= 1 << count
		case b-' ' < 0x10 && c.intermediate == 0:
			c.intermediate = b
		default:
			return 0
		}
	}
	return 0
}

// resume continues the held sequence and returns what it did not take.
func (s *Screen) resume(p []byte) []byte {
	held := &s.parser
	switch b := p[0]; {
	case held.state == inString:
		return s.resumeString(p)
	case held.state == inRune:
		return s.resumeRune(p)
	case b == esc:
		held.begin(inEscape, esc)
	case b == can, b == sub:
		held.state = inGround
	case b < ' ', b == del:
		s.execute(b)
	case b >= utf8.RuneSelf:
		held.state = inGround
		return p
	default:
		if len(held.held) <= maxControlBytes {
			held.held = append(held.held, b)
		}
		s.advance(b)
	}
	return p[1:]
}

// advance acts on b, the printable byte that a held escape or control sequence has just gained.
func (s *Screen) advance(b byte) {
	p := &s.parser
	introducer := p.state == inEscape && len(p.held) == 2
	switch {
	case introducer && b == '[':
		p.state = inControl
	case introducer && (b == ']' || b == 'P' || b == '_' || b == '^' || b == 'X'):
		p.state = inString
	case p.state == inEscape && b >= '0':
		p.state = inGround
		s.escape(p.held[1:])
	case p.state == inControl && b >= '@':
		p.state = inGround
		s.readControl(p.held)
	}
}

func (s *Screen) resumeRune(p []byte) []byte {
	held := &s.parser
	text := append(held.held, p[0])
	if !utf8.FullRune(text) {
		held.held = text
		return p[1:]
	}
	held.state = inGround
	if r, size := utf8.DecodeRune(text); size > 1 {
		s.printRune(r)
		return p[1:]
	}
	for range held.held {
		s.printRune(utf8.RuneError)
	}
	return p
}

// resumeString ends a string at BEL or ESC. The backslash of ST is then an escape that does nothing.
func (s *Screen) resumeString(p []byte) []byte {
	held := &s.parser
	n := PrintableRun(p)
	for n < len(p) && p[n] >= ' ' {
		n++
	}
	held.held = append(held.held, p[:min(n, maxStringBytes+1-len(held.held))]...)
	if n == len(p) {
		return nil
	}
	switch b := p[n]; {
	case b == can, b == sub:
		held.state = inGround
	case b == bel && held.held[1] == ']':
		held.state = inGround
		s.performString(held.held, "\a")
	case b == esc:
		s.performString(held.held, st)
		held.begin(inEscape, esc)
	}
	return p[n+1:]
}
