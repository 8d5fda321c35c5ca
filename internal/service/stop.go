package service

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/google/renameio/v2"

	"harness/internal/api"
	"harness/internal/launch"
	"harness/internal/problem"
	"harness/internal/proc"
	"harness/systemd"
)

// Stop has the daemon stop its harnesses, and returns when it is gone.
func (in Instance) Stop(ctx context.Context, daemon api.Daemon, request api.ShutdownRequest) error {
	born := proc.StartTime(daemon.PID)
	if _, err := api.Shutdown.Call(ctx, in.Client, request); err != nil && !problem.Is(err, api.CodeDaemonLost) {
		return err
	}
	err := poll(ctx, "the daemon to exit", func() (bool, error) { return born == "" || proc.StartTime(daemon.PID) != born, nil })
	if err != nil || daemon.Unit == "" {
		return err
	}
	conn, err := systemd.Connect(ctx)
	if err != nil {
		return nil // the daemon has exited, and its unit follows by itself
	}
	defer conn.Close()
	if err := conn.Stop(ctx, daemon.Unit); err != nil || daemon.Unit != in.unit().Name || !isTransient(daemon.Unit) || !in.Enabled() {
		return err
	}
	return in.release(ctx, conn) // so that systemctl finds the installed unit too
}

// HandOver replaces a daemon whose agents survive it, and returns when the new one answers.
// A transient unit moves to this binary; an installed one runs the binary that it names.
func (in Instance) HandOver(ctx context.Context, old api.Daemon) (api.Daemon, error) {
	conn, err := systemd.Connect(ctx)
	if err != nil {
		return api.Daemon{}, err
	}
	defer conn.Close()
	unlock, err := in.begin(ctx)
	if err != nil {
		return api.Daemon{}, err
	}
	defer unlock()
	previous, _ := os.Readlink(in.Layout.Binary()) // with no link there is nothing to go back to
	if err := launch.Link(in.Layout); err != nil {
		return api.Daemon{}, err
	}
	if err = conn.Restart(ctx, old.Unit); err == nil {
		return in.awaitUnit(ctx, conn, old.Unit)
	} else if ctx.Err() != nil {
		return api.Daemon{}, err
	}
	// Stopping the unit would hang up every agent. systemd keeps trying, so give it the binary that worked.
	if failure := recordedFailure(in.Layout); failure != nil {
		err = failure
	} else {
		err = problem.New(CodeDaemonFailed, err.Error()).Fix("see why: journalctl --user -u " + old.Unit)
	}
	if previous != "" {
		err = errors.Join(err, renameio.Symlink(previous, in.Layout.Binary()))
	}
	return api.Daemon{}, fmt.Errorf("%w; the agents run on, and systemd keeps trying the previous binary", err)
}

// OtherBinary is the program that a daemon runs, if that is not this one.
func OtherBinary(daemon api.Daemon) string {
	link := proc.Path(daemon.PID, "exe")
	theirs, theirErr := os.Stat(link)
	ours, ourErr := os.Stat("/proc/self/exe")
	if theirErr != nil || ourErr != nil || os.SameFile(theirs, ours) {
		return ""
	}
	path, _ := os.Readlink(link) // it has just been read
	return path
}
