package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/pprof"
	"os"
	"path/filepath"
	"runtime/debug"
	"strconv"
	"syscall"
	"time"

	"harness/internal/config"
	"harness/internal/problem"
	"harness/internal/unsampled"
)

// trimAfter is how long the fleet must be still before freed memory goes back to the system.
const trimAfter = time.Second

// lock makes this the only daemon of its state directory.
func (d *daemon) lock(context.Context) error {
	d.log = slog.New(slog.NewTextHandler(os.Stderr, nil))
	if err := errors.Join(os.MkdirAll(d.Layout.State, 0o700), os.MkdirAll(d.Layout.Runtime, 0o700)); err != nil {
		return err
	}
	file, err := os.OpenFile(filepath.Join(d.Layout.State, "daemon.lock"), os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return err
	}
	d.onClose("the lock", file.Close)
	if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); errors.Is(err, syscall.EWOULDBLOCK) {
		pid, _ := io.ReadAll(file) // only for the message
		return problem.Newf("daemon_running", "a daemon (pid %s) already runs on %s", cmp.Or(string(pid), "unknown"), d.Layout.State).
			Fix("use it, or stop it first: harness daemon stop")
	} else if err != nil {
		return fmt.Errorf("lock %s: %w", file.Name(), err)
	}
	if file.Truncate(0) == nil {
		_, _ = file.WriteString(strconv.Itoa(os.Getpid())) // a full disk must not keep the daemon from starting
	}
	return nil
}

func (d *daemon) openLog() error {
	var level slog.Level
	if err := level.UnmarshalText([]byte(d.settings.LogLevel)); err != nil {
		return err
	}
	out := os.Stderr
	if path := d.settings.LogFile; path != "" {
		err := os.MkdirAll(filepath.Dir(path), 0o700)
		if err == nil {
			out, err = os.OpenFile(path, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
		}
		if err != nil {
			return problem.Newf(config.ErrorCode, "cannot open the log file: %v", err).Fix("correct --log-file or [daemon] log_file")
		}
	}
	d.log = slog.New(slog.NewTextHandler(out, &slog.HandlerOptions{Level: level}))
	return nil
}

func (d *daemon) logDestination() string {
	if d.settings.LogFile == "" && d.store.Available() {
		return "journal"
	}
	return cmp.Or(d.settings.LogFile, "stderr")
}

func (d *daemon) tuneRuntime(context.Context) error {
	if d.settings.Source("memory-limit") != config.FromDefault {
		debug.SetMemoryLimit(cmp.Or(d.settings.MemoryLimit, 1<<63-1))
	}
	if os.Getenv("GOGC") == "" {
		paceCollector()
	}
	// An idle daemon never collects, so it would keep the garbage of its last burst.
	d.trimmer = time.AfterFunc(trimAfter, debug.FreeOSMemory)
	if d.settings.PprofAddr == "" {
		return nil
	}
	unsampled.Resume()
	listener, err := net.Listen("tcp", d.settings.PprofAddr)
	if err != nil {
		return problem.Newf(config.ErrorCode, "cannot serve profiles: %v", err).Fix("choose another --pprof-addr")
	}
	mux := http.NewServeMux()
	mux.HandleFunc("/debug/pprof/", pprof.Index)
	mux.HandleFunc("/debug/pprof/profile", pprof.Profile)
	mux.HandleFunc("/debug/pprof/trace", pprof.Trace)
	server := &http.Server{Handler: mux, ReadHeaderTimeout: time.Minute}
	go func() { _ = server.Serve(listener) }() // until Close
	d.onClose("the profiler", server.Close)
	return nil
}
