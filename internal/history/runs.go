package history

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"harness/internal/api"
	"harness/internal/problem"
	"harness/ledger"
)

// Runs returns a page of records, newest first.
func (h *History) Runs(ctx context.Context, in api.RunsRequest) (api.RunsPage, error) {
	page, limit := api.RunsPage{Runs: []api.Run{}}, cmp.Or(in.Limit, 50)
	if in.OneHistory() {
		page.Name, limit = in.Names[0], cmp.Or(in.Limit, 20)
		if h.live != nil { // with no daemon, a harness that has yet to run looks like a typo
			if err := h.checkName(page.Name); err != nil {
				return page, err
			}
		}
	}
	if limit < 1 || limit > api.MaxRuns {
		return page, problem.Newf(api.CodeBadRequest, "a limit of %d is out of range", limit).Fix("ask for 1 to 1000 runs, and narrow the period to see older ones")
	}
	query, err := runsQuery(in)
	if err != nil {
		return page, err
	}
	search := h.newSearch(in.Search)
	if in.Search != "" {
		query.Skim = search.skim
	}
	var failed error
	err = h.ledger.Scan(query, func(run ledger.Run) bool {
		var found bool
		if found, failed = search.matches(run); found {
			h.Decorate(&run)
			page.Runs, page.OldestSeq = append(page.Runs, run), run.Seq
		}
		return len(page.Runs) < limit && failed == nil && ctx.Err() == nil
	})
	return page, cmp.Or(err, failed, ctx.Err())
}

func runsQuery(in api.RunsRequest) (q ledger.Query, err error) {
	q = ledger.Query{Harnesses: in.Names, Since: in.Since, Until: in.Until, BeforeSeq: in.BeforeSeq}
	if !in.Until.IsZero() && !in.Since.Before(in.Until) {
		return q, problem.New(api.CodeBadRequest, "the period is empty").Fix("make since earlier than until")
	}
	if q.Outcomes, err = among("outcome", in.Outcomes, ledger.Outcomes()); err != nil {
		return q, err
	}
	q.Triggers, err = among("trigger", in.Triggers, ledger.Triggers())
	return q, err
}

// among types the words, each of which must be valid.
func among[Word ~string](what string, words []string, valid []Word) (typed []Word, err error) {
	for _, word := range words {
		if typed = append(typed, Word(strings.TrimSpace(word))); !slices.Contains(valid, typed[len(typed)-1]) {
			choices := make([]string, len(valid))
			for i, choice := range valid {
				choices[i] = string(choice)
			}
			return nil, problem.Newf(api.CodeBadRequest, "unknown %s %q", what, word).Fix("use one of " + strings.Join(choices, ", "))
		}
	}
	return typed, nil
}
