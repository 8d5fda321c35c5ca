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
	err := h.ledger.Gists(ledger.Query{Harnesses: in.Names, Since: since}, func(run *ledger.Gist) bool {
		key, slot := run.Harness, int(min(run.StartedAt.Sub(since)/step, seriesLength-1))
		switch by {
		case api.ByDay:
			key, slot = run.StartedAt.Local().Format(time.DateOnly), run.StartedAt.Local().Hour()
		case api.ByModel:
			key = run.Model
		}
		group := groups[key]
		if group == nil {
			group = &tally{Key: key, Series: make([]int, seriesLength)}
			groups[key] = group
		}
		group.add(run, slot)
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
	tokens    ledger.Tokens
	cost      float64
	known     ledger.Known
}

func (t *tally) add(run *ledger.Gist, slot int) {
	if run.Skipped > 0 {
		t.Skipped += run.Skipped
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
	if run.Known.Has(ledger.Timed) {
		t.durations = append(t.durations, run.DurationMS)
	}
	if run.Known.Has(ledger.Uncosted) {
		t.CostUnknown++
	}
	t.known, t.tokens, t.cost = t.known|run.Known, t.tokens.Plus(run.Tokens), t.cost+run.Cost
}

func (t *tally) row() api.StatsRow {
	if t.known.Has(ledger.Counted) {
		t.Tokens = &t.tokens
	}
	if t.known.Has(ledger.Costed) {
		t.Cost = &t.cost
	}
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
