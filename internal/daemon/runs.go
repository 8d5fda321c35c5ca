package daemon

import (
	"context"
	"crypto/tls"

	"harness/internal/api"
	"harness/internal/ondemand"
	"harness/internal/runapi"
)

func (d *daemon) buildRuns() {
	d.runs = ondemand.New(ondemand.Options{
		Layout: d.Layout, History: d.history,
		Ledger: d.ledger, Fleet: d.fleet, Config: d.currentConfig, Log: d.log, Keep: ondemand.DefaultKeep,
	})
}

func (d *daemon) routeRuns(s *api.Server) {
	api.StartRun.Handle(s, d.runs.Start)
	api.PreviewRun.Handle(s, d.runs.Preview)
	api.AwaitResult.Handle(s, d.runs.Await)
	api.ShowRun.Handle(s, d.runs.Show)
	api.RunEvents.Handle(s, d.runs.Events)
	api.CancelRun.Handle(s, d.runs.Cancel)
}

// openRunAPI binds api_listen. Callers wait in the kernel until serve is called.
func (d *daemon) openRunAPI() (serve func(), err error) {
	settings := d.settings.Server
	if settings.APIListen == "" {
		return func() {}, nil
	}
	secure, err := loadTLS("api", settings.APITLSCertFile, settings.APITLSKeyFile)
	if err != nil {
		return nil, err
	}
	listener, err := d.listenTCP("api_listen", settings.APIListen)
	if err != nil {
		return nil, err
	}
	if d.status.APIAddr = listener.Addr().String(); secure != nil {
		listener = tls.NewListener(listener, secure)
	}
	return func() {
		stop := runapi.New(d.runs, runapi.KeysIn(d.Layout)).Serve(listener)
		d.onClose("the run API", func() error {
			ctx, cancel := context.WithTimeout(context.Background(), replyGrace)
			defer cancel()
			return stop(ctx)
		})
	}, nil
}
