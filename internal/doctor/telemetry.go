package doctor

import (
	"context"

	"harness/internal/api"
)

func (p *patient) checkTelemetry(_ context.Context, f *findings) {}

func (p *patient) telemetrySettings() map[string]api.Setting { return nil }
