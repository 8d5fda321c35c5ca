package daemon

import (
	"context"

	"harness/internal/api"
	"harness/internal/metrics"
	"harness/internal/trigger"
)

func (d *daemon) openSources() error {
	server := d.settings.Server
	options := trigger.Options{Spool: d.spool, Log: d.log}
	if server.WebhookListen != "" {
		var err error
		if options.TLS, err = loadTLS("webhook", server.WebhookTLSCertFile, server.WebhookTLSKeyFile); err != nil {
			return err
		}
		if options.Listener, err = d.listenTCP("webhook_listen", server.WebhookListen); err != nil {
			return err
		}
		d.status.WebhookAddr, d.status.WebhookTLS = options.Listener.Addr().String(), options.TLS != nil
	}
	d.sources = trigger.NewSources(d.fleet, options)
	return nil
}

func (d *daemon) buildMetrics() {
	d.metrics = metrics.New(metrics.Inputs{
		Harnesses: func() []api.Harness {
			list, _ := d.fleet.List(context.Background(), api.ListRequest{Usage: true}) // it cannot fail
			return list
		},
		Sources:  func() []api.Source { return d.sources.List() },
		Notices:  d.notifier.Outcomes,
		Observer: d.observer.Stats,
		Daemon: func() metrics.Daemon {
			figures := metrics.Daemon{
				LedgerBytes: d.ledger.Size(), ConcurrencyLimit: d.currentConfig().Budget.MaxConcurrent,
				FeedDropped: map[string]int64{"socket": d.feed.Dropped()}, AgentEventsDropped: d.exporter.Dropped(),
			}
			figures.RunsInFlight, figures.CostTodayUSD = d.fleet.Load()
			if trouble := d.ledger.Trouble(); trouble != nil {
				figures.LedgerAppendErrors = int64(trouble.Failures)
			}
			return figures
		},
	})
}

func (d *daemon) openMetrics() error {
	server, err := d.metrics.Listen(d.settings.Server.MetricsListen, d.settings.Server.MetricsTokenFile, d.log)
	if err == nil {
		d.status.MetricsAddr = server.Addr
		d.onClose("the metrics port", server.Close)
	}
	return err
}
