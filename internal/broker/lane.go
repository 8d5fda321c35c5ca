package broker

import (
	"errors"
	"os"
	"sync/atomic"
	"time"

	"harness/internal/logs"
	"harness/internal/paths"
)

// laneKind is also part of a lane's names in the fd store.
type laneKind string

const (
	terminalLane laneKind = "pty"
	stdoutLane   laneKind = "out"
	stderrLane   laneKind = "err"
)

// maxDrain is more than a terminal or pipe holds; it stops End from chasing a writer that lives on.
const maxDrain = 4 << 20

// lane carries one source's output: onto its tape, through the screen or into lines, and to the files.
// Given the same checkpoint and tape it always makes the same lines, which is what adoption relies on.
// Its methods need the session's lock, but for notice and pump.
type lane struct {
	session *Session
	kind    laneKind
	source  source
	tape    *tape
	lines   lineBuffer
	targets []*logs.Writer

	pumping   atomic.Bool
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
		src, guest, err = openTerminal(s.size())
	} else {
		src, guest, err = openPipe()
	}
	if err != nil {
		t.close()
		return nil, err
	}
	l := s.addLane(kind, src, t)
	l.checkpoint()
	if store := s.broker.Store; store.Available() {
		s.warnOfLoss(errors.Join(store.Add(l.storeName(tapeEntry), t.file), store.Add(l.storeName(sourceEntry), src.file)))
	}
	if l.streamed() {
		_, err := s.run.stream.Prepare(s.run.began) // readers may look for it before the first line
		s.report(err)
	}
	return guest, s.broker.poller.add(l)
}

// warnOfLoss reports, if err is not nil, that the run's state is not being kept for the next daemon.
func (s *Session) warnOfLoss(err error) {
	if err != nil {
		s.broker.Log.Warn("this run will not survive a daemon restart", "harness", s.name, "error", err)
	}
}

// The prefixes of our names in the fd store.
const (
	tapeEntry   = "tape-"
	sourceEntry = "source-"
)

func (l *lane) storeName(entry string) string {
	return entry + paths.ID(l.session.name) + "-" + string(l.kind)
}

// finish takes what the source still holds, writes the last lines and leaves the fd store.
func (l *lane) finish() {
	s := l.session
	if !position(l.tape.written.Load()).final() {
		dry := l.source.file == nil || !l.source.readable(0)
		for total := 0; !dry && total < maxDrain; {
			n, ranDry := l.read()
			total, dry = total+n, ranDry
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
	l.stopped = true
	l.session.broker.poller.remove(l)
	_ = l.source.file.Close() // nil if only the tape was stored
	l.tape.close()
}
