package ledger

import (
	"bytes"
	"os"
)

// spill is a copy of the backlog on another file system, such as the runtime directory, so that lines which the
// disk refused outlive this process. It is only a second chance: its own failures change nothing.
type spill struct {
	path  string
	lines int
}

// keep copies a line of the backlog.
func (s *spill) keep(ln *line, backlog []*line) {
	if s.path == "" {
		return
	}
	flag, fresh := os.O_APPEND, []*line{ln}
	if s.lines >= 2*maxBacklog { // half of them have been given up
		flag, fresh, s.lines = os.O_TRUNC, backlog, 0
	}
	file, err := os.OpenFile(s.path, os.O_WRONLY|os.O_CREATE|flag, 0o600)
	if err != nil {
		return
	}
	defer file.Close()
	text := []byte{'\n'} // the last write may have been cut short
	for _, ln := range fresh {
		text = append(text, ln.text...)
	}
	_, _ = file.Write(text)
	s.lines += len(fresh)
}

func (s *spill) drop() {
	if s.lines > 0 && os.Remove(s.path) == nil {
		s.lines = 0
	}
}

// adoptSpill takes over the lines that the last writer could not get onto the disk.
func (l *Ledger) adoptSpill() {
	data, _ := os.ReadFile(l.spill.path) // there is seldom one
	for text := range bytes.Lines(data) {
		if len(text) > 1 {
			l.spill.lines++
		}
		// Not index.Seq, which also counts a try that was torn.
		if ln := (&line{}); ln.decode(text) == nil && ln.Seq > l.index.IndexedSeq {
			ln.Run.Seq = ln.FirstSeq
			if ln.encode() == nil {
				l.enqueue(ln)
			}
		}
	}
	if len(data) > 0 {
		_ = l.flush() // upkeep tries again
		l.scheduleUpkeep()
	}
}
