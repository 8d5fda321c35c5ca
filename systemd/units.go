package systemd

import (
	"context"
	"errors"
	"fmt"
	"strings"

	sd "github.com/coreos/go-systemd/v22/dbus"

	"harness/internal/problem"
)

func failed(verb, unit string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s %s: %w", verb, unit, err)
}

func collected() setting { return word("CollectMode", "inactive-or-failed").in("Unit") }

// Define implements Manager. systemd unloads a transient unit that is down unless a live unit
// refers to it, so the service is created beside an active slice that is ordered before it.
func (c *Conn) Define(ctx context.Context, s Service) error {
	defer c.lock(s.Name)()
	if err := s.Sandbox.prepare(); err != nil {
		return err
	}
	pin := settings{word("Description", printable(s.Description)), newSetting("Before", []string{s.Name}, "")}
	// "replace" would cancel an operator's stop of the slices above.
	create := method("StartTransientUnit", s.Slice, "fail", pin.properties(),
		[]sd.PropertyCollection{{Name: s.Name, Properties: s.described().properties()}})
	err := c.send(ctx, create)
	if !refused(err, "UnitExists") {
		return failed("define", s.Name, err)
	}
	rows, err := c.rows(ctx, s.Name, s.Slice)
	if err != nil {
		return err
	}
	service, slice := rows[0], rows[1]
	switch {
	case service.LoadState != "not-found" && fingerprintIn(service.Description) == "":
		return problem.New(CodeUnitTaken, "another unit is already named "+s.Name).
			Fix("rename the harness, or that unit; see it with: systemctl --user cat " + s.Name)
	case fingerprintIn(service.Description) == s.Fingerprint() && !idle(slice):
		return c.SetLimits(ctx, s.Name, s.Limits)
	case !idle(service):
		return failed("define", s.Name, errors.Join(ErrBusy, c.SetLimits(ctx, s.Name, s.Limits)))
	}
	if err = c.unload(ctx, s.Name, s.Slice); err == nil {
		err = c.send(ctx, create)
	}
	return failed("define", s.Name, err)
}

func idle(row sd.UnitStatus) bool { return State(row.ActiveState).Down() && row.JobId == 0 }

// Run implements Manager.
func (c *Conn) Run(ctx context.Context, s Service) error {
	if err := s.Sandbox.prepare(); err != nil {
		return err
	}
	create := method("StartTransientUnit", s.Name, "replace", append(s.described(), collected()).properties(), []sd.PropertyCollection{})
	err := c.send(ctx, create)
	if !refused(err, "UnitExists") {
		return failed("run", s.Name, err)
	}
	// It may be the last run on its way down, or this one, if a lost connection made us ask twice.
	row, err := c.row(ctx, s.Name)
	if err != nil {
		return err
	}
	if fingerprintIn(row.Description) == s.Fingerprint() {
		if err := c.Start(ctx, s.Name); !errors.Is(err, ErrUnknownUnit) {
			return err
		}
	}
	if err = c.send(ctx, create); refused(err, "UnitExists") {
		err = ErrBusy
	}
	return failed("run", s.Name, err)
}

// Start implements Manager.
func (c *Conn) Start(ctx context.Context, unit string) error {
	return failed("start", unit, c.send(ctx, method("StartUnit", unit, "replace")))
}

// Restart returns when the unit is ready again. Unlike a stop and a start, it keeps the fd store.
func (c *Conn) Restart(ctx context.Context, unit string) error {
	result, err := c.job(ctx, unit, "RestartUnit")
	if err == nil && result != "done" {
		err = fmt.Errorf("the job ended as %q", result)
	}
	return failed("restart", unit, err)
}

// Stop implements Manager.
func (c *Conn) Stop(ctx context.Context, unit string) error {
	result, err := c.job(ctx, unit, "StopUnit")
	if result == "frozen" { // older managers thaw by themselves
		if err = c.Thaw(ctx, unit); err == nil {
			result, err = c.job(ctx, unit, "StopUnit")
		}
	}
	if result == "canceled" {
		err = ErrSuperseded
	}
	if err == nil { // exiting badly when asked to stop is not a failure worth listing
		err = c.send(ctx, method("ResetFailedUnit", unit))
	}
	if errors.Is(err, ErrUnknownUnit) {
		return nil
	}
	return failed("stop", unit, err)
}

// Remove implements Manager.
func (c *Conn) Remove(ctx context.Context, unit string) error {
	defer c.lock(unit)()
	if strings.HasSuffix(unit, ".timer") {
		return c.unload(ctx, unit, serviceOf(unit))
	}
	if !strings.HasSuffix(unit, ".service") {
		return c.Stop(ctx, unit)
	}
	var slice, description string
	err := c.send(ctx, get(unit, "Service", "Slice", &slice), get(unit, "Unit", "Description", &description))
	if err != nil || fingerprintIn(description) == "" {
		return failed("remove", unit, err)
	}
	// Only a pin is transient. Any other slice is shared, and stopping it would stop the others in it.
	var transient bool
	if slice != "" {
		if err := c.send(ctx, get(slice, "Unit", "Transient", &transient)); err != nil {
			return failed("remove", unit, err)
		}
	}
	if transient {
		return c.unload(ctx, unit, slice)
	}
	return c.unload(ctx, unit)
}

// unload stops units that keep each other loaded. The manager collects them before it reads our next call.
func (c *Conn) unload(ctx context.Context, units ...string) error {
	for _, unit := range units {
		if err := c.Stop(ctx, unit); err != nil {
			return err
		}
	}
	return nil
}

// SetLimits implements Manager.
func (c *Conn) SetLimits(ctx context.Context, unit string, l Limits) error {
	const untilReboot = true
	return failed("limit", unit, c.send(ctx, method("SetUnitProperties", unit, untilReboot, l.settings().properties())))
}

// Freeze implements Manager.
func (c *Conn) Freeze(ctx context.Context, unit string) error {
	return failed("freeze", unit, c.send(ctx, method("FreezeUnit", unit)))
}

// Thaw implements Manager.
func (c *Conn) Thaw(ctx context.Context, unit string) error {
	return failed("thaw", unit, c.send(ctx, method("ThawUnit", unit)))
}

// Reload makes the manager read unit files again.
func (c *Conn) Reload(ctx context.Context) error {
	return failed("reload", "the user manager", c.send(ctx, method("Reload")))
}
