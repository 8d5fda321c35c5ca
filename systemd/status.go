package systemd

import (
	"context"
	"encoding/hex"
	"errors"
	"os"
	"strings"

	sd "github.com/coreos/go-systemd/v22/dbus"
	"github.com/godbus/dbus/v5"

	"harness/internal/problem"
)

// rows returns one row for each name, loaded or not.
func (c *Conn) rows(ctx context.Context, units ...string) ([]sd.UnitStatus, error) {
	var rows []sd.UnitStatus
	err := c.send(ctx, method("ListUnitsByNames", units).into(&rows))
	if err == nil && len(rows) != len(units) { // it passes over a name that is not valid
		err = ErrUnknownUnit
	}
	return rows, failed("read", units[0], err)
}

func (c *Conn) row(ctx context.Context, unit string) (sd.UnitStatus, error) {
	rows, err := c.rows(ctx, unit)
	if err != nil {
		return sd.UnitStatus{}, err
	}
	return rows[0], nil
}

// Status implements Manager. It asks for each property by name, since GetAll computes hundreds.
func (c *Conn) Status(ctx context.Context, unit string) (Status, error) {
	var (
		s          Status
		rows       []sd.UnitStatus
		invocation []byte
		mainPID    uint32
		exitCode   int32
	)
	// The answers are not one snapshot. The row comes last, so details are never newer than the state.
	err := c.send(ctx,
		get(unit, "Service", "MainPID", &mainPID),
		get(unit, "Unit", "InvocationID", &invocation),
		get(unit, "Service", "ControlGroup", &s.Cgroup),
		method("ListUnitsByNames", []string{unit}).into(&rows))
	if err == nil && len(rows) != 1 {
		err = ErrUnknownUnit
	}
	if errors.Is(err, errExited) {
		return Status{Active: Inactive}, nil
	}
	if err != nil {
		return Status{}, failed("read", unit, err)
	}
	row := rows[0]
	s.Cgroup = strings.Clone(s.Cgroup) // a run keeps it, and with it the decoder's whole buffer
	s.Loaded, s.Active, s.Sub = row.LoadState == "loaded", State(row.ActiveState), row.SubState
	s.Job, s.Fingerprint, s.Result = Job(row.JobType), fingerprintIn(row.Description), "success"
	s.MainPID, s.InvocationID = int(mainPID), hex.EncodeToString(invocation)
	if s.Loaded && s.Active.Down() {
		var left, exited uint64
		err = c.send(ctx, get(unit, "Service", "Result", &s.Result), get(unit, "Service", "ExecMainStatus", &exitCode),
			get(unit, "Unit", "ActiveExitTimestampMonotonic", &left), get(unit, "Service", "ExecMainExitTimestampMonotonic", &exited))
		s.ExitCode, s.Stopped = int(exitCode), 0 < left && left < exited
	}
	return s, failed("read", unit, err)
}

// List implements Manager.
func (c *Conn) List(ctx context.Context, patterns ...string) ([]Listed, error) {
	var rows []sd.UnitStatus
	if err := c.send(ctx, method("ListUnitsByPatterns", []string{}, patterns).into(&rows)); err != nil {
		return nil, failed("list", "units", err)
	}
	listed := make([]Listed, 0, len(rows))
	for _, row := range rows {
		if row.LoadState == "loaded" {
			listed = append(listed, Listed{row.Name, State(row.ActiveState), Job(row.JobType), fingerprintIn(row.Description)})
		}
	}
	return listed, nil
}

// ShuttingDown implements Manager. A manager that no longer answers has shut down.
func (c *Conn) ShuttingDown(ctx context.Context) bool {
	var state string
	err := c.send(ctx, get("", "Manager", "SystemState", &state))
	if state == "stopping" || problem.Is(err, CodeNoManager) {
		c.exiting.Store(true)
	}
	return state == "stopping" || err != nil && ctx.Err() == nil
}

// Version is the manager's, such as "252.39-1".
func (c *Conn) Version(ctx context.Context) (string, error) {
	var version string
	err := c.send(ctx, get("", "Manager", "Version", &version))
	return version, failed("read", "the manager's version", err)
}

// OwnUnit names the unit that the calling process runs in.
func (c *Conn) OwnUnit(ctx context.Context) (string, error) {
	var path dbus.ObjectPath
	err := c.send(ctx, method("GetUnitByPID", uint32(os.Getpid())).into(&path))
	return unitAt(path), failed("find", "this process's unit", err)
}
