package proc

import (
	"context"
	"os/exec"
	"syscall"
	"time"
)

// Command is a program that is killed, with all that it has started, when ctx ends.
// If it exits 0 and leaves a child that holds its output open, Run returns exec.ErrWaitDelay.
func Command(ctx context.Context, argv ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = time.Second
	return cmd
}

// Head keeps the first Limit bytes that are written to it.
type Head struct {
	Limit  int
	OnOver func() // may be nil

	Data []byte
	Over bool // more was written
}

func (h *Head) Write(p []byte) (int, error) {
	room := h.Limit - len(h.Data)
	h.Data, h.Over = append(h.Data, p[:min(len(p), room)]...), h.Over || len(p) > room
	if h.Over && h.OnOver != nil {
		h.OnOver()
	}
	return len(p), nil
}
