package broker

import (
	"cmp"
	"errors"
	"os"
	"runtime/debug"
	"time"

	"harness/internal/api"
	"harness/internal/logs"
	"harness/internal/paths"
	"harness/internal/rawio"
	"harness/internal/screen"
)

// laneKind is also part of a lane's names in the fd store.
type laneKind string

const (
	terminalLane laneKind = "pty"
	stdoutLane   laneKind = "out"
	stderrLane   laneKind = "err"
)

const (
	// A burst is written at once. Output that keeps coming is written every flushBytes or flushDelay.
	flushBytes = 32 << 10
	flushDelay = 10 * time.Millisecond
	// maxEcho is output so short that a timer would cost more than writing it at once.
	maxEcho = 4
	// maxDrain is more than a terminal or pipe holds; it stops End from chasing a writer that lives on.
	maxDrain = 4 << 20
)

// lane carries one source's output: onto its tape, through the screen or into lines, and to the files.
// Given the same checkpoint and tape it always makes the same lines, which is what adoption relies on.
// Its methods need the session's lock, but for pump and close.
type lane struct {
	session *Session
	kind    laneKind
	source  source
	tape    *tape
	lines   lineBuffer
	targets []*logs.Writer

	replaying bool
	replies   []byte
	stopped   bool
	unflushed bool
	flushedAt time.Time
	flusher   *time.Timer
	flushDue  bool
}

func (s *Session) addLane(kind laneKind, src source, t *tape) *lane {
	run := s.run
	l := &lane{session: s, kind: kind, source: src, tape: t, targets: s.ownLog()}
	l.lines = lineBuffer{kind: kind, masker: s.masker}
	if l.streamed() {
		l.targets = []*logs.Writer{&run.stream}
	} else if run.RunLog != "" {
		l.targets = append(l.targets, &run.log)
	}
	if kind == terminalLane {
		l.hook()
		if src.file != nil {
			s.input.Store(&input{source: src})
		}
	}
	run.lanes = append(run.lanes, l)
	return l
}

func (l *lane) streamed() bool { return l.kind == stdoutLane && l.session.run.Stream != "" }

// openLane starts a new lane and returns the guest's end of it.
func (s *Session) openLane(kind laneKind) (guest *os.File, err error) {
	t, err := newTape()
	if err != nil {
		return nil, err
	}
	var src source
	if kind == terminalLane {
		src, guest, err = openTerminal(s.screen.Size())
	} else {
		src, guest, err = openPipe()
	}
	if err != nil {
		t.close()
		return nil, err
	}
	l := s.addLane(kind, src, t)
	t.lastOutput.Store(s.run.began.UnixNano())
	l.checkpoint()
	if store := s.broker.Store; store.Available() {
		if err := errors.Join(store.Put(l.storeName(tapeEntry), t.file), store.Put(l.storeName(sourceEntry), src.file)); err != nil {
			s.broker.Log.Warn("this run will not survive a daemon restart", "harness", s.name, "error", err)
		}
	}
	if l.streamed() {
		_, err := s.run.stream.Prepare(s.run.began) // readers may look for it before the first line
		s.report(err)
	}
	go l.pump()
	return guest, nil
}

// The prefixes of our names in the fd store.
const (
	tapeEntry   = "tape-"
	sourceEntry = "source-"
)

func (l *lane) storeName(entry string) string {
	return entry + paths.ID(l.session.name) + "-" + string(l.kind)
}

// pump reads until the source is closed. A hang-up is only a pause: a guest may open its terminal again.
func (l *lane) pump() {
	s := l.session
	_ = l.source.raw.Read(func(uintptr) (stop bool) {
		for more := true; more; {
			s.mu.Lock()
			stop = l.stopped
			if more = !stop && l.read() > 0; !more && !stop {
				l.flushSoon()
			}
			s.mu.Unlock()
		}
		return stop
	})
}

func (l *lane) read() int {
	if l.tape.full() {
		l.flush()
		l.checkpoint()
	}
	room := l.tape.room()
	n, _ := rawio.Read(l.source.fd, room)
	if n > 0 {
		l.take(room[:n])
	}
	return n
}

// take handles the bytes just past the tape's head.
func (l *lane) take(p []byte) {
	s := l.session
	if l.kind == terminalLane {
		s.broadcast(api.FrameOutput, p)
	}
	l.feed(p)
	// The head moves before the replies go: a crash between them loses one, but never repeats it.
	l.tape.head.Add(int64(len(p)))
	if len(l.replies) > 0 {
		s.input.Load().reply(l.replies)
		l.replies = nil
	}
	now := time.Now()
	l.tape.lastOutput.Store(now.UnixNano())
	s.heard(now)
	l.unflushed = true
	if l.lines.whole >= flushBytes {
		l.flush()
	}
}

func (l *lane) feed(p []byte) {
	if l.kind != terminalLane {
		l.lines.addBytes(p)
	} else if len(p) > 0 {
		defer l.survivePanic()
		l.session.painted = true
		_, _ = l.session.screen.Write(p)
	}
}

// survivePanic blanks a screen that some output broke. Every later daemon would replay that output
// and die of it too, and with it goes the supervision of all other harnesses.
func (l *lane) survivePanic() {
	if cause := recover(); cause != nil {
		s := l.session
		s.broker.Log.Error("the screen failed and was cleared; please report this", "harness", s.name, "cause", cause, "stack", string(debug.Stack()))
		cols, rows := s.screen.Size()
		s.setScreen(cols, rows, nil)
		l.hook()
		s.repaint()
	}
}

func (l *lane) hook() {
	l.session.screen.SetHooks(screen.Hooks{Line: l.lines.addRow, Reply: l.reply, Status: l.status})
}

func (l *lane) reply(p []byte) {
	if !l.replaying {
		l.replies = append(l.replies, p...)
	}
}

func (l *lane) status(status screen.Status) {
	if !l.replaying {
		l.session.announce(status)
	}
}

func (l *lane) flushSoon() {
	if !l.unflushed || l.flushDue {
		return
	}
	wait := flushDelay - time.Since(l.flushedAt)
	if fresh := int(l.tape.head.Load()) - position(l.tape.written.Load()).offset(); wait <= 0 || fresh <= maxEcho {
		l.flush()
		return
	}
	l.flushDue = true
	if l.flusher != nil {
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

func (l *lane) flush() {
	if l.unflushed {
		l.write(positionAt(int(l.tape.head.Load())))
	}
}

// gather completes the lines that are due at a position. It reports whether the screen settled.
func (l *lane) gather(at position) (settled bool) {
	if l.kind == terminalLane {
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

// finish takes what the source still holds, writes the last lines and leaves the fd store.
func (l *lane) finish() {
	s := l.session
	if !position(l.tape.written.Load()).final() {
		for total, n := 0, 1; l.source.file != nil && n > 0 && total < maxDrain; total += n {
			n = l.read()
		}
		l.write(positionAt(int(l.tape.head.Load())) | finalBit)
	}
	if l.kind == terminalLane {
		s.saveScreen()
	}
	s.broker.Store.Drop(l.storeName(sourceEntry))
	s.broker.Store.Drop(l.storeName(tapeEntry))
}

func (l *lane) close() {
	_ = l.source.file.Close() // nil if only the tape was stored
	l.tape.close()
}
