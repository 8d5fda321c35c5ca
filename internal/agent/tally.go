package agent

import (
	"cmp"
	"slices"
	"strings"

	"harness/internal/config"
	"harness/ledger"
)

// spend is the usage of one call, or of all calls to one model.
type spend struct {
	Model    string        `json:"model,omitempty"`
	Provider string        `json:"provider,omitempty"`
	Tokens   ledger.Tokens `json:"tokens"`
	Cost     float64       `json:"cost,omitempty"`    // the agent's figure. It says 0 for a model that it has no price for
	Unpriced ledger.Tokens `json:"unpriced,omitzero"` // the part of Tokens that Cost leaves out
}

// unnamedModel stands for the model of calls that name none, in the table of prices too.
const unnamedModel = "unknown"

func (s spend) id() string {
	return strings.TrimPrefix(s.Provider+"/"+cmp.Or(s.Model, unnamedModel), "/")
}

// tally is the usage according to one witness: the stream, the transcripts, or the agent's own totals.
// Witnesses describe the same calls, so their tallies are compared and never added.
type tally struct {
	Models  []spend      `json:"models,omitempty"`
	Calls   int          `json:"calls,omitempty"`
	Counted bool         `json:"counted,omitempty"` // the tokens are known
	Recent  []recentCall `json:"recent,omitempty"`
}

type recentCall struct {
	ID     string        `json:"id"`
	Tokens ledger.Tokens `json:"tokens"`
}

// recentIDs is how far back a repeated id is recognised. Repeats come next to each other.
const recentIDs = 32

// call counts a model call. Another record with the same id adds only what has grown.
func (t *tally) call(id string, s spend) {
	if i := slices.IndexFunc(t.Recent, func(c recentCall) bool { return c.ID == id }); i >= 0 {
		s.Tokens, s.Cost = excess(s.Tokens, t.Recent[i].Tokens), 0
		t.Recent[i].Tokens = t.Recent[i].Tokens.Plus(s.Tokens)
	} else {
		t.Calls++
		if id != "" {
			t.Recent = keepLast(append(t.Recent, recentCall{strings.Clone(id), s.Tokens}), recentIDs)
		}
	}
	t.add(s)
}

const maxModels = 64

func (t *tally) add(s spend) {
	i := slices.IndexFunc(t.Models, func(m spend) bool { return m.Model == s.Model })
	if i < 0 {
		if len(t.Models) < maxModels {
			t.Models = append(t.Models, spend{Model: s.Model, Provider: s.Provider})
		}
		i = len(t.Models) - 1
	}
	model := &t.Models[i]
	model.Tokens = model.Tokens.Plus(s.Tokens)
	if s.Cost > 0 {
		model.Cost += min(s.Cost, maxDollars)
	} else {
		model.Unpriced = model.Unpriced.Plus(s.Tokens)
	}
	t.Counted = t.Counted || s.Tokens.Total() > 0
}

func (t *tally) tokens() (sum ledger.Tokens) {
	for _, model := range t.Models {
		sum = sum.Plus(model.Tokens)
	}
	return sum
}

// cost adds the agent's figures to the price of the tokens that they leave out.
func (t *tally) cost(prices map[string]config.Price) (dollars float64, source ledger.CostSource, unpriced []string) {
	source = ledger.CostUnknown
	for _, model := range t.Models {
		if dollars += model.Cost; model.Cost > 0 && source == ledger.CostUnknown {
			source = ledger.CostRecorded
		}
		if model.Unpriced.Total() == 0 {
			continue
		}
		price, ok := priceOf(prices, model.id())
		if !ok {
			unpriced = append(unpriced, model.id())
			continue
		}
		n := model.Unpriced
		dollars += (float64(n.Input)*price.InputPerMtok + float64(n.Output)*price.OutputPerMtok +
			float64(n.CacheRead)*price.CacheReadPerMtok + float64(n.CacheWrite)*price.CacheWritePerMtok) / 1e6
		source = ledger.CostPriced
	}
	return dollars, source, unpriced
}

// tallies holds all three witnesses.
type tallies struct {
	Stream     tally `json:"stream,omitzero"`
	Transcript tally `json:"transcript,omitzero"`
	Totals     tally `json:"totals,omitzero"`

	Closed  bool     `json:"closed,omitempty"`  // Totals covers the whole run
	Guessed bool     `json:"guessed,omitempty"` // Totals is a session's running total less Target.Prior
	Billed  *float64 `json:"billed,omitempty"`  // the agent's figure for all that Totals covers
}

// usage takes the tokens from the witness that saw the most, and names the models that its cost leaves out.
func (t *tallies) usage(prices map[string]config.Price) (u Usage, unpriced []string) {
	best := &t.Transcript
	for _, other := range []*tally{&t.Stream, &t.Totals} {
		if other == &t.Totals && t.Guessed && t.Transcript.Calls > 0 {
			continue
		}
		if other.tokens().Total() > best.tokens().Total() || other.Counted && !best.Counted {
			best = other
		}
	}
	u.Calls = max(t.Stream.Calls, t.Transcript.Calls)
	if best.Counted {
		u.Tokens = new(best.tokens())
	}
	for _, model := range best.Models {
		if model.Model != "" {
			u.Models = append(u.Models, ledger.Model{Model: model.Model, Provider: model.Provider, OutputTokens: model.Tokens.Output})
		}
	}
	slices.SortStableFunc(u.Models, func(a, b ledger.Model) int { return cmp.Compare(b.OutputTokens, a.OutputTokens) })

	dollars, source, unpriced := best.cost(prices)
	whole := len(unpriced) == 0
	if t.Billed != nil && (*t.Billed > 0 || best.tokens().Total() == 0) {
		if covers := t.Closed || t.Totals.tokens().Total() >= best.tokens().Total(); covers || *t.Billed > dollars {
			dollars, source, whole = *t.Billed, ledger.CostRecorded, covers
		}
	}
	if u.CostSource = source; source != ledger.CostUnknown {
		u.Cost = &dollars
	}
	if whole {
		unpriced = nil
	}
	u.Complete = u.Tokens != nil && (whole || u.Cost == nil)
	return u, unpriced
}

// Bounds on one record's figures, so that a damaged one cannot overflow a sum.
const (
	maxTokens  = 1 << 40
	maxDollars = 1e9
)

// excess is what a has beyond b.
func excess(a, b ledger.Tokens) ledger.Tokens {
	over := func(a, b int64) int64 { return min(max(a-b, 0), maxTokens) }
	return ledger.Tokens{
		Input: over(a.Input, b.Input), Output: over(a.Output, b.Output),
		CacheRead: over(a.CacheRead, b.CacheRead), CacheWrite: over(a.CacheWrite, b.CacheWrite),
	}
}

func tokens(input, output, cacheRead, cacheWrite int64) ledger.Tokens {
	return excess(ledger.Tokens{Input: input, Output: output, CacheRead: cacheRead, CacheWrite: cacheWrite}, ledger.Tokens{})
}
