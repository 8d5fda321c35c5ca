package broker

import (
	"cmp"
	"time"

	"harness/internal/api"
)

// A burst is written at once. Output that keeps coming is written every flushBytes or flushDelay.
const (
	flushBytes = 32 << 10
	flushDelay = 10 * time.Millisecond
)

// flushSoon has another goroutine write the lines that are finished, if there are any.
func (l *lane) flushSoon() {
	if !l.unflushed || l.flushDue || !l.hasLines() {
		return
	}
	wait := flushDelay - time.Since(l.flushedAt)
	if l.flushDue = true; l.flusher != nil {
		l.flusher.Reset(wait)
		return
	}
	l.flusher = time.AfterFunc(wait, func() {
		l.session.mu.Lock()
		defer l.session.mu.Unlock()
		if l.flushDue = false; !l.stopped {
			l.flush()
		}
	})
}

func (l *lane) hasLines() bool {
	shown := l.session.screen
	return l.lines.whole > 0 || l.kind == terminalLane && shown != nil && shown.CanSettle()
}

func (l *lane) flush() {
	if l.unflushed {
		l.write(positionAt(int(l.tape.head.Load())))
	}
}

// gather completes the lines that are due at a position. It reports whether the screen settled.
func (l *lane) gather(at position) (settled bool) {
	if l.kind == terminalLane && l.session.screen != nil {
		if at.final() {
			l.session.screen.Flush()
		} else {
			settled = l.session.screen.Settle()
		}
	}
	if at.final() {
		l.lines.endLine()
	}
	return settled
}

// write sends the lines up to the head to the files. It first notes on the tape where they will land.
func (l *lane) write(at position) {
	s, now := l.session, time.Now()
	l.unflushed, l.flushedAt = false, now
	settled := l.gather(at)
	if text := l.lines.masked(); len(text) > 0 {
		var failed error
		for i, w := range l.targets {
			offset, err := w.Prepare(now)
			if err != nil {
				w.Lose(len(text))
				offset, failed = -1, err
			}
			l.tape.offsets[i].Store(offset)
		}
		l.tape.writing.Store(int64(at))
		for i, w := range l.targets {
			if l.tape.offsets[i].Load() >= 0 {
				failed = cmp.Or(w.Write(text, now), failed)
			}
			l.tape.lost[i].Store(w.Lost())
		}
		s.report(failed)
		if l.kind != terminalLane {
			s.broadcast(api.FrameLines, text)
		}
		if !l.streamed() {
			s.journalLines(text, now)
		}
		l.remember(text)
		s.searchLines(text)
	}
	l.commit(at, settled)
}

// remember keeps the end of what was logged, which often says why a run failed.
func (l *lane) remember(text []byte) {
	if s := l.session; !l.streamed() {
		s.noteLastLine(text)
		text = text[max(len(text)-maxTail, 0):]
		s.tail = append(s.tail[:copy(s.tail, s.tail[max(len(s.tail)+len(text)-maxTail, 0):])], text...)
	}
}

func (l *lane) commit(at position, settled bool) {
	l.tape.written.Store(int64(at))
	l.tape.writing.Store(0)
	if settled {
		l.tape.settled.Store(int64(at))
	}
	l.lines.discard()
}
