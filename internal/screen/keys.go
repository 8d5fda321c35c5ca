package screen

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"harness/internal/problem"
)

// The brackets around a paste.
const (
	PasteStart = "\x1b[200~"
	PasteEnd   = "\x1b[201~"
)

// Paste encodes text as a terminal would paste it. Line breaks become CR. Control characters other
// than tab are dropped, so that text can neither end the paste nor press a key.
func (s *Screen) Paste(text string) []byte {
	text = strings.Map(func(r rune) rune {
		switch {
		case r == '\n', r == '\r':
			return '\r'
		case r != '\t' && unicode.IsControl(r):
			return -1
		}
		return r
	}, strings.ReplaceAll(text, "\r\n", "\n"))
	if s.modes.BracketedPaste {
		text = PasteStart + text + PasteEnd
	}
	return []byte(text)
}

// Modifiers are the keys held with another, as terminals number them.
type Modifiers int

// The modifiers.
const (
	Shift Modifiers = 1 << iota
	Alt
	Ctrl
)

// Key is one key press. Code is the character on the key; for a function key, whose sequence
// ends in Final, it is the number in that sequence.
type Key struct {
	Code      rune
	Final     byte
	Modifiers Modifiers
}

// ParseKey reads a name such as "enter", "ctrl-c", "shift+tab", "C-b", "^b", "f5" or "y".
func ParseKey(name string) (Key, error) {
	rest, held := name, Modifiers(0)
	if len(rest) == 2 && rest[0] == '^' {
		rest, held = rest[1:], Ctrl
	}
	for {
		i := strings.IndexAny(rest, "-+")
		if i < 1 || modifierNamed(rest[:i]) == 0 {
			break
		}
		rest, held = rest[i+1:], held|modifierNamed(rest[:i])
	}
	key, ok := keyNamed(strings.ToLower(rest))
	if r, size := utf8.DecodeRuneInString(rest); size == len(rest) && r != utf8.RuneError && unicode.IsPrint(r) {
		if key, ok = (Key{Code: unicode.ToLower(r)}), true; r != key.Code && held&Ctrl == 0 {
			held |= Shift
		}
	}
	if !ok {
		return Key{}, problem.Newf("unknown_key", "no key is named %q", name).
			Fix("use one character, or enter, tab, esc, space, backspace, up, down, left, right, home, end, pgup, pgdn, insert, delete or f1 to f12, after any of ctrl-, alt- and shift-")
	}
	key.Modifiers |= held
	return key, nil
}

func modifierNamed(name string) Modifiers {
	switch strings.ToLower(name) {
	case "ctrl", "control", "c":
		return Ctrl
	case "alt", "meta", "m":
		return Alt
	case "shift", "s":
		return Shift
	}
	return 0
}

func keyNamed(name string) (Key, bool) {
	const functionKeys = "\x0f\x11\x12\x13\x14\x15\x17\x18" // the numbers of F5 to F12
	if n, err := strconv.Atoi(strings.TrimPrefix(name, "f")); err == nil && name[0] == 'f' && n >= 1 && n <= 12 {
		if n <= 4 {
			return Key{Code: 1, Final: 'O' + byte(n)}, true
		}
		return Key{Code: rune(functionKeys[n-5]), Final: '~'}, true
	}
	key, ok := map[string]Key{
		"enter": {Code: '\r'}, "return": {Code: '\r'}, "tab": {Code: '\t'}, "btab": {Code: '\t', Modifiers: Shift},
		"esc": {Code: esc}, "escape": {Code: esc}, "space": {Code: ' '}, "backspace": {Code: del}, "bspace": {Code: del},
		"up": {1, 'A', 0}, "down": {1, 'B', 0}, "right": {1, 'C', 0}, "left": {1, 'D', 0}, "end": {1, 'F', 0}, "home": {1, 'H', 0},
		"insert": {2, '~', 0}, "delete": {3, '~', 0}, "del": {3, '~', 0},
		"pgup": {5, '~', 0}, "pageup": {5, '~', 0}, "pgdn": {6, '~', 0}, "pgdown": {6, '~', 0}, "pagedown": {6, '~', 0},
	}[name]
	return key, ok
}

// Key encodes a key that ParseKey can read, as the guest has asked for keys.
func (s *Screen) Key(name string) ([]byte, error) {
	key, err := ParseKey(name)
	if err != nil {
		return nil, err
	}
	return key.Encode(s.Modes()), nil
}

// The kitty keyboard flags that change what a press sends.
const (
	kittyDisambiguate = 1
	kittyAllKeys      = 8
)

// Encode returns what a terminal in the given modes sends for a press of k.
func (k Key) Encode(m Modes) []byte {
	isText := k.Code >= ' ' && k.Code != del && k.Modifiers&^Shift == 0
	switch {
	case k.Final != 0:
		return k.encodeFunction(m)
	case m.Kitty&kittyAllKeys != 0, m.Kitty&kittyDisambiguate != 0 && !isText && (k.Modifiers != 0 || k.Code == esc):
		if k.Modifiers == 0 {
			return fmt.Appendf(nil, "\x1b[%du", k.Code)
		}
		return fmt.Appendf(nil, "\x1b[%d;%du", k.Code, k.Modifiers+1)
	case k == Key{Code: '\t', Modifiers: Shift}:
		return []byte("\x1b[Z")
	case k.Modifiers != 0 && !isText && (m.ModifyOtherKeys == 2 || m.ModifyOtherKeys == 1 && k.Code < ' '):
		return fmt.Appendf(nil, "\x1b[27;%d;%d~", k.Modifiers+1, k.Code)
	}
	var sent []byte
	if k.Modifiers&Alt != 0 {
		sent = append(sent, esc)
	}
	switch upper := unicode.ToUpper(k.Code); {
	case k.Modifiers&Ctrl != 0 && (upper == ' ' || upper >= '@' && upper <= '_'):
		return append(sent, byte(upper)&0x1f)
	case k.Modifiers&Shift != 0:
		return utf8.AppendRune(sent, upper)
	}
	return utf8.AppendRune(sent, k.Code)
}

func (k Key) encodeFunction(m Modes) []byte {
	switch {
	case k.Final == 'R' && m.Kitty != 0: // CSI R would read as a cursor report
		return Key{13, '~', k.Modifiers}.encodeFunction(m)
	case k.Modifiers != 0:
		return fmt.Appendf(nil, "\x1b[%d;%d%c", k.Code, k.Modifiers+1, k.Final)
	case k.Final == '~':
		return fmt.Appendf(nil, "\x1b[%d~", k.Code)
	case m.Kitty == 0 && (m.CursorKeys || k.Final >= 'P'):
		return []byte{esc, 'O', k.Final}
	}
	return []byte{esc, '[', k.Final}
}
