package screen

import "strconv"

// color is a kind in the top byte and a value under it. Zero is the terminal's default.
type color uint32

const (
	basicColor   color = 1 << 24 // 0 to 15, by SGR 30-37 and 90-97
	indexedColor color = 2 << 24
	directColor  color = 3 << 24
	colorValue   color = 1<<24 - 1
)

// Attributes. Bit n of the first ten is SGR n; underlining has a field of its own.
const (
	bold      = 1 << 1
	faint     = 1 << 2
	blink     = 1 << 5
	overline  = 1 << 10
	lineShift = 11
	lineMask  = 7 << lineShift // single, double, curly, dotted or dashed
)

// pen is how text is drawn.
type pen struct {
	fg, bg, line color
	attrs        uint16
	link         uint16 // an id in the palette
}

func (p *pen) underline(style int) {
	if style <= 5 {
		p.attrs = p.attrs&^lineMask | uint16(style)<<lineShift
	}
}

// apply is SGR. Bit i of colons says that args[i] is a part of the argument before it.
func (p *pen) apply(args []int, colons uint64) {
	for i := 0; i < len(args); i++ {
		if colons>>i&2 != 0 {
			start := i
			for colons>>i&2 != 0 && i+1 < len(args) {
				i++
			}
			p.applyParts(args[start], args[start+1:i+1])
			continue
		}
		switch n := args[i]; n {
		case 0:
			*p = pen{link: p.link}
		case 1, 2, 3, 5, 7, 8, 9:
			p.attrs |= 1 << n
		case 4:
			p.underline(1)
		case 6:
			p.attrs |= blink
		case 21:
			p.underline(2)
		case 22:
			p.attrs &^= bold | faint
		case 23, 25, 27, 28, 29:
			p.attrs &^= 1 << (n - 20)
		case 24:
			p.underline(0)
		case 30, 31, 32, 33, 34, 35, 36, 37:
			p.fg = basicColor | color(n-30)
		case 40, 41, 42, 43, 44, 45, 46, 47:
			p.bg = basicColor | color(n-40)
		case 90, 91, 92, 93, 94, 95, 96, 97:
			p.fg = basicColor | color(n-90+8)
		case 100, 101, 102, 103, 104, 105, 106, 107:
			p.bg = basicColor | color(n-100+8)
		case 38, 48, 58:
			i += p.setColor(n, args[i+1:])
		case 39:
			p.fg = 0
		case 49:
			p.bg = 0
		case 59:
			p.line = 0
		case 53:
			p.attrs |= overline
		case 55:
			p.attrs &^= overline
		}
	}
}

func (p *pen) applyParts(code int, parts []int) {
	switch {
	case code == 4 && len(parts) > 0:
		p.underline(parts[0])
	case len(parts) > 4: // with a colour space, which no terminal reads
		p.setColor(code, []int{parts[0], parts[2], parts[3], parts[4]})
	default:
		p.setColor(code, parts)
	}
}

// setColor returns how many arguments the colour took.
func (p *pen) setColor(code int, args []int) int {
	var c color
	var used int
	switch {
	case len(args) >= 2 && args[0] == 5:
		c, used = indexedColor|color(uint8(args[1])), 2
	case len(args) >= 4 && args[0] == 2:
		c, used = directColor|color(uint8(args[1]))<<16|color(uint8(args[2]))<<8|color(uint8(args[3])), 4
	default:
		return len(args)
	}
	switch code {
	case 38:
		p.fg = c
	case 48:
		p.bg = c
	case 58:
		p.line = c
	}
	return used
}

// appendSGR appends the sequence that selects p whatever came before.
func (p pen) appendSGR(dst []byte) []byte {
	dst = append(dst, "\x1b[0"...)
	for n := byte(1); n <= 9; n++ {
		if p.attrs&(1<<n) != 0 {
			dst = append(dst, ';', '0'+n)
		}
	}
	if p.attrs&overline != 0 {
		dst = append(dst, ";53"...)
	}
	if style := byte(p.attrs & lineMask >> lineShift); style == 1 {
		dst = append(dst, ";4"...)
	} else if style > 1 {
		dst = append(dst, ';', '4', ':', '0'+style)
	}
	return append(p.line.appendSGR(p.bg.appendSGR(p.fg.appendSGR(dst, 30), 40), 50), 'm')
}

func (c color) appendSGR(dst []byte, base int) []byte {
	switch value := int(c & colorValue); c &^ colorValue {
	case basicColor:
		return appendArgs(dst, base+value%8+value/8*60)
	case indexedColor:
		return appendArgs(dst, base+8, 5, value)
	case directColor:
		return appendArgs(dst, base+8, 2, value>>16, value>>8&0xff, value&0xff)
	}
	return dst
}

func appendArgs(dst []byte, args ...int) []byte {
	for _, n := range args {
		dst = strconv.AppendInt(append(dst, ';'), int64(n), 10)
	}
	return dst
}
