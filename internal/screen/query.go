package screen

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"strings"
)

const st = "\x1b\\"

// The size that a cell is said to have, in pixels.
const cellWidth, cellHeight = 10, 20

const maxTitleStack = 10

func (s *Screen) reply(text string) {
	if s.hooks.Reply != nil {
		s.scratch = append(s.scratch[:0], text...)
		s.hooks.Reply(s.scratch)
	}
}

// answer replies to a CSI sequence that is a query.
func (s *Screen) answer(c *control) {
	switch n := c.args[0]; c.name() {
	case name{0, 0, 'c'}:
		if n == 0 {
			s.reply("\x1b[?62;22c") // a VT220 with colour
		}
	case name{'>', 0, 'c'}:
		if n == 0 { // a reply that the terminal driver echoes back is not a query
			s.reply("\x1b[>1;10;0c")
		}
	case name{'>', 0, 'q'}:
		s.reply("\x1bP>|harness" + st)
	case name{0, 0, 'n'}, name{'?', 0, 'n'}:
		s.answerStatus(c.private != 0, n)
	case name{'?', 0, 'u'}:
		if c.bare {
			s.reply(fmt.Sprintf("\x1b[?%du", s.keyboard))
		}
	case name{'?', 0, 'm'}:
		if n == 4 {
			s.reply(fmt.Sprintf("\x1b[>4;%dm", s.modes.ModifyOtherKeys))
		}
	case name{'?', '$', 'p'}:
		s.reply(fmt.Sprintf("\x1b[?%d;%d$y", n, s.modeReport(true, n)))
	case name{0, '$', 'p'}:
		s.reply(fmt.Sprintf("\x1b[%d;%d$y", n, s.modeReport(false, n)))
	case name{'?', 0, 'S'}:
		if len(c.args) > 1 && c.args[1] != 3 { // XTSMGRAPHICS fails, with 3: there are no graphics
			s.reply(fmt.Sprintf("\x1b[?%d;3;0S", n))
		}
	}
}

func (s *Screen) answerStatus(private bool, what int) {
	x, y := s.Cursor()
	if s.origin {
		y = max(0, y-s.top)
	}
	switch {
	case what == 5 && !private:
		s.reply("\x1b[0n")
	case what == 6 && !private:
		s.reply(fmt.Sprintf("\x1b[%d;%dR", y+1, x+1))
	case what == 6:
		s.reply(fmt.Sprintf("\x1b[?%d;%dR", y+1, x+1))
	case what == 996 && private:
		s.reply("\x1b[?997;1n") // dark
	}
}

// windowOperation never reports the title: that would let output type into the guest.
func (s *Screen) windowOperation(op int) {
	switch op {
	case 14:
		s.reply(fmt.Sprintf("\x1b[4;%d;%dt", len(s.rows)*cellHeight, s.cols*cellWidth))
	case 16:
		s.reply(fmt.Sprintf("\x1b[6;%d;%dt", cellHeight, cellWidth))
	case 18:
		s.reply(fmt.Sprintf("\x1b[8;%d;%dt", len(s.rows), s.cols))
	case 22:
		s.titles = pushBounded(s.titles, s.title, maxTitleStack)
	case 23:
		if last := len(s.titles) - 1; last >= 0 {
			s.title, s.titles = s.titles[last], s.titles[:last]
		}
	}
}

// answerDevice replies to XTGETTCAP and DECRQSS.
func (s *Screen) answerDevice(body []byte) {
	if names, ok := bytes.CutPrefix(body, []byte("+q")); ok {
		for encoded := range strings.SplitSeq(string(names), ";") {
			s.answerCapability(encoded)
		}
		return
	}
	switch string(body) {
	case "$qm":
		s.reply("\x1bP1$r" + string(s.pen.appendSGR(nil)[2:]) + st)
	case "$qr":
		s.reply(fmt.Sprintf("\x1bP1$r%d;%dr"+st, s.top+1, s.bottom+1))
	case "$q q":
		s.reply(fmt.Sprintf("\x1bP1$r%d q"+st, s.modes.CursorShape))
	default:
		if bytes.HasPrefix(body, []byte("$q")) {
			s.reply("\x1bP0$r" + st)
		}
	}
}

func (s *Screen) answerCapability(encoded string) {
	capability, err := hex.DecodeString(encoded)
	if err != nil {
		s.reply("\x1bP0+r" + st)
		return
	}
	switch string(capability) {
	case "TN", "name":
		s.reply(fmt.Sprintf("\x1bP1+r%s=%X"+st, encoded, "xterm-256color"))
	case "Co", "colors":
		s.reply(fmt.Sprintf("\x1bP1+r%s=%X"+st, encoded, "256"))
	case "RGB", "Tc":
		s.reply("\x1bP1+r" + encoded + st)
	default:
		s.reply("\x1bP0+r" + encoded + st)
	}
}

// answerGraphics refuses a query of the kitty graphics protocol.
func (s *Screen) answerGraphics(body []byte) {
	keys, _, _ := bytes.Cut(body, []byte(";"))
	if keys, ok := strings.CutPrefix(string(keys), "G"); ok && field(keys, ",", "a") == "q" {
		s.reply("\x1b_Gi=" + identifier(field(keys, ",", "i")) + ";ENOTSUPPORTED:no graphics" + st)
	}
}

// field finds a key in a list of key=value.
func field(list, separator, key string) string {
	for pair := range strings.SplitSeq(list, separator) {
		if name, value, _ := strings.Cut(pair, "="); name == key {
			return value
		}
	}
	return ""
}

// identifier returns text if it is safe to say back to the guest, and otherwise "0".
func identifier(text string) string {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_+."
	if text == "" || len(text) > 64 || strings.Trim(text, allowed) != "" {
		return "0"
	}
	return text
}
