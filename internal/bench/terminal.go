package main

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"
)

// terminal is the user's side of a program that runs on a PTY. It waits with poll(2), to keep Go's scheduler out of the timings.
type terminal struct {
	cmd    *exec.Cmd
	master *os.File
	fd     int
	buffer []byte
}

// guestRows and a status bar fill an attached terminal.
const guestCols, guestRows = 120, 40

func (b *bench) terminal(cmd *exec.Cmd, rows uint16) *terminal {
	master := must(pty.StartWithSize(cmd, &pty.Winsize{Cols: guestCols, Rows: rows}))
	t := &terminal{cmd, master, int(master.Fd()), make([]byte, 64<<10)}
	b.cleanup(t.close)
	return t
}

func (t *terminal) close() {
	_ = t.cmd.Process.Kill() // it may have ended, or been closed before
	_ = t.cmd.Wait()
	t.master.Close()
}

func (t *terminal) press(keys string) { must(syscall.Write(t.fd, []byte(keys))) }

// read returns nil if nothing comes in time.
func (t *terminal) read(patience time.Duration) []byte {
	for {
		timeout := unix.NsecToTimespec(int64(patience))
		ready, err := unix.Ppoll([]unix.PollFd{{Fd: int32(t.fd), Events: unix.POLLIN}}, &timeout, nil)
		if err == syscall.EINTR { //nolint:errorlint // a bare errno
			continue
		}
		if check(err); ready == 0 {
			return nil
		}
		return t.buffer[:must(syscall.Read(t.fd, t.buffer))]
	}
}

func (t *terminal) awaitText(text string) {
	var seen []byte
	for deadline := time.Now().Add(30 * time.Second); !bytes.Contains(seen, []byte(text)); {
		expect(time.Now().Before(deadline), "the terminal never showed "+text)
		seen = append(seen[max(0, len(seen)-len(text)):], t.read(time.Second)...)
	}
}

// drain reads until the program has been quiet for a while.
func (t *terminal) drain(quiet time.Duration) {
	for deadline := time.Now().Add(time.Second); t.read(quiet) != nil && time.Now().Before(deadline); {
	}
}

// discard is the bare read loop. It lasts until the program ends or ctx is done.
func (t *terminal) discard(ctx context.Context) {
	for err := error(nil); err == nil && ctx.Err() == nil; {
		_, err = t.master.Read(t.buffer)
	}
}
