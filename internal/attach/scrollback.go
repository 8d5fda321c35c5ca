package attach

import (
	"bytes"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"

	"harness/internal/api"
	"harness/internal/screen"
	"harness/internal/ui"
)

const maxQueryBytes = 256

// scrollback is a frozen view of the rows that scrolled off and the screen under them.
type scrollback struct {
	lines  []string // text and SGR
	below  int      // how many of them are under the view
	height int

	loading bool    // the daemon has yet to send the history
	early   []event // the keys pressed meanwhile

	typing  bool
	query   string
	pattern *regexp.Regexp // nil with no query
	origin  int            // the top line when the search began
	match   int            // the line of the current match, or -1

	shown *screen.Screen // nil after a change
}

func (s *session) openScrollback(move screen.Key) {
	_, rows := s.window()
	back, history := &scrollback{height: rows}, s.view.screen.History()
	back.load(bytes.Join(history, []byte("\n")), s.view.screen)
	if back.loading = !s.view.piped; back.loading {
		go s.link.send(api.FrameWantHistory, nil) // never written to under the session's lock
	}
	back.press(event{key: move})
	s.overlay = back
}

// load takes the history and the screen as it is at that moment, and repeats the keys that came early.
func (b *scrollback) load(history []byte, live *screen.Screen) {
	early := b.early
	*b = scrollback{height: b.height, match: -1}
	for line := range strings.Lines(string(history)) {
		b.lines = append(b.lines, strings.TrimSuffix(line, "\n"))
	}
	cols, rows := live.Size()
	for y := range min(rows, max(b.height, live.UsedRows())) {
		b.lines = append(b.lines, string(live.AppendRow(nil, y, cols)))
	}
	for _, e := range early {
		b.press(e)
	}
}

func (b *scrollback) top() int { return max(0, len(b.lines)-b.height-b.below) }

func (b *scrollback) scrollTo(top int) {
	last := max(0, len(b.lines)-b.height)
	b.below = last - max(0, min(top, last))
}

func (b *scrollback) press(e event) bool {
	if b.shown = nil; b.loading {
		b.early = append(b.early, e)
	}
	switch {
	case b.typing:
		b.edit(e)
	case e.text == 'q', e.key == keyEscape, e.key == keyCtrlC:
		return false
	case e.text == '/':
		b.typing, b.origin = true, b.top()
		b.search("")
	case e.text == 'n':
		b.seek(b.from()+1, 1)
	case e.text == 'N':
		b.seek(b.from()-1, -1)
	default:
		b.move(e)
	}
	return true
}

func (b *scrollback) move(e event) {
	switch top := b.top(); {
	case e.text == 'k', e.key == keyUp:
		b.scrollTo(top - 1)
	case e.text == 'j', e.key == keyDown:
		b.scrollTo(top + 1)
	case e.key == keyPageUp:
		b.scrollTo(top - b.height)
	case e.key == keyPageDown, e.text == ' ':
		b.scrollTo(top + b.height)
	case e.text == 'g', e.key == keyHome, e.key == keyFind:
		b.scrollTo(0)
	case e.text == 'G', e.key == keyEnd, e.key == keySelect:
		b.scrollTo(len(b.lines))
	}
}

func (b *scrollback) edit(e event) {
	switch {
	case e.key == keyEnter:
		b.typing = false
	case e.key == keyEscape, e.key == keyCtrlC:
		b.typing = false
		b.search("")
	case e.key == keyErase, e.key == keyCtrlH:
		_, last := utf8.DecodeLastRuneInString(b.query)
		b.search(b.query[:len(b.query)-last])
	case e.text != 0:
		b.search(b.query + string(e.text))
	}
}

func (b *scrollback) paste(text string) {
	if b.typing {
		b.search(b.query + ui.Clean(strings.NewReplacer("\r\n", " ", "\r", " ", "\n", " ").Replace(text)))
		b.shown = nil
	}
}

func (b *scrollback) search(query string) {
	b.query, b.pattern, b.match = strings.ToValidUTF8(query[:min(len(query), maxQueryBytes)], ""), nil, -1
	b.scrollTo(b.origin)
	if b.query != "" {
		b.pattern = regexp.MustCompile("(?i)" + regexp.QuoteMeta(b.query))
		b.seek(b.origin, 1)
	}
}

// from is where n and N go on from: the current match, unless it has been scrolled out of view.
func (b *scrollback) from() int {
	if b.visible(b.match) {
		return b.match
	}
	return b.top()
}

func (b *scrollback) visible(line int) bool { return line >= b.top() && line < b.top()+b.height }

// seek finds the nearest match from start on, going round at either end.
func (b *scrollback) seek(start, step int) {
	if b.pattern == nil {
		return
	}
	for i, n := 0, len(b.lines); i < n; i++ {
		if line := (start + i*step + n) % n; b.pattern.MatchString(ansi.Strip(b.lines[line])) {
			if b.match = line; !b.visible(line) {
				b.scrollTo(line - b.height/2)
			}
			return
		}
	}
}

func (b *scrollback) render(cols, rows int) *screen.Screen {
	if b.shown != nil {
		if c, r := b.shown.Size(); c == cols && r == rows {
			return b.shown
		}
	}
	b.height = rows
	var lines []string
	for i := b.top(); i < min(b.top()+rows, len(b.lines)); i++ {
		lines = append(lines, b.highlighted(i))
	}
	b.shown = page(lines, cols, rows)
	return b.shown
}

// highlighted shows a line that matches without its own colours, so that the match stands out.
func (b *scrollback) highlighted(i int) string {
	plain := ansi.Strip(b.lines[i])
	if b.pattern == nil || !b.pattern.MatchString(plain) {
		return b.lines[i]
	}
	style := reverse
	if i == b.match {
		style = "\x1b[1;7;33m"
	}
	return b.pattern.ReplaceAllString(plain, style+"${0}"+resetStyle)
}

func (b *scrollback) status(name string) string {
	text := fmt.Sprintf("scrollback: %s · line %d of %d", name, b.top()+1, len(b.lines))
	if b.typing || b.query != "" {
		text += "  /" + b.query
	}
	if b.pattern != nil && b.match < 0 {
		text += "  (no match)"
	}
	return text
}

func (b *scrollback) hints() []string {
	if b.typing {
		return []string{"enter accept", "esc cancel"}
	}
	return []string{"↑↓ scroll", "n N match", "/ search", "q live"}
}
