package units

import (
	"syscall"
	"time"

	"harness/internal/config"
	"harness/internal/launch"
	"harness/internal/paths"
	"harness/systemd"
)

// minStopTimeout lets ExecStopPost, which has the same timeout, live long enough to ask for more.
const minStopTimeout = 500 * time.Millisecond

// Service is the pinned unit of a harness. Its launch id is paths.ID(h.Name).
func (t Translator) Service(h *config.Harness) systemd.Service {
	s := t.OnDemand(h.Name, h)
	s.Slice = t.PinName(h.Name)
	if h.IsJob() {
		return s
	}
	switch h.Restart {
	case config.RestartAlways, config.RestartUnlessStopped:
		s.Restart = systemd.RestartAlways
	case config.RestartOnFailure:
		s.Restart = systemd.RestartOnFailure
	case config.RestartNo:
		return s
	}
	// The daemon paces restarts by keeping the launcher waiting. Any delay above zero lets
	// systemd coalesce the timer, which holds a launcher that crashes to a few starts a second.
	s.RestartDelay = time.Millisecond
	s.FinalExitCodes = launch.FinalExitCodes()
	return s
}

// OnDemand is a unit for one run, with h's limits and sandbox. Its launch id is paths.ID(name).
func (t Translator) OnDemand(name string, h *config.Harness) systemd.Service {
	id, launcher := paths.ID(name), t.layout.Launcher()
	s := systemd.Service{
		Name:        t.ServiceName(name),
		Slice:       t.FleetSlice(),
		Description: "Harness " + name,
		After:       []string{t.DaemonName()},
		// For the helpers alone, which then start few threads under tasks_max. The daemon sends the program's own.
		Environment: []string{"GOMAXPROCS=1"},
		Restart:     systemd.RestartNo,
		StopTimeout: max(h.StopGrace, minStopTimeout),
		Limits:      Limits(h.Limits),
	}
	if h.Sandbox != nil {
		s.Sandbox, launcher = t.sandbox(id, h), t.sandboxedLauncher()
	}
	s.ExecStart, s.ExecStopPost = []string{launcher, "launch", id}, []string{launcher, "launch", id, "exited"}
	return s
}

// Limits translates a harness's limits, or the fleet's.
func Limits(l config.Limits) systemd.Limits { return systemd.Limits(l) }

// Daemon is the daemon's unit where none is installed. It runs the binary's link with args, so
// launch.Link chooses the binary of the next start. Paths go in env, as a daemon-reload mangles "$" in args.
func (t Translator) Daemon(args, env []string) systemd.Service {
	return systemd.Service{
		Name:          t.DaemonName(),
		Description:   "Harness daemon",
		ExecStart:     append([]string{t.layout.Binary()}, args...),
		ExecReload:    []string{t.layout.Binary(), "reload"},
		Environment:   env,
		Restart:       systemd.RestartOnFailure,
		RestartDelay:  100 * time.Millisecond,
		StartTimeout:  90 * time.Second,
		Watchdog:      2 * time.Minute,
		FDStoreMax:    16384,
		OpenFiles:     65536,
		RestartSignal: syscall.SIGUSR2,
	}
}
