package daemon

import (
	"harness/internal/api"
	"harness/internal/ondemand"
)

func (d *daemon) buildRuns() {
	d.runs = ondemand.New(ondemand.Options{
		Archive: ondemand.Archive{Layout: d.Layout, History: d.history},
		Ledger:  d.ledger, Fleet: d.fleet, Config: d.currentConfig, Log: d.log,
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
