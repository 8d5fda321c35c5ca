package reconcile

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"harness/systemd"
	"harness/units"
)

// fleetSlice is what this daemon has made of the slice that holds every harness.
type fleetSlice struct {
	sync.Mutex
	known  bool
	limits systemd.Limits
}

// limitFleet puts [daemon.limits] in force, or says why nothing may start. The caller does not hold f.mu.
func (f *Fleet) limitFleet() error {
	f.slice.Lock()
	defer f.slice.Unlock()
	f.mu.Lock()
	wanted := units.Limits(f.config.Daemon.Limits)
	f.mu.Unlock()
	wanted.Nice = 0 // each harness has that as its own
	if f.slice.known && f.slice.limits == wanted {
		return nil
	}
	if err := f.setFleetLimits(wanted); err != nil {
		return fmt.Errorf("[daemon.limits]: %w", err)
	}
	f.slice.known, f.slice.limits = true, wanted
	return nil
}

// setFleetLimits lifts only limits that a daemon set, so those of an operator's own drop-in stay.
// They last until the runtime directory goes, and so does the file that tells of them.
func (f *Fleet) setFleetLimits(limits systemd.Limits) error {
	ctx, cancel := context.WithTimeout(context.Background(), managerTimeout)
	defer cancel()
	marker := filepath.Join(f.Layout.Runtime, "fleet-limited")
	if limits == (systemd.Limits{}) {
		if _, err := os.Stat(marker); err != nil {
			return nil
		}
		if err := f.Manager.SetLimits(ctx, f.Units.FleetSlice(), limits); err != nil {
			return err
		}
		return os.Remove(marker)
	}
	if err := f.Manager.Enforceable(ctx, systemd.Service{Limits: limits}); err != nil {
		return err
	}
	if err := os.WriteFile(marker, nil, 0o600); err != nil {
		return err
	}
	return f.Manager.SetLimits(ctx, f.Units.FleetSlice(), limits)
}

// applyFleetLimits is limitFleet for what runs already.
func (f *Fleet) applyFleetLimits() {
	if err := f.limitFleet(); err != nil {
		f.Log.Error("the fleet's limits are not in force, so nothing more will start", "error", err)
	}
}

// memoryWatch listens for the kernel's kills in the cgroup of one program.
type memoryWatch struct {
	proc *process
	stop func()
	news *atomic.Bool
}

// reviewMemory logs the kills that a program outlives. Its exit record tells of the rest.
func (f *Fleet) reviewMemory(m *member) {
	proc := m.program()
	if m.memory.proc != proc {
		f.watchMemory(m, proc)
	}
	if proc == nil || !m.memory.news.Swap(false) {
		return
	}
	if usage := systemd.ReadUsage(proc.Cgroup); usage.OOMKills > proc.OOMKills {
		m.note(childrenKilled(usage.OOMKills-proc.OOMKills) + peakOf(usage.MemoryPeak))
		proc.OOMKills = usage.OOMKills
	}
}

func (f *Fleet) watchMemory(m *member, proc *process) {
	if m.memory.proc != nil {
		m.memory.stop()
	}
	if m.memory = (memoryWatch{proc: proc}); proc == nil {
		return
	}
	news := new(atomic.Bool)
	news.Store(true) // of kills before the watch, as while no daemon ran
	stop, err := f.kills.Watch(proc.Cgroup, func() {
		news.Store(true)
		f.nudge(m)
	})
	if err != nil {
		f.Log.Warn("cannot watch for out-of-memory kills; the run's record will count them", "harness", m.name, "error", err)
	}
	m.memory.stop, m.memory.news = stop, news
}
