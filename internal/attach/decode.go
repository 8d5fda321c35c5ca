package attach

import (
	"bytes"
	"strconv"
	"unicode"
	"unicode/utf8"

	"harness/internal/screen"
)

const (
	esc = 0x1b
	// maxSequenceBytes is longer than any key or report. More than that is not held back.
	maxSequenceBytes = 128
)

type eventKind uint8

const (
	keyPress eventKind = iota
	keyRelease
	mouseEvent
	pasteStart
	report // anything else that a terminal sends: focus, a modifier key on its own
)

// event is one thing that the user's terminal sent, in whichever encoding.
type event struct {
	kind  eventKind
	key   screen.Key
	text  rune // what the key types, or 0
	mouse mouse
}

// decode reads the event that p starts with. It takes nothing of one that is cut off, but an ESC
// that could be a key is a key: waiting to be sure would delay it.
func decode(p []byte) (event, int) {
	switch {
	case p[0] != esc || len(p) == 1 || p[1] == esc:
		return decodeCharacter(p)
	case len(p) > 2 && p[1] == '[':
		return decodeControl(p)
	case len(p) > 2 && p[1] == 'O':
		return event{key: screen.Key{Code: 1, Final: p[2]}}, 3
	}
	e, n := decodeCharacter(p[1:])
	e.key.Modifiers, e.text = e.key.Modifiers|screen.Alt, 0
	return e, n + 1
}

func decodeCharacter(p []byte) (event, int) {
	r, n := utf8.DecodeRune(p)
	switch {
	case r == 0:
		return event{key: screen.Key{Code: ' ', Modifiers: screen.Ctrl}}, n
	case r < ' ' && r != '\r' && r != '\t' && r != esc:
		return event{key: screen.Key{Code: unicode.ToLower(r | '@'), Modifiers: screen.Ctrl}}, n
	case r == utf8.RuneError: // a byte of another encoding, or part of a character: neither may wait
		return event{}, n
	}
	return pressed(r, 0, r), n
}

func pressed(code rune, held screen.Modifiers, text rune) event {
	if text == 0 {
		text = code
		if held&screen.Shift != 0 {
			text = shifted(code)
		}
	}
	if held&^screen.Shift != 0 || !unicode.IsPrint(text) {
		text = 0
	}
	return event{key: screen.Key{Code: unicode.ToLower(code), Modifiers: held}, text: text}
}

// shifted is for a terminal that reports the key and not its text.
func shifted(code rune) rune {
	if code == '/' {
		return '?'
	}
	return unicode.ToUpper(code)
}

// parameters are those of a CSI sequence.
type parameters [][]byte

// at returns part j of parameter i, or 0.
func (p parameters) at(i, j int) int {
	if i < len(p) {
		if parts := bytes.Split(p[i], []byte(":")); j < len(parts) {
			n, _ := strconv.ParseUint(string(parts[j]), 10, 21) // anything else is no key that we act on
			return int(n)
		}
	}
	return 0
}

// modifiers leaves out Caps Lock and Num Lock.
func (p parameters) modifiers() screen.Modifiers {
	const locks = 64 | 128
	return screen.Modifiers(max(p.at(1, 0), 1)-1) &^ locks
}

func decodeControl(p []byte) (event, int) {
	if p[2] == 'M' {
		return decodeByteMouse(p)
	}
	end := 2
	for end < len(p) && p[end] >= ' ' && p[end] < '@' {
		end++
	}
	switch {
	case end == len(p) && end < maxSequenceBytes:
		return event{}, 0
	case end == len(p) || p[end] < '@' || p[end] > '~':
		return event{kind: report}, end
	}
	args, final := parameters(bytes.Split(bytes.TrimPrefix(p[2:end], []byte("<")), []byte(";"))), p[end]
	var e event
	switch {
	case p[2] == '<' && (final == 'M' || final == 'm'):
		return event{kind: mouseEvent, mouse: mouse{args.at(0, 0), args.at(1, 0), args.at(2, 0), final == 'm'}}, end + 1
	case p[2] >= '<' && end > 2, final == 'I', final == 'O':
		return event{kind: report}, end + 1
	case final == '~' && args.at(0, 0) == 200:
		return event{kind: pasteStart}, end + 1
	case final == '~' && args.at(0, 0) == 27: // modifyOtherKeys
		e = pressed(rune(args.at(2, 0)), args.modifiers(), rune(args.at(2, 0)))
	case final == 'u':
		e = decodeKitty(args)
	default:
		e.key = screen.Key{Code: rune(max(args.at(0, 0), 1)), Final: final, Modifiers: args.modifiers()}
	}
	if e.kind == keyPress && args.at(1, 1) == 3 {
		e.kind = keyRelease
	}
	return e, end + 1
}

// decodeKitty reads code:shifted:base;modifiers:event;text.
func decodeKitty(args parameters) event {
	const capsLock, numLock, leftShift, lastModifier = 57358, 57360, 57441, 57454
	code, text := rune(args.at(0, 0)), rune(args.at(2, 0))
	if code >= leftShift && code <= lastModifier || code >= capsLock && code <= numLock {
		return event{kind: report}
	}
	if text == 0 && args.modifiers()&screen.Shift != 0 {
		text = rune(args.at(0, 1))
	}
	if base := rune(args.at(0, 2)); base != 0 && code > unicode.MaxASCII { // a layout with no Latin letters
		code = base
	}
	return pressed(code, args.modifiers(), text)
}
