package embedded

import (
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"harness/systemd"
)

const (
	resultSuccess = "success"

	// minRestartDelay keeps a program that dies at once from taking a whole CPU.
	minRestartDelay = 20 * time.Millisecond
	// minStopPost stands in for the extension that ExecStopPost can ask of systemd.
	minStopPost = 20 * time.Second
)

// unit is guarded by Manager.mu. While it is not down, one goroutine runs it.
type unit struct {
	service  systemd.Service
	pinned   bool
	status   systemd.Status
	stopped  chan struct{} // closed when this invocation is asked to stop
	stoppers []chan error  // wait for the stop job
}

func (m *Manager) start(u *unit) {
	u.endStopJob(fmt.Errorf("stop %s: %w", u.service.Name, systemd.ErrSuperseded))
	switch {
	case u.status.Active.Down():
		u.status.Job = systemd.JobStart
		u.beginInvocation()
		m.running.Go(func() { m.supervise(u) })
	case u.status.Active != systemd.Active:
		u.status.Job = systemd.JobStart
	}
}

func (m *Manager) stop(name string) <-chan error {
	done := make(chan error, 1)
	if t := m.timers[name]; t != nil {
		t.clock.Close()
		delete(m.timers, name)
	}
	u := m.units[name]
	if u == nil || u.status.Active.Down() {
		if u != nil {
			u.resetFailed()
		}
		done <- nil
		return done
	}
	u.status.Job, u.status.Active, u.stoppers = systemd.JobStop, systemd.Deactivating, append(u.stoppers, done)
	if !u.askedToStop() {
		close(u.stopped)
	}
	return done
}

func (u *unit) askedToStop() bool {
	select {
	case <-u.stopped:
		return true
	default:
		return false
	}
}

func (u *unit) endStopJob(err error) {
	for _, stopper := range u.stoppers {
		stopper <- err
	}
	u.stoppers = nil
}

func (u *unit) resetFailed() {
	u.status.Active, u.status.Sub, u.status.Result = systemd.Inactive, "dead", resultSuccess
}

func (u *unit) beginInvocation() {
	id := make([]byte, 16)
	rand.Read(id)
	u.stopped = make(chan struct{})
	u.status.Active, u.status.Sub, u.status.InvocationID = systemd.Activating, "start", hex.EncodeToString(id)
	u.status.Result, u.status.ExitCode = resultSuccess, 0
}

// supervise holds m.mu except while it waits.
func (m *Manager) supervise(u *unit) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for {
		exit := m.invoke(u)
		if u.status.Job == systemd.NoJob && u.restartsAfter(exit) {
			u.status.Active, u.status.Sub = systemd.Activating, "auto-restart"
			m.unlocked(func() {
				select {
				case <-time.After(max(u.service.RestartDelay, minRestartDelay)):
				case <-u.stopped:
				}
			})
			if u.status.Job == systemd.NoJob {
				u.status.Job = systemd.JobStart
			}
		}
		if u.status.Job != systemd.JobStart {
			break
		}
		u.beginInvocation()
	}
	if u.status.Job == systemd.JobStop || u.status.Result == resultSuccess {
		u.resetFailed()
	} else {
		u.status.Active, u.status.Sub = systemd.Failed, "failed"
	}
	u.status.Job = systemd.NoJob
	if !u.pinned {
		delete(m.units, u.service.Name)
	}
	u.endStopJob(nil)
	m.cues.Send(u.service.Name)
}

func (m *Manager) unlocked(wait func()) {
	m.mu.Unlock()
	defer m.mu.Lock()
	wait()
}

// invoke runs the main process, ends whatever it leaves, and runs ExecStopPost.
func (m *Manager) invoke(u *unit) syscall.WaitStatus {
	s := u.service
	env := slices.Concat(baseEnv(), s.Environment, []string{"INVOCATION_ID=" + u.status.InvocationID})
	main := m.children.spawn(s.ExecStart, append(slices.Clip(env), "NOTIFY_SOCKET="+m.readiness.LocalAddr().String()))
	u.status.MainPID = main.pid
	m.unlocked(func() {
		select {
		case <-main.exited:
		case <-u.stopped:
		}
	})
	m.drainReadiness() // a short program can exit before its READY has been read
	neverReady := u.status.Sub == "start" && !u.askedToStop()
	if neverReady {
		u.status.Job = systemd.NoJob
	}
	u.status.Active, u.status.Sub = systemd.Deactivating, "stop-sigterm"
	var timedOut bool
	m.unlocked(func() { timedOut = main.terminate(s.StopGrace()) })

	how, status := "exited", strconv.Itoa(main.status.ExitStatus())
	u.status.MainPID, u.status.ExitCode = 0, main.status.ExitStatus()
	if main.status.Signaled() {
		how, status = "killed", strings.TrimPrefix(unix.SignalName(main.status.Signal()), "SIG")
		if u.status.ExitCode = int(main.status.Signal()); status == "" {
			status = strconv.Itoa(u.status.ExitCode)
		}
	}
	u.status.Result = result(main.status, neverReady, timedOut)
	if len(s.ExecStopPost) > 0 {
		post := m.children.spawn(s.ExecStopPost, append(env, "SERVICE_RESULT="+u.status.Result, "EXIT_CODE="+how, "EXIT_STATUS="+status,
			systemd.EmbeddedCPU+"="+strconv.FormatInt(main.cpu.Microseconds(), 10)))
		if u.status.Sub = systemd.SubStopPost; main.status.Exited() && u.status.Job == systemd.NoJob {
			m.exits.Send(systemd.Exit{Unit: s.Name, PID: main.pid, Code: u.status.ExitCode, CPU: main.cpu})
		}
		m.unlocked(func() {
			select {
			case <-post.exited:
			case <-time.After(max(s.StopGrace(), minStopPost)):
			}
			post.terminate(s.StopGrace())
		})
	}
	return main.status
}

// baseEnv is about what systemd gives a unit.
func baseEnv() []string {
	return []string{"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", "HOME=" + os.Getenv("HOME")}
}

func result(exit syscall.WaitStatus, neverReady, timedOut bool) string {
	clean := []syscall.Signal{syscall.SIGHUP, syscall.SIGINT, syscall.SIGPIPE, syscall.SIGTERM}
	switch {
	case exit.Exited() && exit.ExitStatus() != 0:
		return "exit-code"
	case timedOut:
		return "timeout"
	case exit.CoreDump():
		return "core-dump"
	case exit.Signaled() && !slices.Contains(clean, exit.Signal()):
		return "signal"
	case neverReady:
		return "protocol"
	}
	return resultSuccess
}

func (u *unit) restartsAfter(exit syscall.WaitStatus) bool {
	if exit.Exited() && slices.Contains(u.service.FinalExitCodes, int32(exit.ExitStatus())) {
		return false
	}
	failed := exit.Signaled() || u.status.Result != resultSuccess
	return u.service.Restart == systemd.RestartAlways || u.service.Restart == systemd.RestartOnFailure && failed
}
