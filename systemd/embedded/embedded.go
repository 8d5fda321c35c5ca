// Package embedded runs units inside the calling process, for hosts with no systemd.
// It has no cgroups, so it refuses limits and sandboxes, and its units end with the process.
package embedded

import (
	"context"
	"fmt"
	"maps"
	"net"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"harness/internal/problem"
	"harness/systemd"
)

// Choose returns the manager named by choice: "systemd", "embedded" or "auto". On a systemd host
// auto never falls back, or a shell with no session would start a second fleet beside the first.
func Choose(ctx context.Context, choice string) (systemd.Manager, error) {
	if choice != "embedded" {
		conn, err := systemd.Connect(ctx)
		if err == nil {
			return conn, nil
		}
		if choice == "systemd" || systemd.Booted() {
			return nil, err
		}
	}
	m, err := New()
	if err != nil {
		return nil, err
	}
	return m, nil
}

// Manager implements systemd.Manager.
type Manager struct {
	cues      systemd.Cues[string]
	exits     systemd.Cues[systemd.Exit]
	children  *children
	readiness *net.UnixConn
	running   sync.WaitGroup

	mu     sync.Mutex // taken before children's
	units  map[string]*unit
	timers map[string]*timer
	closed bool
}

var _ systemd.Manager = (*Manager)(nil)

// New makes this process the reaper of its orphaned descendants.
func New() (*Manager, error) {
	m := &Manager{units: map[string]*unit{}, timers: map[string]*timer{}}
	var err error
	if m.readiness, err = listenForReadiness(); err != nil {
		return nil, fmt.Errorf("start the embedded manager: %w", err)
	}
	if m.children, err = watchChildren(); err != nil {
		m.readiness.Close()
		return nil, fmt.Errorf("start the embedded manager: %w", err)
	}
	go m.receiveReadiness()
	return m, nil
}

// Name implements systemd.Manager.
func (m *Manager) Name() string { return "embedded" }

// Define implements systemd.Manager.
func (m *Manager) Define(ctx context.Context, s systemd.Service) error {
	if err := m.Enforceable(ctx, s); err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	u, err := m.load(s)
	if err == nil {
		u.pinned = true
	}
	return err
}

func (m *Manager) load(s systemd.Service) (*unit, error) {
	if m.closed {
		return nil, net.ErrClosed
	}
	fingerprint := s.Fingerprint()
	switch u := m.units[s.Name]; {
	case u != nil && u.status.Fingerprint == fingerprint:
		return u, nil
	case u != nil && !u.status.Active.Down():
		return nil, fmt.Errorf("define %s: %w", s.Name, systemd.ErrBusy)
	}
	u := &unit{service: s, status: inactive()}
	u.status.Loaded, u.status.Fingerprint = true, fingerprint
	m.units[s.Name] = u
	return u, nil
}

func inactive() systemd.Status {
	return systemd.Status{Active: systemd.Inactive, Sub: "dead", Result: resultSuccess}
}

// Run implements systemd.Manager.
func (m *Manager) Run(ctx context.Context, s systemd.Service) error {
	if err := m.Enforceable(ctx, s); err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	u, err := m.load(s)
	if err == nil {
		m.start(u)
	}
	return err
}

// Start implements systemd.Manager.
func (m *Manager) Start(_ context.Context, name string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	u := m.units[name]
	if u == nil || m.closed {
		return fmt.Errorf("start %s: %w", name, systemd.ErrUnknownUnit)
	}
	m.start(u)
	return nil
}

// Stop implements systemd.Manager.
func (m *Manager) Stop(ctx context.Context, name string) error {
	m.mu.Lock()
	done := m.stop(name)
	m.mu.Unlock()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Remove implements systemd.Manager.
func (m *Manager) Remove(ctx context.Context, name string) error {
	m.mu.Lock()
	if u := m.units[name]; u != nil {
		if u.pinned = false; u.status.Active.Down() {
			delete(m.units, name)
		}
	}
	m.mu.Unlock()
	return m.Stop(ctx, name)
}

// Status implements systemd.Manager.
func (m *Manager) Status(_ context.Context, name string) (systemd.Status, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if u := m.units[name]; u != nil {
		return u.status, nil
	}
	return inactive(), nil
}

// List implements systemd.Manager.
func (m *Manager) List(_ context.Context, patterns ...string) ([]systemd.Listed, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	var all []systemd.Listed
	for name, u := range m.units {
		all = append(all, systemd.Listed{Name: name, Active: u.status.Active, Job: u.status.Job, Fingerprint: u.status.Fingerprint})
	}
	for name, t := range m.timers {
		all = append(all, systemd.Listed{Name: name, Active: systemd.Active, Fingerprint: t.fingerprint})
	}
	return slices.DeleteFunc(all, func(l systemd.Listed) bool {
		return len(patterns) > 0 && !slices.ContainsFunc(patterns, func(pattern string) bool {
			matched, _ := filepath.Match(strings.ReplaceAll(pattern, `\`, `\\`), l.Name) // a bad pattern matches nothing
			return matched
		})
	}), nil
}

func needsSystemd(what string) error {
	return problem.Newf(systemd.CodeUnenforceable, "%s needs systemd, and this daemon uses the embedded manager", what).
		Fix("run the daemon under a systemd user manager, or do without it")
}

// Enforceable implements systemd.Manager.
func (m *Manager) Enforceable(ctx context.Context, s systemd.Service) error {
	if s.Sandbox != nil {
		return needsSystemd("a sandbox")
	}
	return m.SetLimits(ctx, s.Name, s.Limits)
}

// SetLimits accepts only the absence of limits.
func (m *Manager) SetLimits(_ context.Context, _ string, l systemd.Limits) error {
	if keys := l.Keys(); len(keys) > 0 {
		return needsSystemd(keys[0])
	}
	return nil
}

// Freeze is refused.
func (m *Manager) Freeze(context.Context, string) error { return needsSystemd("pausing") }

// Thaw is refused.
func (m *Manager) Thaw(context.Context, string) error { return needsSystemd("pausing") }

// ShuttingDown is true from the call of Close.
func (m *Manager) ShuttingDown(context.Context) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.closed
}

// Watch implements systemd.Manager.
func (m *Manager) Watch(cue func(unit string)) { m.cues.Watch(cue) }

// WatchExits implements systemd.Manager.
func (m *Manager) WatchExits(hear func(systemd.Exit)) { m.exits.Watch(hear) }

// Close stops every unit.
func (m *Manager) Close() error {
	m.cues.Watch(nil)
	m.exits.Watch(nil)
	m.mu.Lock()
	again := m.closed
	m.closed = true
	for _, name := range slices.AppendSeq(slices.Collect(maps.Keys(m.units)), maps.Keys(m.timers)) {
		m.stop(name)
	}
	m.mu.Unlock()
	m.running.Wait()
	if again {
		return nil
	}
	m.children.close()
	return m.readiness.Close()
}
