package daemon

import (
	"cmp"
	"context"
	"maps"
	"net"
	"path/filepath"
	"slices"
	"time"

	"harness/internal/api"
	"harness/internal/config"
	"harness/systemd"
)

const replyGrace = 2 * time.Second

// serveControl answers every operation on the control socket.
func (d *daemon) serveControl(listener net.Listener) {
	s := api.NewServer(func(peer api.Peer) bool { return systemd.Confined(peer.PID, d.units.FleetSlice()) })
	d.routeFleet(s)
	d.routeJobs(s)
	d.routeRuns(s)
	d.routeTerminals(s)
	d.routeDaemon(s)
	d.routeEdits(s)
	go func() { _ = s.Serve(listener) }() // until Shutdown
	d.onClose("the control socket", func() error {
		ctx, cancel := context.WithTimeout(context.Background(), replyGrace)
		defer cancel()
		return s.Shutdown(ctx)
	})
}

func (d *daemon) routeFleet(s *api.Server) {
	f := d.fleet
	api.List.Handle(s, f.List)
	api.Rows.Handle(s, f.Rows)
	api.Describe.Handle(s, f.Describe)
	api.Start.Handle(s, func(ctx context.Context, in api.LifecycleRequest) (api.Transition, error) {
		started, err := f.Start(ctx, in)
		if d.manager.Name() == "systemd" && !systemd.Linger() {
			started.Warnings = append(started.Warnings, systemd.LingerWarning)
		}
		return started, err
	})
	api.Stop.Handle(s, f.Stop)
	api.Restart.Handle(s, f.Restart)
	api.All.Handle(s, f.All)
	api.Pause.Handle(s, f.Pause)
	api.Unpause.Handle(s, f.Unpause)
	api.Drain.Handle(s, f.Drain)
	api.Undrain.Handle(s, f.Undrain)
	api.Profiles.Handle(s, f.Profiles)
	api.UseProfile.Handle(s, f.UseProfile)
	api.Up.Handle(s, f.Up)
	api.Down.Handle(s, f.Down)
	api.Remove.Handle(s, f.Remove)
	api.Scratch.Handle(s, f.Scratch)
	api.Reload.Handle(s, func(ctx context.Context, _ api.None) ([]api.Row, error) {
		if err := d.reload(false); err != nil {
			return nil, err
		}
		// systemd starts no harness until our unit's ExecReload has ended, so that caller must not wait for one.
		if filepath.Base(systemd.CgroupOf(api.PeerOf(ctx).PID)) != d.units.DaemonName() {
			if err := f.AwaitApplied(ctx); err != nil {
				return nil, err
			}
		}
		list, err := f.List(ctx, api.ListRequest{}) // unlike Rows, it notices an env file that has changed
		rows := make([]api.Row, len(list))
		for i := range list {
			rows[i] = api.RowOf(&list[i])
		}
		return rows, err
	})
	api.Plan.Handle(s, func(_ context.Context, in api.PlanRequest) ([]api.Change, error) {
		cfg, err := config.Load(cmp.Or(in.File, d.settings.Config), d.Layout)
		if err != nil {
			return nil, err
		}
		return f.Plan(cfg), nil
	})
}

func (d *daemon) routeJobs(s *api.Server) {
	api.Jobs.Handle(s, func(ctx context.Context, in api.None) ([]api.Job, error) {
		jobs, err := d.fleet.Jobs(ctx, in)
		for _, job := range jobs {
			d.decorate(job.Running, job.LastRun)
		}
		return jobs, err
	})
	api.Trigger.Handle(s, func(ctx context.Context, in api.TriggerRequest) (api.Triggered, error) {
		triggered, err := d.fleet.Trigger(ctx, in)
		d.decorate(triggered.Run)
		return triggered, err
	})
	api.AwaitRun.Handle(s, func(ctx context.Context, in api.AwaitRequest) (api.Run, error) {
		run, err := d.fleet.AwaitRun(ctx, in)
		if err == nil {
			d.decorate(&run)
		}
		return run, err
	})
	api.Sources.Handle(s, func(context.Context, api.None) ([]api.Source, error) { return d.sources.List(), nil })
	api.Enqueue.Handle(s, func(ctx context.Context, in api.EnqueueRequest) (api.Enqueued, error) {
		duplicate, err := d.sources.Enqueue(ctx, in.Name, in.ID, []byte(in.Text))
		return api.Enqueued{Name: in.Name, Duplicate: duplicate}, err
	})
	api.Runs.Handle(s, d.history.Runs)
	api.Stats.Handle(s, d.history.Stats)
	api.Logs.Handle(s, d.history.Logs)
	api.FollowLogs.Handle(s, d.history.FollowLogs)
}

func (d *daemon) decorate(runs ...*api.Run) {
	for _, run := range runs {
		if run != nil {
			d.history.Decorate(run)
		}
	}
}

func (d *daemon) routeTerminals(s *api.Server) {
	api.Send.Handle(s, d.fleet.Send)
	api.Wait.Handle(s, d.fleet.Wait)
	api.CaptureScreen.Handle(s, func(_ context.Context, in api.NameRequest) (api.Capture, error) {
		session, err := d.fleet.Session(in.Name)
		if err != nil {
			return api.Capture{}, err
		}
		return session.Capture()
	})
	d.routeAttach(s)
}

func (d *daemon) routeDaemon(s *api.Server) {
	api.Events.Handle(s, d.feed.Follow)
	api.Status.Handle(s, func(context.Context, api.None) (api.Daemon, error) {
		status := d.status
		status.UptimeSeconds, status.Notify, status.RunLedger = int64(time.Since(d.started).Seconds()), d.notifier.Status(), d.ledger.Trouble()
		d.fleet.Summarize(&status)
		d.mu.Lock()
		defer d.mu.Unlock()
		status.ConfigError = d.configError
		return status, nil
	})
	api.Shutdown.Handle(s, func(_ context.Context, in api.ShutdownRequest) (api.None, error) {
		d.shutdown(in)
		return api.None{}, nil
	})
	api.Checks.Handle(s, func(ctx context.Context, _ api.None) ([]api.Check, error) {
		checks := d.fleet.Checks(ctx)
		d.report("spool", api.Check{Name: "spool", Hint: "see " + d.Layout.State + "/spool"}, d.spool.Trouble())
		d.mu.Lock()
		defer d.mu.Unlock()
		for _, key := range slices.Sorted(maps.Keys(d.troubles)) {
			checks = append(checks, d.troubles[key])
		}
		return checks, nil
	})
	api.NotifyTest.Handle(s, func(ctx context.Context, _ api.None) (api.NotifyDelivery, error) { return d.notifier.Test(ctx) })
	api.Metrics.Handle(s, func(context.Context, api.None) (string, error) { return d.metrics.Text() })
}
