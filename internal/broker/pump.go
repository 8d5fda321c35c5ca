package broker

import (
	"runtime/debug"
	"time"

	"harness/internal/api"
	"harness/internal/rawio"
	"harness/internal/screen"
)

const (
	// floodRead is a read so full that more is on its way.
	floodRead = page / 2
	// A pump waits this long for the rest of a flood. The wait holds a thread, so only a few may.
	linger       = time.Millisecond
	maxLingering = 4
)

// notice takes a little output on the poller's goroutine, so that an echo needs no other.
// Whatever could keep that goroutine waiting, for the lock or the disk, is left to a pump.
func (l *lane) notice() {
	more := true
	if s := l.session; s.mu.TryLock() {
		if l.stopped {
			more = false
		} else if !l.tape.full() && l.lines.whole < flushBytes {
			room := l.room(page / 4)
			room = room[:min(len(room), page)]
			n, _ := rawio.Read(l.source.fd, room)
			l.take(room[:n])
			l.flushSoon()
			more = n >= min(len(room), floodRead)
		}
		s.mu.Unlock()
	}
	if more && l.pumping.CompareAndSwap(false, true) {
		go l.pump()
	}
}

// pump reads until the source falls quiet, and then gives it back to the poller.
func (l *lane) pump() {
	s, b := l.session, l.session.broker
	lingers := b.pumps.Add(1) <= maxLingering
	defer b.pumps.Add(-1)
	s.mu.Lock()
	defer s.mu.Unlock()
	if !l.stopped {
		b.poller.set(l, muted)
	}
	for total := 0; !l.stopped; {
		n, dry := l.read()
		if total += n; dry {
			l.flushSoon()
		}
		s.mu.Unlock()
		quiet := dry && (!lingers || total < floodRead || !l.source.readable(linger))
		if s.mu.Lock(); quiet && !l.stopped {
			l.pumping.Store(false)
			b.poller.set(l, listening)
			return
		}
	}
}

// read takes some output, writes the lines if there are many, and reports whether the source ran dry.
// A terminal gives 4 KiB at a time. Plain text is gathered from several reads, because the screen
// takes a long run of it much faster. Anything else is not: the guest would stall meanwhile.
func (l *lane) read() (n int, dry bool) {
	if l.tape.full() {
		l.flush()
		l.checkpoint()
	}
	room := l.room(page)
	for more := true; more; {
		got, _ := rawio.Read(l.source.fd, room[n:])
		n, dry = n+got, got == 0
		more = !dry && len(room)-n >= page && screen.LooksPlain(room[n-got:n])
	}
	if l.take(room[:n]); l.lines.whole >= flushBytes {
		l.flush()
	}
	return n, dry
}

// room is where the next read goes: at least so many bytes.
func (l *lane) room(least int) []byte {
	l.session.warnOfLoss(l.tape.load())
	return l.tape.room(least)
}

// take handles the bytes just past the tape's head.
func (l *lane) take(p []byte) {
	if len(p) == 0 {
		return
	}
	s := l.session
	if l.kind == terminalLane {
		s.broadcast(api.FrameOutput, p)
	}
	l.feed(p)
	// The head moves before the replies go: a crash between them loses one, but never repeats it.
	l.tape.head.Add(int64(len(p)))
	l.sendReplies()
	now := time.Now()
	l.tape.lastOutput.Store(now.UnixNano())
	s.heard(now)
	l.unflushed = true
}

func (l *lane) feed(p []byte) {
	if l.kind != terminalLane {
		l.lines.addBytes(p)
	} else if len(p) > 0 {
		defer l.survivePanic()
		l.session.painted = true
		_, _ = l.session.needScreen().Write(p)
	}
}

// survivePanic blanks a screen that some output broke. Every later daemon would replay that output
// and die of it too, and with it goes the supervision of all other harnesses.
func (l *lane) survivePanic() {
	if cause := recover(); cause != nil {
		s := l.session
		s.broker.Log.Error("the screen failed and was cleared; please report this", "harness", s.name, "cause", cause, "stack", string(debug.Stack()))
		cols, rows := s.size()
		s.setScreen(cols, rows, nil)
		s.repaint()
	}
}

// hook sends the screen's lines, replies and reports to this lane.
func (l *lane) hook() {
	if shown := l.session.screen; shown != nil {
		shown.SetHooks(screen.Hooks{Line: l.lines.addRow, Reply: l.reply, Status: l.status})
	}
}

func (l *lane) reply(p []byte) {
	if !l.replaying {
		l.replies = append(l.replies, p...)
	}
}

func (l *lane) sendReplies() {
	if len(l.replies) > 0 {
		l.session.input.Load().reply(l.replies)
		l.replies = nil
	}
}

func (l *lane) status(status screen.Status) {
	if !l.replaying {
		l.session.announce(status)
	}
}
