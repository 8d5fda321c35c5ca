package systemd

import (
	"context"
	"fmt"
	"math"
	"strings"
	"time"

	sd "github.com/coreos/go-systemd/v22/dbus"
)

// Timer is a transient timer, and the service of the same name that it starts.
type Timer struct {
	Name        string // ends in .timer
	Description string
	ExecStart   []string
	At          time.Time // the next elapse; if that has passed, the service starts at once
	Calendar    []string  // OnCalendar= lines for At and what follows; with none, the timer elapses once

	// Next is what Calendar means, for a manager that cannot read it.
	Next func(after time.Time) time.Time
}

// ServiceName names the service that the timer starts.
func (t Timer) ServiceName() string { return serviceOf(t.Name) }

func serviceOf(timer string) string { return strings.TrimSuffix(timer, ".timer") + ".service" }

// OnCalendar is Calendar, or the one line that means At.
func (t Timer) OnCalendar() []string {
	if len(t.Calendar) > 0 {
		return t.Calendar
	}
	return []string{t.elapse().UTC().Format("2006-01-02 15:04:05.999999 UTC")}
}

// elapse rounds At up to systemd's precision, so that the timer is never early.
func (t Timer) elapse() time.Time {
	return t.At.Add(time.Microsecond - 1).Truncate(time.Microsecond)
}

// Fingerprint changes with the definition.
func (t Timer) Fingerprint() string {
	return fingerprint(t.Description, append(t.settings(), t.serviceSettings()...))
}

// String is both units as `systemctl cat` shows them.
func (t Timer) String() string {
	return t.described().text(t.Name) + "\n" + t.serviceSettings().text(t.ServiceName())
}

func (t Timer) described() settings {
	return append(settings{describe(t.Description, t.Fingerprint())}, t.settings()...)
}

func (t Timer) settings() settings {
	type calendar struct{ Base, Spec string }
	all := settings{span("AccuracySec", time.Microsecond).in("Timer")} // the default is a minute
	for _, line := range t.OnCalendar() {
		s := newSetting("TimersCalendar", []calendar{{"OnCalendar", line}}, line).in("Timer")
		s.key = "OnCalendar"
		all = append(all, s)
	}
	return all
}

func (t Timer) serviceSettings() settings {
	return settings{
		word("Description", printable(t.Description)).in("Unit"),
		span("StartLimitIntervalSec", 0).in("Unit"),
		collected(),
		word("Type", "oneshot"),
		command("ExecStart", t.ExecStart),
	}
}

// SetTimer implements Manager.
func (c *Conn) SetTimer(ctx context.Context, t Timer) error {
	defer c.lock(t.Name)()
	row, err := c.row(ctx, t.Name)
	if err != nil {
		return err
	}
	if fingerprintIn(row.Description) == t.Fingerprint() && c.elapsesAt(ctx, t) {
		return nil
	}
	err = c.replaceTimer(ctx, t)
	if len(t.Calendar) > 0 && (err != nil || !c.elapsesAt(ctx, t)) {
		// The manager's zone, or its zone database, is not ours. An instant needs neither.
		t.Calendar = nil
		err = c.replaceTimer(ctx, t)
	}
	if err != nil {
		return fmt.Errorf("set %s: %w", t.Name, err)
	}
	if !t.At.After(time.Now()) { // a timer never looks back past its own start
		return c.Start(ctx, t.ServiceName())
	}
	return nil
}

func (c *Conn) elapsesAt(ctx context.Context, t Timer) bool {
	next, err := c.NextElapse(ctx, t.Name)
	return err == nil && next.Equal(t.elapse())
}

func (c *Conn) replaceTimer(ctx context.Context, t Timer) error {
	if err := c.unload(ctx, t.Name, t.ServiceName()); err != nil {
		return err
	}
	service := []sd.PropertyCollection{{Name: t.ServiceName(), Properties: t.serviceSettings().properties()}}
	_, err := c.job(ctx, t.Name, "StartTransientUnit", t.described().properties(), service)
	return err
}

// NextElapse implements Manager.
func (c *Conn) NextElapse(ctx context.Context, timer string) (time.Time, error) {
	var usec uint64
	if err := c.send(ctx, get(timer, "Timer", "NextElapseUSecRealtime", &usec)); err != nil {
		return time.Time{}, fmt.Errorf("read %s: %w", timer, err)
	}
	if usec == 0 || usec == math.MaxUint64 {
		return time.Time{}, nil
	}
	return time.UnixMicro(int64(usec)), nil
}
