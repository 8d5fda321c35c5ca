package doctor

import (
	"context"
	"os"

	"harness/internal/api"
	"harness/internal/config"
	"harness/internal/problem"
	"harness/internal/telemetry"
)

func (p *patient) checkTelemetry(_ context.Context, f *findings) {
	if p.config == nil {
		return
	}
	table := p.config.Telemetry
	if !table.Logs && !table.Traces && table.EventsFile == "" {
		return
	}
	if _, err := telemetry.Describe(table, os.Getenv); err != nil && p.daemon == nil {
		f.failWith(err)
	} else if err != nil { // the daemon did start, perhaps with variables that this shell lacks
		f.warn(err.Error(), problem.From(err).Hint)
	}
	exported := p.configured(func(h *config.Harness) bool { return table.Exports(h) })
	if len(exported) == 0 {
		f.warn("it has a destination, and no harness is exported", "set export_all in [telemetry], or export_telemetry on a harness")
	}
	f.pass("exporting " + some(names(exported)))
}

func (p *patient) telemetrySettings() map[string]api.Setting {
	if p.config == nil {
		return nil
	}
	settings, _ := telemetry.Describe(p.config.Telemetry, os.Getenv) // its row reports the fault
	return settings
}
