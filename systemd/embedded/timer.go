package embedded

import (
	"context"
	"fmt"
	"net"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"harness/systemd"
)

// timer waits on the wall clock, which unlike Go's timers goes on during a suspend and follows a step.
type timer struct {
	clock       *os.File
	fd          int
	fingerprint string
	next        time.Time // guarded by Manager.mu
}

// SetTimer implements systemd.Manager.
func (m *Manager) SetTimer(_ context.Context, def systemd.Timer) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.closed {
		return net.ErrClosed
	}
	fd, err := unix.TimerfdCreate(unix.CLOCK_REALTIME, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC)
	if err != nil {
		return fmt.Errorf("set %s: %w", def.Name, err)
	}
	t := &timer{clock: os.NewFile(uintptr(fd), def.Name), fd: fd, fingerprint: def.Fingerprint()}
	if err := t.arm(def.At); err != nil {
		t.clock.Close()
		return fmt.Errorf("set %s: %w", def.Name, err)
	}
	m.stop(def.Name)
	m.timers[def.Name] = t
	m.running.Go(func() { m.tick(t, def) })
	return nil
}

func (t *timer) arm(at time.Time) error {
	if t.next = at; at.IsZero() {
		return nil
	}
	when, err := unix.TimeToTimespec(at)
	if err != nil {
		return err
	}
	return unix.TimerfdSettime(t.fd, unix.TFD_TIMER_ABSTIME, &unix.ItimerSpec{Value: when}, nil)
}

func (m *Manager) tick(t *timer, def systemd.Timer) {
	for {
		if _, err := t.clock.Read(make([]byte, 8)); err != nil {
			return
		}
		m.mu.Lock()
		if m.timers[def.Name] != t {
			m.mu.Unlock()
			return
		}
		if def.Next == nil || t.arm(def.Next(time.Now())) != nil {
			t.next = time.Time{}
		}
		m.mu.Unlock()
		<-m.children.spawn(def.ExecStart, baseEnv()).exited
	}
}

// NextElapse implements systemd.Manager.
func (m *Manager) NextElapse(_ context.Context, name string) (time.Time, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if t := m.timers[name]; t != nil {
		return t.next, nil
	}
	return time.Time{}, nil
}
