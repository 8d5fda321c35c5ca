package service

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"harness/internal/api"
	"harness/internal/launch"
	"harness/internal/problem"
	"harness/internal/reconnect"
	"harness/internal/wait"
	"harness/systemd"
)

const (
	patience  = 90 * time.Second // for a daemon to come up or go down
	probeTime = 2 * time.Second  // a socket can be open with nobody accepting on it
	pollTime  = 5 * time.Millisecond
)

// Started is a daemon that answers.
type Started struct {
	api.Daemon
	Already bool   // it was running before
	Log     string // where a detached process writes
}

// Start returns once a daemon answers, or with the reason why none will.
func (in Instance) Start(ctx context.Context) (Started, error) {
	unlock, err := in.begin(ctx)
	if err != nil {
		return Started{}, err
	}
	defer unlock()
	if daemon, err := in.probe(ctx); err == nil {
		return Started{Daemon: daemon, Already: true}, nil
	} else if !absent(err) {
		return Started{}, err
	}
	conn, err := Connect(ctx, in.Manager)
	if err != nil {
		return Started{}, err
	} else if conn == nil {
		return in.detach(ctx)
	}
	defer conn.Close()
	daemon, err := in.startUnit(ctx, conn)
	return Started{Daemon: daemon}, err
}

// begin makes verbs that start a daemon at the same moment take turns, and forgets the last failure.
func (in Instance) begin(ctx context.Context) (unlock func(), err error) {
	if err := os.MkdirAll(in.Layout.Runtime, 0o700); err != nil {
		return nil, problem.Newf(CodeDaemonFailed, "cannot make the runtime directory: %v", err).
			Fix("XDG_RUNTIME_DIR must name a directory of your own; after su, unset it or log in directly")
	}
	lock, err := os.OpenFile(filepath.Join(in.Layout.Runtime, "start.lock"), os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	err = poll(ctx, "another harness command to finish starting the daemon", func() (bool, error) {
		err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if errors.Is(err, syscall.EWOULDBLOCK) {
			return false, nil
		}
		return true, err
	})
	if err == nil {
		err = removeFile(failureFile(in.Layout))
	}
	if err != nil {
		lock.Close()
		return nil, err
	}
	return func() { lock.Close() }, nil
}

func (in Instance) startUnit(ctx context.Context, conn *systemd.Conn) (api.Daemon, error) {
	unit := in.unit()
	status, err := settled(ctx, conn, unit.Name)
	if err == nil && status.Active.Down() && isTransient(unit.Name) {
		if err = in.release(ctx, conn); err == nil {
			status, err = conn.Status(ctx, unit.Name)
		}
	}
	installed := status.Loaded && status.Active.Down()
	if err == nil && installed && (isTransient(unit.Name) || !in.fitsInstalled()) {
		// A new transient unit cannot take the name of one that is loaded.
		unit.Name, installed = in.Layout.Prefix+".detached.service", false
		status, err = settled(ctx, conn, unit.Name)
	}
	switch {
	case err != nil:
		return api.Daemon{}, err
	case !status.Active.Down(): // someone else's start, which is not ours to undo
		return in.awaitUnit(ctx, conn, unit.Name)
	case installed:
		if err = in.lendEnvironment(ctx, conn); err == nil {
			err = conn.Start(ctx, unit.Name)
		}
	default:
		if err = launch.Link(in.Layout); err == nil {
			err = conn.Run(ctx, unit)
		}
	}
	if err != nil {
		return api.Daemon{}, err
	}
	daemon, err := in.awaitUnit(ctx, conn, unit.Name)
	if err != nil && ctx.Err() == nil {
		err = errors.Join(err, conn.Stop(ctx, unit.Name)) // or systemd would try for ever
	}
	return daemon, err
}

// settled waits out a stop in progress.
func settled(ctx context.Context, conn *systemd.Conn, unit string) (status systemd.Status, err error) {
	err = poll(ctx, unit+" to stop", func() (bool, error) {
		status, err = conn.Status(ctx, unit)
		return status.Active != systemd.Deactivating, err
	})
	return status, err
}

func (in Instance) awaitUnit(ctx context.Context, conn *systemd.Conn, unit string) (api.Daemon, error) {
	var ready time.Time
	return in.await(ctx, func() error {
		status, err := conn.Status(ctx, unit)
		switch {
		case err != nil:
			return err
		case status.Sub == "auto-restart", status.Active.Down() && status.Job == systemd.NoJob:
			return problem.Newf(CodeDaemonFailed, "%s ended before it answered", unit).Fix("see why: journalctl --user -u " + unit)
		case status.Active != systemd.Active || ready.IsZero():
			ready = time.Now()
		case time.Since(ready) > 2*probeTime:
			return problem.Newf(CodeDaemonFailed, "%s already runs a daemon for %s, which does not answer on this socket", unit, in.Layout.State).
				Fix("see which socket it has: systemctl --user status " + unit)
		}
		return nil
	})
}

// detach starts the daemon in a session of its own, where there is no systemd to do it.
func (in Instance) detach(ctx context.Context) (Started, error) {
	started := Started{Log: filepath.Join(in.Layout.State, "daemon.log")}
	binary, err := os.Executable()
	if err == nil {
		err = os.MkdirAll(in.Layout.State, 0o700)
	}
	if err != nil {
		return started, err
	}
	log, err := os.OpenFile(started.Log, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return started, err
	}
	defer log.Close()
	cmd := exec.Command(binary, "daemon", "run")
	// The rest is what a user manager would supply.
	cmd.Env = append(in.environment(), inherit("USER", "LOGNAME", "SHELL", "LANG", "LC_ALL", "TZ", "TMPDIR")...)
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = "/", log, log, &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		return started, fmt.Errorf("start the daemon: %w", err)
	}
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		_ = cmd.Wait() // ProcessState tells how
	}()
	started.Daemon, err = in.await(ctx, func() error {
		select {
		case <-ended:
			return problem.Newf(CodeDaemonFailed, "the daemon ended before it answered (%s)", cmd.ProcessState).Fix("see why: " + started.Log)
		default:
			return nil
		}
	})
	return started, err
}

// await waits for the daemon to answer, while alive returns nil.
func (in Instance) await(ctx context.Context, alive func() error) (daemon api.Daemon, err error) {
	err = poll(ctx, "the daemon to answer", func() (bool, error) {
		ended := alive() // asked first, so that the daemon's own account is on disk by now
		if daemon, err = in.probe(ctx); !absent(err) {
			return true, err
		}
		if failure := recordedFailure(in.Layout); failure != nil {
			return true, failure
		}
		return false, ended
	})
	return daemon, err
}

func (in Instance) probe(ctx context.Context) (api.Daemon, error) {
	ctx, cancel := context.WithTimeout(ctx, probeTime)
	defer cancel()
	return api.Status.Call(ctx, in.Client, api.None{})
}

func absent(err error) bool {
	return reconnect.Away(err) || errors.Is(err, context.DeadlineExceeded)
}

// poll asks until the answer is yes or an error.
func poll(ctx context.Context, what string, holds func() (bool, error)) error {
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); {
		if done, err := holds(); done || err != nil {
			return err
		}
		if !wait.Sleep(ctx, pollTime) {
			return ctx.Err()
		}
	}
	return problem.Newf(CodeDaemonFailed, "waited %s for %s", patience, what).Fix("run: harness doctor")
}
