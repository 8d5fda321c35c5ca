package reconcile

import (
	"context"
	"os"

	"harness/internal/launch"
	"harness/systemd"
)

// cueExit hears that a unit's ExecStopPost is starting. An on-demand run need not wait for it, since no
// later run needs its unit.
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
	s.exited, s.looking = false, true
	defer func() { s.looking = false }()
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
	_ = os.Chmod(f.Layout.UnitDir(s.id), 0o700) // the program may have locked it; tidy reports what is still in the way
	f.noteExit(s, launch.Exit{
		Invocation: exit.InvocationID, At: f.Clock.Now(), Code: exit.Code,
		CPU: exit.Usage.CPU, MemoryPeak: exit.Usage.MemoryPeak, OOMKills: exit.Usage.OOMKills,
	})
}
