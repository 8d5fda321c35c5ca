package broker

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"harness/internal/logs"
)

// Run describes one process whose output the session is to take.
type Run struct {
	ID      int64
	Piped   bool     // pipes instead of a terminal
	Stdin   []byte   `json:"-"` // if not nil, stdin is this and then its end
	Secrets []string // exact values to mask
	RunLog  string   // a file that gets this run's lines too, or ""
	Stream  string   // of a piped run: the file for stdout. With "", stdout goes to the logs
}

type liveRun struct {
	Run
	began       time.Time
	lanes       []*lane
	log, stream logs.Writer
}

func (s *Session) setRun(r Run, began time.Time) {
	s.addSecrets(r.Secrets)
	r.Stdin, r.Secrets = nil, nil
	s.run = &liveRun{Run: r, began: began, log: logs.Writer{Path: r.RunLog}, stream: logs.Writer{Path: r.Stream, Raw: true}}
	if s.linesFile = ""; r.Piped {
		s.linesFile = cmp.Or(r.Stream, r.RunLog, s.log.Path)
	}
}

// terminal is nil for a piped run, and for none.
func (r *liveRun) terminal() *lane {
	if r == nil || r.Piped || len(r.lanes) == 0 {
		return nil
	}
	return r.lanes[0]
}

// Begin ends any earlier run and returns the standard files for the next. The caller closes them.
func (s *Session) Begin(r Run) ([3]*os.File, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.end()
	stdio, err := s.begin(r)
	if err != nil {
		for _, file := range stdio {
			_ = file.Close() // some are nil, or the same
		}
		s.end()
		return [3]*os.File{}, fmt.Errorf("connect the output of %s: %w", s.name, err)
	}
	return stdio, nil
}

func (s *Session) begin(r Run) (stdio [3]*os.File, err error) {
	if s.closed {
		return stdio, errors.New("it was removed, or the daemon is stopping")
	}
	s.setRun(r, time.Now())
	s.lastLine, s.tail = nil, nil
	s.lastOutput = s.run.began
	if r.Piped {
		if stdio[1], err = s.openLane(stdoutLane); err != nil {
			return stdio, err
		}
		stdio[2], err = s.openLane(stderrLane)
	} else {
		if s.loadScreen(); s.screen != nil {
			s.screen.SoftReset()
		}
		s.repaint()
		stdio[1], err = s.openLane(terminalLane)
		stdio[2] = stdio[1]
	}
	switch {
	case err != nil:
	case r.Stdin != nil:
		stdio[0], err = fileHolding(r.Stdin)
	case r.Piped:
		stdio[0], err = os.Open(os.DevNull)
	default:
		stdio[0] = stdio[1]
	}
	return stdio, err
}

// End says that the run's processes are gone. It takes their last output and logs what is on the screen.
// The run's files are complete when it returns.
func (s *Session) End() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.end()
}

func (s *Session) end() {
	if s.run != nil {
		for _, l := range s.run.lanes {
			l.finish()
		}
	}
	s.detach()
}

// detach lets go of the run.
func (s *Session) detach() {
	run := s.run
	if run == nil {
		return
	}
	s.journalLeftOut()
	s.input.Swap(nil).close()
	for _, l := range run.lanes {
		l.close()
	}
	if s.screen != nil {
		s.screen.SetHooks(noHooks)
	}
	s.run = nil
	s.rest()
	run.log.Close()
	run.stream.Close()
	s.log.Close()
}

func fileHolding(data []byte) (*os.File, error) {
	file, err := memfd("stdin")
	if err != nil {
		return nil, err
	}
	_, err = file.WriteAt(data, 0)
	return file, err
}

func memfd(name string) (*os.File, error) {
	fd, err := unix.MemfdCreate("harness-"+name, unix.MFD_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("memfd_create", err)
	}
	return os.NewFile(uintptr(fd), name), nil
}
