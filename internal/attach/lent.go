package attach

import (
	"context"
	"errors"
	"net"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"harness/internal/api"
	"harness/internal/rawio"
	"harness/internal/screen"
	"harness/internal/wait"
)

// lentTerminal is a client's terminal, and the connection to that client.
type lentTerminal struct {
	stream   rawio.Stream
	settings unix.Termios
	lender   net.Conn
	end      context.CancelCauseFunc

	// Guarded by the session's lock:
	warned *screen.Modes
	undo   []byte // as last sent
}

// accept refuses what would stop the daemon: a descriptor that blocks, or its own controlling terminal.
func (t *lentTerminal) accept(fd int, file *os.File) bool {
	settings, err := unix.IoctlGetTermios(fd, unix.TCGETS)
	_, notOurs := unix.IoctlGetUint32(fd, unix.TIOCGPGRP)
	if err != nil || notOurs == nil || file.SetDeadline(time.Time{}) != nil {
		return false
	}
	t.settings = *settings
	t.stream = streamOf(file)
	t.stream.Check = t.check
	return true
}

// check notices a shell that has taken the terminal from a stopped client, by its settings.
// What is typed from then on is the shell's, and so is the screen.
func (t *lentTerminal) check(fd int) error {
	if rawio.Settings(fd) != t.settings {
		t.end(errRecalled)
		return errRecalled
	}
	return nil
}

// writeNow takes nothing if the lender has first to hear of the modes.
func (t *lentTerminal) writeNow(p []byte, modes screen.Modes) int {
	if len(p) == 0 || !t.knows(modes) {
		return 0
	}
	return t.stream.WriteNow(p)
}

func (t *lentTerminal) knows(modes screen.Modes) bool {
	modes.CursorHidden = false // it changes with every frame, and the lender always undoes it
	return t.warned != nil && *t.warned == modes
}

// warnOf comes before modes are set, so that the lender can clean its terminal whenever the daemon dies.
func (t *lentTerminal) warnOf(modes screen.Modes) {
	if t.knows(modes) {
		return
	}
	var undo []byte
	if t.warned != nil {
		undo = screen.Modes{}.AppendChange(nil, *t.warned)
	}
	modes.CursorHidden = false
	t.warned = &modes
	t.undo = screen.Modes{}.AppendChange(undo, modes)
	t.tell(api.FrameUndo, t.undo)
}

// clean stands in for a lender that was killed. Its shell may have restored the settings by now.
func (t *lentTerminal) clean() {
	if t.warned != nil {
		last := inherit(t.undo)
		rawio.Stream{Raw: t.stream.Raw}.WriteNow(last.close())
	}
}

func (t *lentTerminal) tell(kind api.FrameType, data []byte) {
	_ = t.lender.SetWriteDeadline(time.Now().Add(recallPatience)) // the write reports a closed connection
	if _, err := t.lender.Write(api.AppendFrame(nil, kind, data)); err != nil {
		t.end(errRecalled)
	}
}

// listen passes sizes on, and returns why the loan is over.
func (t *lentTerminal) listen(sizes chan Size) error {
	for frames := api.NewFrameReader(t.lender); ; {
		_ = t.lender.SetReadDeadline(time.Now().Add(maxSilence)) // the read reports a closed connection
		switch frame, err := frames.Next(); {
		case errors.Is(err, os.ErrDeadlineExceeded), err == nil && frame.Type == api.FrameDetached:
			return errRecalled
		case err != nil:
			return errLenderDied
		case frame.Type == api.FrameResize:
			select { // only the newest counts, and a session that is stalled must not hide a recall
			case <-sizes:
			default:
			}
			cols, rows, _ := frame.Size()
			sizes <- Size{cols, rows}
		}
	}
}

func (t *lentTerminal) ping(ctx context.Context) {
	for wait.Sleep(ctx, hostPing) {
		t.tell(api.FramePing, nil)
	}
}
