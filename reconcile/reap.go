package reconcile

import (
	"context"

	"harness/internal/launch"
	"harness/systemd"
)

// cueExit hears that a unit's ExecStopPost is starting. An on-demand run need not wait for it, since its
// unit is never started again.
func (f *Fleet) cueExit(unit string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if s := f.slots[unit]; s != nil && s == &s.member.Main && !s.pinned() {
		s.exited = true
		f.touch(s.member)
	}
}

// reap deals with a plain exit as the manager tells it. Whenever it does nothing, ExecStopPost's record will.
func (f *Fleet) reap(s *slot) {
	s.exited = false
	proc := s.process()
	if proc == nil {
		return
	}
	var exit *systemd.Exit
	err := f.ask(0, func(ctx context.Context) (err error) {
		exit, err = f.Manager.Exit(ctx, s.unit)
		return err
	})
	if err != nil || exit == nil || exit.InvocationID != proc.Invocation || s.cued {
		return
	}
	s.reaped = exit.InvocationID
	f.noteExit(s, launch.Exit{
		Invocation: exit.InvocationID, At: f.Clock.Now(), Code: exit.Code,
		CPU: exit.Usage.CPU, MemoryPeak: exit.Usage.MemoryPeak, OOMKills: exit.Usage.OOMKills,
	})
}
