package screen

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

const maxTitleBytes = 512

// performString performs an OSC, DCS or APC sequence. A reply ends as its query did.
func (s *Screen) performString(sequence []byte, end string) {
	if len(sequence) > maxStringBytes {
		return
	}
	switch body := sequence[2:]; sequence[1] {
	case ']':
		s.performCommand(body, end)
	case 'P':
		s.answerDevice(body)
	case '_':
		s.answerGraphics(body)
	}
}

func (s *Screen) performCommand(body []byte, end string) {
	code, rest, _ := bytes.Cut(body, []byte(";"))
	switch string(code) {
	case "0", "2":
		if string(rest) != s.title {
			s.title = printable(string(rest), maxTitleBytes)
		}
	case "4":
		s.answerPalette(strings.Split(string(rest), ";"), end)
	case "8":
		s.setLink(rest)
	case "10", "11", "12":
		s.defaultColors(int(code[1]-'0'), strings.Split(string(rest), ";"), end)
	case "110", "111", "112":
		s.modes.colors[code[2]-'0'] = 0
	case "99": // desktop notifications: no capabilities
		if keys, payload, _ := strings.Cut(string(rest), ";"); field(keys, ":", "p") == "?" && payload == "" {
			s.reply("\x1b]99;i=" + identifier(field(keys, ":", "i")) + ":p=?;p=" + end)
		}
	case "1337":
		if string(rest) == "Capabilities" {
			s.reply("\x1b]1337;Capabilities=T3MBFHSy" + end) // true colour, mouse, paste, focus, links, synchronised output
		}
	case "7501":
		if string(rest) == "?" {
			s.reply("\x1b]7501;?" + end)
		} else {
			s.report(string(rest))
		}
	}
}

// printable cuts text to at most limit bytes of valid UTF-8, with spaces for control characters.
func printable(text string, limit int) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, strings.ToValidUTF8(text[:min(len(text), limit)], ""))
}

// setLink takes "PARAMETERS;URI". An empty URI ends the link.
func (s *Screen) setLink(payload []byte) {
	s.pen.link, s.ink = 0, noInk
	_, uri, _ := bytes.Cut(payload, []byte(";"))
	if len(uri) > 0 && utf8.Valid(payload) && !bytes.ContainsFunc(payload, unicode.IsControl) {
		s.tidy()
		s.pen.link = s.palette.link(payload)
	}
}

func (s *Screen) answerPalette(pairs []string, end string) {
	for ; len(pairs) >= 2; pairs = pairs[2:] {
		if index, err := strconv.ParseUint(pairs[0], 10, 8); err == nil && pairs[1] == "?" {
			s.reply(fmt.Sprintf("\x1b]4;%d;%s%s", index, paletteColor(color(index)).spec(), end))
		}
	}
}

// defaultColors sets or reports the foreground, background and cursor colours, from the first named on.
func (s *Screen) defaultColors(first int, specs []string, end string) {
	dark := [...]color{0xe5e5e5, 0x000000, 0xe5e5e5}
	for i := first; i < len(dark) && i-first < len(specs); i++ {
		spec, current := specs[i-first], &s.modes.colors[i]
		switch parsed, ok := parseColor(spec); {
		case ok:
			*current = parsed
		case spec == "?" && *current != 0:
			s.reply(fmt.Sprintf("\x1b]%d;%s%s", 10+i, current.spec(), end))
		case spec == "?":
			s.reply(fmt.Sprintf("\x1b]%d;%s%s", 10+i, dark[i].spec(), end))
		}
	}
}

func (c color) spec() string {
	return fmt.Sprintf("rgb:%02[1]x%02[1]x/%02[2]x%02[2]x/%02[3]x%02[3]x", uint8(c>>16), uint8(c>>8), uint8(c))
}

// parseColor reads #rrggbb, or rgb:r/g/b with one to four digits each.
func parseColor(spec string) (color, bool) {
	var parts []string
	if channels, ok := strings.CutPrefix(spec, "rgb:"); ok {
		parts = strings.Split(channels, "/")
	} else if len(spec) == 7 && spec[0] == '#' {
		parts = []string{spec[1:3], spec[3:5], spec[5:]}
	}
	var c color
	for _, part := range parts {
		value, err := strconv.ParseUint(part, 16, 16)
		if err != nil || len(part) > 4 {
			return 0, false
		}
		c = c<<8 | color(value*255/(1<<(4*len(part))-1))
	}
	return directColor | c, len(parts) == 3
}

// paletteColor is xterm's default for one of the 256 colours.
func paletteColor(index color) color {
	switch {
	case index < 16:
		return [...]color{
			0x000000, 0xcd0000, 0x00cd00, 0xcdcd00, 0x0000ee, 0xcd00cd, 0x00cdcd, 0xe5e5e5,
			0x7f7f7f, 0xff0000, 0x00ff00, 0xffff00, 0x5c5cff, 0xff00ff, 0x00ffff, 0xffffff,
		}[index]
	case index < 232:
		levels := [...]color{0, 95, 135, 175, 215, 255}
		index -= 16
		return levels[index/36]<<16 | levels[index/6%6]<<8 | levels[index%6]
	}
	return (8 + 10*(index-232)) * 0x010101
}
