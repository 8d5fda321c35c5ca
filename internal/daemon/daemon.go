// Package daemon wires the parts together, and runs them until a signal or a verb says otherwise.
package daemon

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"os/signal"
	"slices"
	"sync"
	"syscall"
	"time"

	"harness/internal/agent"
	"harness/internal/api"
	"harness/internal/broker"
	"harness/internal/config"
	"harness/internal/history"
	"harness/internal/metrics"
	"harness/internal/notify"
	"harness/internal/ondemand"
	"harness/internal/paths"
	"harness/internal/telemetry"
	"harness/internal/trigger"
	"harness/ledger"
	"harness/reconcile"
	"harness/systemd"
	"harness/units"
)

// Options say which instance to run.
type Options struct {
	Layout paths.Layout
	Flags  map[string]string // only those that were typed, by flag name
}

type daemon struct {
	Options
	settings config.Settings
	log      *slog.Logger
	started  time.Time
	store    *systemd.FDStore // nil unless programs can outlive this process
	stored   map[string]*os.File
	status   api.Daemon // what never changes after the start

	manager  systemd.Manager
	units    units.Translator
	broker   *broker.Broker
	ledger   *ledger.Ledger
	spool    *trigger.Spool
	observer *agent.Observer
	fleet    *reconcile.Fleet
	history  *history.History
	runs     *ondemand.Service
	sources  *trigger.Sources
	notifier *notify.Notifier
	metrics  *metrics.Metrics
	exporter *telemetry.Exporter
	feed     reconcile.Feed
	trimmer  *time.Timer

	handover   bool
	closers    []func() // run last first
	reloading  sync.Mutex
	hosting    sync.RWMutex // read-locked by each session on a lent terminal
	watchAgain chan struct{}

	mu          sync.Mutex
	config      *config.Config
	configError string
	troubles    map[string]api.Check
}

// Run serves until SIGTERM, SIGINT, a logout or the shutdown verb, which stop every harness, or until
// SIGUSR2, which leaves them running for the next daemon.
func Run(ctx context.Context, options Options) error {
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, syscall.SIGHUP, syscall.SIGINT, syscall.SIGTERM, syscall.SIGUSR2, syscall.SIGPIPE)
	defer signal.Stop(signals)
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()

	d := &daemon{
		Options: options, started: time.Now(), store: systemd.NewFDStore(), handover: true,
		watchAgain: make(chan struct{}, 1), troubles: map[string]api.Check{},
	}
	defer d.close()
	if err := d.start(ctx); err != nil {
		return err
	}
	if err := systemd.Ready(); err != nil {
		d.log.Warn("cannot tell systemd that the daemon is ready", "error", err)
	}
	go systemd.KeepAlive(ctx)
	d.log.Info("ready", "version", api.Version(), "manager", d.manager.Name(), "socket", d.settings.Socket)
	for {
		select {
		case <-d.fleet.Stopped():
			_ = systemd.Stopping() // only a courtesy
			d.handover = false
			d.log.Info("stopped")
			return nil
		case received := <-signals:
			switch {
			case received == syscall.SIGPIPE:
			case received == syscall.SIGHUP:
				go func() { _ = d.reload(false) }() // it logs what went wrong
			case received == syscall.SIGUSR2 && d.status.Survives:
				d.log.Info("handing over")
				return nil
			default:
				go d.shutdown(api.ShutdownRequest{})
			}
		}
	}
}

// shutdown returns once every harness is stopped.
func (d *daemon) shutdown(request api.ShutdownRequest) {
	d.log.Info("stopping every harness")
	// Sources stay open meanwhile: what they accept is stored for the next daemon.
	_ = d.fleet.Shutdown(context.Background(), request) // it fails only with its context
}

// onClose runs closer when the daemon ends, before all that were registered earlier.
func (d *daemon) onClose(what string, closer func() error) {
	d.closers = append(d.closers, func() {
		if err := closer(); err != nil && !errors.Is(err, os.ErrClosed) {
			d.log.Warn("cannot close "+what, "error", err)
		}
	})
}

func (d *daemon) close() {
	for _, closer := range slices.Backward(d.closers) {
		closer()
	}
}

func (d *daemon) currentConfig() *config.Config {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.config
}

// report keeps a row for doctor until it is reported again with a nil error.
func (d *daemon) report(key string, row api.Check, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if delete(d.troubles, key); err != nil {
		row.Status, row.Detail = api.CheckError, row.Detail+err.Error()
		d.troubles[key] = row
	}
}
