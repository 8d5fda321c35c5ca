package embedded

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"time"
)

// sweeper is a second copy of this program. It waits for the manager's process to end, by kill -9
// or otherwise, and then kills what that left running.
type sweeper struct {
	cmd      *exec.Cmd
	lifeline io.Closer
}

const sweeperName = "embedded-manager-sweeper"

// The sweeper starts here so that every program that imports this package can be one.
func init() {
	if len(os.Args) != 2 || os.Args[0] != sweeperName {
		return
	}
	family, err := strconv.ParseUint(os.Args[1], 10, 31)
	if err != nil || family == 0 {
		os.Exit(2)
	}
	_, _ = io.Copy(io.Discard, os.Stdin) // however it ends, the manager is gone
	for {
		left := living(func(pid int) bool { return markOf(pid).family() == uint32(family) })
		if len(left) == 0 {
			syscall.Exit(0)
		}
		for _, pid := range left {
			_ = syscall.Kill(pid, syscall.SIGKILL) // it may have just exited
		}
		time.Sleep(time.Millisecond)
	}
}

func startSweeper(family uint32) (*sweeper, error) {
	s := &sweeper{cmd: &exec.Cmd{
		Path: "/proc/self/exe", Args: []string{sweeperName, strconv.FormatUint(uint64(family), 10)},
		Dir: "/", Env: []string{"GOMAXPROCS=1"}, SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}}
	var err error
	if s.lifeline, err = s.cmd.StdinPipe(); err == nil {
		err = s.cmd.Start()
	}
	if err != nil {
		return nil, fmt.Errorf("start the sweeper: %w", err)
	}
	// Inside another embedded manager's unit, it must outlive the kill that ends its own manager.
	mark(0).apply(s.cmd.Process.Pid)
	return s, nil
}

func (s *sweeper) finish() {
	s.lifeline.Close()
	_ = s.cmd.Wait() // the units were stopped first, so it had nothing to do
}
