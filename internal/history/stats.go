package history

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"harness/internal/api"
	"harness/ledger"
)

const seriesLength = 24

// Stats sums up runs by harness, by local day or by model, in the order of the keys.
func (h *History) Stats(ctx context.Context, in api.StatsRequest) ([]api.StatsRow, error) {
	by, now, since := cmp.Or(in.By, api.ByHarness), time.Now(), in.Since
	if _, err := among("grouping", []string{by}, []string{api.ByHarness, api.ByDay, api.ByModel}); err != nil {
		return nil, err
	}
	if since.IsZero() {
		since = now.AddDate(0, 0, -7)
	}
	step, groups := max(1, now.Sub(since)/seriesLength), map[string]*tally{}
	err := h.ledger.Scan(ledger.Query{Harnesses: in.Names, Since: since}, func(run ledger.Run) bool {
		key, slot := run.Harness, int(min(run.StartedAt.Sub(since)/step, seriesLength-1))
		switch by {
		case api.ByDay:
			key, slot = run.StartedAt.Local().Format(time.DateOnly), run.StartedAt.Local().Hour()
		case api.ByModel:
			key = run.MainModel()
		}
		if groups[key] == nil {
			groups[key] = &tally{StatsRow: api.StatsRow{Key: key, Series: make([]int, seriesLength)}}
		}
		groups[key].add(&run, slot)
		return ctx.Err() == nil
	})
	rows := []api.StatsRow{}
	for _, key := range slices.Sorted(maps.Keys(groups)) {
		rows = append(rows, groups[key].row())
	}
	return rows, cmp.Or(err, ctx.Err())
}

type tally struct {
	api.StatsRow
	durations []int64
}

func (t *tally) add(run *ledger.Run, slot int) {
	if !run.Ran() {
		t.Skipped += max(1, run.Coalesced, run.Windows)
		return
	}
	t.Runs++
	t.Series[slot]++
	switch {
	case run.Outcome == ledger.Success:
		t.Succeeded++
	case run.Outcome.Failure():
		t.Failed++
	}
	if !run.EndedAt.IsZero() && run.Reason != ledger.ReasonSpawn {
		t.durations = append(t.durations, run.DurationMS)
	}
	if run.Tokens != nil {
		t.Tokens = cmp.Or(t.Tokens, &ledger.Tokens{})
		*t.Tokens = t.Tokens.Plus(*run.Tokens)
	}
	if cost, known := run.KnownCost(); known {
		t.Cost = cmp.Or(t.Cost, new(0.0))
		*t.Cost += cost
	} else if run.Tokens != nil || run.CostSource != "" || run.Agent != "" && run.Reason != ledger.ReasonSpawn {
		t.CostUnknown++
	}
}

func (t *tally) row() api.StatsRow {
	if verdicts := t.Succeeded + t.Failed; verdicts > 0 {
		t.SuccessRate = new(float64(t.Succeeded) / float64(verdicts))
	}
	if n := len(t.durations); n > 0 {
		slices.Sort(t.durations)
		nearestRank := func(percent int) *int64 { return new(t.durations[(n*percent+99)/100-1]) }
		t.P50MS, t.P95MS = nearestRank(50), nearestRank(95)
	}
	return t.StatsRow
}
