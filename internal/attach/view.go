package attach

import (
	"bytes"
	"slices"

	"harness/internal/agent"
	"harness/internal/api"
	"harness/internal/config"
	"harness/internal/logs"
	"harness/internal/screen"
)

// How much of a one-shot's output is kept for scrolling, and for laying out again.
const (
	keptBytes = 1 << 20
	keptRows  = 10000
)

// view turns frames into a screen: a copy of the guest's, or for a one-shot that has no terminal,
// one of the viewer's size with the output's lines on it.
type view struct {
	screen  *screen.Screen
	bell    func()
	awaited bool // no frame has brought anything to show
	stale   bool // the next frame starts afresh

	piped      bool
	raw        bool // lines are shown as they are, although the agent has a formatter
	kind       string
	format     func(line []byte) []string
	lines      []byte
	cols, rows int
}

func newView(bell func()) view {
	return view{screen: screen.New(80, 24, screen.Hooks{}), bell: bell, awaited: true}
}

func (v *view) apply(frame api.Frame) {
	switch frame.Type {
	case api.FrameSnapshot:
		cols, rows, content := frame.Size()
		v.screen, v.piped, v.stale, v.lines = screen.New(cols, rows, screen.Hooks{Bell: v.bell}), false, false, nil
		v.awaited = false
		v.write(content)
	case api.FrameOutput:
		v.write(frame.Data)
	case api.FrameLines:
		if v.stale || !v.piped {
			v.piped, v.awaited, v.stale, v.lines = true, false, false, nil
			v.layOut()
		}
		v.lines = append(v.lines, frame.Data...)
		if excess := len(v.lines) - keptBytes; excess > keptBytes {
			v.lines = slices.Delete(v.lines, 0, excess+bytes.IndexByte(v.lines[excess:], '\n')+1)
		}
		v.print(frame.Data)
	}
}

func (v *view) write(output []byte) { _, _ = v.screen.Write(output) } // a Screen takes anything

func (v *view) resize(cols, rows int) {
	if cols != v.cols || rows != v.rows {
		v.cols, v.rows = cols, rows
		v.layOut()
	}
}

// setKind takes a harness's agent, which decides how its lines are made readable.
func (v *view) setKind(h api.Harness) {
	kind := h.Agent
	if h.Adapter == string(config.KindCommand) { // its output is its own, whichever agent it starts
		kind = ""
	}
	if kind != v.kind {
		v.kind = kind
		v.layOut()
	}
}

func (v *view) toggleRaw() {
	v.raw = !v.raw
	v.layOut()
}

func (v *view) layOut() {
	if !v.piped {
		return
	}
	v.screen = screen.New(v.cols, v.rows, screen.Hooks{})
	v.screen.KeepHistory(2*keptBytes, keptRows)
	v.write([]byte("\x1b[?25l\x1b[20h")) // no cursor; a line feed also returns
	v.format = agent.StreamFormatter(config.Kind(v.kind))
	v.print(v.lines)
}

func (v *view) print(lines []byte) {
	if v.raw || v.format == nil {
		v.write(logs.Cleaned(lines))
		return
	}
	for line := range bytes.Lines(lines) {
		for _, text := range v.format(line[:len(line)-1]) {
			v.write(append(logs.Cleaned([]byte(text)), '\n'))
		}
	}
}

// firstRow is where to start showing a screen in height rows: at the end of its text, unless
// that would hide the cursor.
func firstRow(s *screen.Screen, height int) int {
	if _, rows := s.Size(); rows <= height {
		return 0
	}
	first := max(0, s.UsedRows()-height)
	if _, y := s.Cursor(); !s.Modes().CursorHidden {
		first = max(min(first, y), y+1-height)
	}
	return first
}
