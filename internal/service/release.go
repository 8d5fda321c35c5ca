package service

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"harness/systemd"
	"harness/units"
)

func isTransient(unit string) bool {
	return exists(filepath.Join(systemd.RuntimeDir(), "systemd", "transient", unit))
}

// release unloads the transient unit of a daemon that has stopped. The harnesses' units are ordered after it,
// which keeps it loaded with its old PATH and flags, in front of an installed one. The next daemon defines them again.
func (in Instance) release(ctx context.Context, conn *systemd.Conn) error {
	names := units.New(in.Layout, "")
	services := in.Layout.Prefix + "-*.service"
	loaded, err := conn.List(ctx, services)
	if err != nil || slices.ContainsFunc(loaded, func(unit systemd.Listed) bool { return !unit.Active.Down() }) {
		return err // a live process is for the next daemon to judge
	}
	if err := conn.Stop(ctx, names.FleetSlice()); err != nil {
		return err
	}
	loaded, err = conn.List(ctx, services) // those that failed
	for _, unit := range loaded {
		err = errors.Join(err, conn.Remove(ctx, unit.Name))
	}
	// Being enabled keeps it loaded too, so the link steps aside for one reload.
	link := in.filesUnder(in.configHome()).enabled
	if target, linkErr := os.Readlink(link); err == nil && linkErr == nil {
		err = errors.Join(os.Remove(link), conn.Reload(ctx))
		_, statusErr := conn.Status(ctx, in.unit().Name) // the manager collects before it answers
		err = errors.Join(err, statusErr, os.Symlink(target, link), conn.Reload(ctx))
	}
	return err
}
