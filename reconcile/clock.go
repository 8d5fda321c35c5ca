package reconcile

import (
	"errors"
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// Clock is wall time and one alarm.
type Clock interface {
	Now() time.Time
	// SetAlarm replaces the alarm. The zero time turns it off.
	SetAlarm(at time.Time)
	// Listen calls ring when the alarm is due and when the clock is stepped, until Close.
	Listen(ring func())
	Close() error
}

// wallClock is a timerfd: Go's timers neither count a suspend nor notice a step.
type wallClock struct {
	fd    int
	timer *os.File
}

// NewClock returns the system's clock.
func NewClock() (Clock, error) {
	fd, err := unix.TimerfdCreate(unix.CLOCK_REALTIME, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC)
	if err != nil {
		return nil, fmt.Errorf("create the alarm: %w", err)
	}
	return wallClock{fd, os.NewFile(uintptr(fd), "alarm")}, nil
}

func (wallClock) Now() time.Time { return time.Now().Round(0) }

func (c wallClock) SetAlarm(at time.Time) {
	var spec unix.ItimerSpec
	if !at.IsZero() {
		spec.Value = unix.Timespec{Sec: at.Unix(), Nsec: int64(at.Nanosecond())}
	}
	// ECANCELED, the only error for a valid timer, reports a step that Listen also sees.
	_ = unix.TimerfdSettime(c.fd, unix.TFD_TIMER_ABSTIME|unix.TFD_TIMER_CANCEL_ON_SET, &spec, nil)
}

func (c wallClock) Listen(ring func()) {
	var expirations [8]byte
	for {
		if _, err := c.timer.Read(expirations[:]); err != nil && !errors.Is(err, unix.ECANCELED) {
			return
		}
		ring()
	}
}

func (c wallClock) Close() error { return c.timer.Close() }

// earliest returns the first of the times that are set.
func earliest(times ...time.Time) time.Time {
	var first time.Time
	for _, t := range times {
		if !t.IsZero() && (first.IsZero() || t.Before(first)) {
			first = t
		}
	}
	return first
}

// latest returns the later of two times.
func latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
