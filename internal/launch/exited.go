package launch

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"harness/systemd"
)

// handlerPatience bounds the wait for a daemon that has taken up the news.
const handlerPatience = 5 * time.Second

// exited is ExecStopPost. It always succeeds, since its failure would count as the program's.
func (h helper) exited() int {
	_ = systemd.ExtendTimeout(h.exitPatience + 3*handlerPatience) // or else we have the program's stop_grace
	exit := h.observeExit()
	h.save(exit)
	if !h.tellDaemon() && os.Getenv(systemd.EmbeddedCPU) == "" && askManager(&exit) {
		h.save(exit)
		// A daemon that came up meanwhile has seen only the first record.
		if conn, err := h.call(verbExited, time.Now().Add(h.exitPatience)); err == nil {
			conn.Close()
		}
	}
	return 0
}

func (h helper) save(exit Exit) {
	if err := writeExit(h.layout.UnitDir(h.id), exit); err != nil {
		fmt.Fprintln(os.Stderr, "harness: record the exit:", err)
	}
}

func (h helper) observeExit() Exit {
	exit := Exit{Invocation: h.invocation, At: time.Now(), Code: -1, Result: os.Getenv("SERVICE_RESULT")}
	if status := os.Getenv("EXIT_STATUS"); os.Getenv("EXIT_CODE") == "exited" {
		exit.Code, _ = strconv.Atoi(status)
	} else if status != "" {
		exit.Signal = "SIG" + status
	}
	exit.GaveUp = os.Remove(h.gaveUpMark()) == nil && exit.Code == exitNoDaemon
	if usec, err := strconv.ParseInt(os.Getenv(systemd.EmbeddedCPU), 10, 64); err == nil {
		exit.CPU = time.Duration(usec) * time.Microsecond
		return exit
	}
	usage := systemd.ReadUsage(systemd.CgroupOf(os.Getpid()))
	var own unix.Rusage
	_ = unix.Getrusage(unix.RUSAGE_SELF, &own) // fails only on a bad argument
	exit.CPU = max(0, usage.CPU-time.Duration(own.Utime.Nano()+own.Stime.Nano()))
	exit.MemoryPeak, exit.OOMKills = usage.MemoryPeak, usage.OOMKills
	return exit
}

// gaveUpMark tells a launcher's exit code from the same code of a program.
func (h helper) gaveUpMark() string {
	return filepath.Join(h.layout.UnitDir(h.id), h.invocation+".gave-up")
}

func (h helper) markGaveUp() {
	// Without the mark the exit reads as one that was never admitted, which is also true.
	_ = os.MkdirAll(h.layout.UnitDir(h.id), 0o700)
	_ = os.WriteFile(h.gaveUpMark(), nil, 0o600)
}

// tellDaemon reports whether a daemon dealt with the exit while the unit's job could still be read.
func (h helper) tellDaemon() bool {
	conn, err := h.call(verbExited, time.Now().Add(h.exitPatience))
	if err != nil {
		return false
	}
	defer conn.Close()
	if _, err := conn.Read(make([]byte, 1)); err != nil || conn.SetDeadline(time.Now().Add(handlerPatience)) != nil {
		return false
	}
	_, err = io.ReadFull(conn, make([]byte, 1))
	return err == nil
}

// askManager notes why the unit is going down, which nobody can learn later. A sandbox has no way to ask.
func askManager(exit *Exit) bool {
	ctx, cancel := context.WithTimeout(context.Background(), handlerPatience)
	defer cancel()
	manager, err := systemd.Connect(ctx)
	if err != nil {
		return false
	}
	defer manager.Close()
	unit, err := manager.OwnUnit(ctx)
	if err != nil {
		return false
	}
	status, err := manager.Status(ctx, unit)
	if err != nil || status.InvocationID != exit.Invocation {
		return false
	}
	exit.Job, exit.ShuttingDown = status.Job, manager.ShuttingDown(ctx)
	exit.JobKnown = ctx.Err() == nil
	return exit.JobKnown
}
