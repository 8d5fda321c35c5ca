package daemon

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"harness/internal/agent"
	"harness/internal/api"
	"harness/internal/broker"
	"harness/internal/config"
	"harness/internal/history"
	"harness/internal/launch"
	"harness/internal/notify"
	"harness/internal/telemetry"
	"harness/internal/trigger"
	"harness/ledger"
	"harness/reconcile"
	"harness/systemd"
	"harness/systemd/embedded"
	"harness/units"
)

// start builds the daemon. If it fails, whatever an earlier daemon left running is left as it is.
func (d *daemon) start(ctx context.Context) error {
	d.stored = d.store.Inherited()
	for _, step := range []func(context.Context) error{
		d.lock, d.configure, d.tuneRuntime, d.connect, d.openStores, d.buildFleet, d.listen,
	} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	for name, file := range d.stored {
		if name != launch.StoreName { // a listener that is no longer configured
			d.store.Drop(name)
			file.Close()
		}
	}
	if d.settings.WatchConfig {
		go d.watchConfig(ctx)
	}
	go d.pruneDaily(ctx)
	return nil
}

func (d *daemon) connect(ctx context.Context) (err error) {
	if d.manager, err = embedded.Choose(ctx, d.settings.Manager); err != nil {
		return err
	}
	d.onClose("the service manager", d.manager.Close)
	d.units = units.New(d.Layout, d.settings.Config)
	d.units.Socket, d.units.StateDirs = d.settings.Socket, agent.StateDirs
	d.status = api.Daemon{
		Version: api.Version(), ProtoVersion: api.ProtoVersion, PID: os.Getpid(), Socket: d.settings.Socket,
		Manager: d.manager.Name(), Config: d.settings.Config, StateDir: d.Layout.State, Prefix: d.settings.Prefix,
		LogDestination: d.logDestination(), Settings: map[string]api.Setting{},
	}
	for _, setting := range d.settings.List {
		d.status.Settings[setting.Name()] = api.Setting{Value: setting.Value, Source: string(setting.Source)}
	}
	conn, real := d.manager.(*systemd.Conn)
	if !real || !d.store.Available() {
		d.store = nil
		return nil
	}
	d.status.Survives = true
	d.status.Unit, err = conn.OwnUnit(ctx)
	return err
}

func (d *daemon) openStores(context.Context) (err error) {
	kept := ledgerOptions(d.config)
	kept.Spill = filepath.Join(d.Layout.Runtime, "ledger.spill")
	if d.ledger, err = ledger.Open(d.Layout.Ledger(), kept); err != nil {
		return fmt.Errorf("open the ledger: %w", err)
	}
	d.onClose("the ledger", d.ledger.Close)
	if d.spool, err = trigger.OpenSpool(filepath.Join(d.Layout.State, "spool")); err != nil {
		return fmt.Errorf("open the spool: %w", err)
	}
	d.onClose("the spool", d.spool.Close)
	options := broker.Options{
		Layout: d.Layout, Store: d.store, Log: d.log, Compress: d.settings.CompressLogs,
		ScrollbackBytes: int(d.settings.ScrollbackBytes), ScrollbackLines: d.settings.Scrollback,
		OnTrouble: func(name string, err error) {
			row := api.Check{Name: "disk", Detail: "output of " + name + " is not being logged: ", Hint: "make room in " + d.Layout.State}
			d.report("disk "+name, row, err)
		},
	}
	if journal := systemd.OpenJournal(); journal != nil && d.manager.Name() == "systemd" {
		options.Journal = journal
	}
	d.broker = broker.New(options)
	d.broker.Adopt(d.stored)
	d.onClose("the lent terminals", d.awaitLenders)
	d.onClose("the terminals", func() error {
		if d.handover {
			d.broker.Handover()
		} else {
			d.broker.Close()
		}
		return nil
	})
	return nil
}

func ledgerOptions(cfg *config.Config) ledger.Options {
	return ledger.Options{Retention: cfg.Ledger.Retention, MaxBytes: cfg.Ledger.MaxBytes()}
}

func (d *daemon) buildFleet(context.Context) error {
	clock, err := reconcile.NewClock()
	if err != nil {
		return err
	}
	if d.exporter, err = telemetry.New(d.config.Telemetry, d.log); err != nil {
		return err
	}
	d.onClose("telemetry", func() error { d.exporter.Close(); return nil })
	d.notifier = notify.New(d.log)
	d.notifier.Apply(d.config.Notify)
	d.onClose("the notifier", func() error { d.notifier.Close(); return nil })
	d.observer = agent.NewObserver(d.log)
	d.onClose("the observer", d.observer.Close)
	env := os.Environ()
	if d.settings.Socket != d.Layout.Socket {
		env = append(env, "HARNESS_SOCKET="+d.settings.Socket) // so that an agent's own verbs find this daemon
	}
	d.fleet = reconcile.New(reconcile.Options{
		Layout: d.Layout, Manager: d.manager, Units: d.units, Broker: d.broker, Ledger: d.ledger, Spool: d.spool,
		Observer: d.observer, Clock: clock, Offline: reconcile.Offline, Log: d.log, Env: env, Outside: outside{d},
	})
	d.history = history.New(d.Layout, d.ledger, outside{d})
	d.buildRuns()
	d.buildMetrics()
	return nil
}

// listen binds every socket before anything is started, so that a busy one starts nothing.
func (d *daemon) listen(ctx context.Context) error {
	control, err := d.listenForControl()
	if err != nil {
		return err
	}
	if err := d.openSources(); err != nil {
		return err
	}
	if err := d.openMetrics(); err != nil {
		return err
	}
	serveAPI, err := d.openRunAPI()
	if err != nil {
		return err
	}
	if err := launch.Link(d.Layout); err != nil {
		return err
	}
	launchers, err := launch.Listen(d.Layout, d.store)
	if err != nil {
		return err
	}
	d.onClose("the launch socket", launchers.Close)
	if err := d.fleet.Recover(ctx, d.config); err != nil {
		return err
	}
	d.onClose("the fleet", d.fleet.Close)
	go launch.Serve(launchers, d.fleet)
	d.sources.Apply(d.config)
	d.onClose("the trigger sources", func() error { d.sources.Close(); return nil })
	d.onClose("the queue of runs", d.runs.Resume())
	serveAPI()
	d.openSSH()
	d.serveControl(control)
	return nil
}

// pruneDaily applies the ledger's retention now and at each UTC midnight.
func (d *daemon) pruneDaily(ctx context.Context) {
	const day = 24 * time.Hour
	for {
		if err := d.ledger.Prune(); err != nil && ctx.Err() == nil {
			d.log.Warn("cannot prune the ledger", "error", err)
		}
		if err := d.runs.Sweep(); err != nil && ctx.Err() == nil {
			d.log.Warn("cannot prune the files of on-demand runs", "error", err)
		}
		select {
		case <-time.After(time.Until(time.Now().Truncate(day).Add(day))):
		case <-ctx.Done():
			return
		}
	}
}
