package reconcile

import (
	"slices"

	"harness/internal/config"
	"harness/ledger"
)

// salvageIntent stands in for a state file that could not be read, such as another program's. It takes from each
// harness's last record what that leaves in no doubt, so that what was stopped or had finished stays down.
func (f *Fleet) salvageIntent(defs []*config.Harness) map[string]saved {
	intent := map[string]saved{}
	for _, def := range defs {
		records := f.recent(def.Name)
		own := slices.IndexFunc(records, func(record ledger.Run) bool { return !record.Trigger.OnDemand() })
		if own < 0 {
			continue
		}
		last := records[own]
		known := saved{IntentAt: latest(last.StartedAt, last.EndedAt), IntentSource: "ledger"}
		switch {
		case def.IsJob():
			if known.Disarmed = def.Schedule != nil && last.Reason == reasonDisarmed; known.Disarmed {
				intent[def.Name] = known
			}
		case last.Open(), last.Outcome == ledger.Interrupted:
			known.Enabled = true
			intent[def.Name] = known
		case last.Outcome == ledger.Cancelled && last.Reason == ledger.ReasonOperator,
			last.Outcome == ledger.Success && !respawns(def.Restart, false),
			last.Outcome == ledger.Failed && !respawns(def.Restart, true):
			intent[def.Name] = known
		}
	}
	return intent
}
