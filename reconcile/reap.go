package reconcile

import (
	"os"

	"harness/internal/launch"
	"harness/systemd"
)

// hearExit is told an exit as the unit's ExecStopPost starts. An on-demand run need not wait for that helper,
// since no later run needs its unit.
func (f *Fleet) hearExit(exit systemd.Exit) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if s := f.slots[exit.Unit]; s != nil && s == &s.member.Main && !s.pinned() {
		s.exit = &exit
		f.touch(s.member)
	}
}

// reap deals with an exit as the manager told it. Whenever it does nothing, ExecStopPost's record will.
func (f *Fleet) reap(s *slot) {
	exit, proc := s.exit, s.process()
	if s.exit = nil; proc == nil || proc.PID != exit.PID {
		return
	}
	usage := systemd.Usage{CPU: exit.CPU}
	if proc.Cgroup != "" {
		if usage = systemd.ReadUsage(proc.Cgroup); usage.Tasks == 0 {
			return // ExecStopPost has ended, and the counts went with the cgroup
		}
	}
	s.reaped, s.looking = proc.Invocation, true
	defer func() { s.looking = false }()
	_ = os.Chmod(f.Layout.UnitDir(s.id), 0o700) // the program may have locked it; tidy reports what is still in the way
	f.noteExit(s, launch.Exit{
		Invocation: proc.Invocation, At: f.Clock.Now(), Code: exit.Code,
		CPU: usage.CPU, MemoryPeak: usage.MemoryPeak, OOMKills: usage.OOMKills,
	})
}
