package agent

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"harness/internal/config"
	"harness/internal/problem"
)

// CodeUnenforceable is the problem code of a cap or pin that an agent cannot be held to.
const CodeUnenforceable = "unenforceable"

// Enforceable returns a problem if the harness has a cap or a model pin that its agent cannot be held to.
func Enforceable(h *config.Harness, budget config.Budget) error {
	kind := h.Agent()
	refuse := func(key, why, fix string) error {
		return problem.Newf(CodeUnenforceable, "%s cannot be enforced on %s: %s", key, h.Name, why).Fix(fix)
	}
	if h.ModelPin != nil {
		if why, fix := unpinnable(h); why != "" {
			return refuse("model_pin", why, fix)
		}
	}

	var costCap string
	switch {
	case h.DailyCostUSD > 0:
		costCap = "daily_cost_usd"
	case h.MaxCostUSD > 0:
		costCap = "max_cost_usd"
	case budget.DailyCostUSD > 0 && kind != "":
		costCap = "[budget] daily_cost_usd"
	}
	switch {
	case kind == "" && (h.MaxTokens > 0 || costCap != ""):
		return refuse(cmp.Or(costCap, "max_tokens"), "it runs no agent whose usage can be read",
			`name the agent with harness = "command" and transcripts, or remove the cap`)
	case kind == config.KindCrush && h.MaxTokens > 0:
		return refuse("max_tokens", "crush does not record a run's tokens", "use max_cost_usd")
	case costCap == "" || driverFor(kind).liveCost:
		return nil
	case h.Kind == config.KindClaudeCode && h.HasPrompt():
		return nil // it stops itself at --max-budget-usd, and its result has the cost
	}
	model := h.Model
	if h.ModelPin != nil {
		model = h.ModelPin.Model
	}
	if _, priced := priceOf(budget.Prices, model); priced || model == "" && len(budget.Prices) > 0 {
		return nil
	}
	return refuse(costCap, fmt.Sprintf("%s reports no cost while it runs, and its model has no price", kind), PriceFix(kind, cmp.Or(model, "MODEL")))
}

// Priced reports whether the table can put a cost on the agent's calls to a model.
func Priced(kind config.Kind, prices map[string]config.Price, model string) bool {
	_, found := priceOf(prices, model)
	return found && kind != config.KindCrush // it records no tokens
}

// PriceFix tells how to give a model a price.
func PriceFix(kind config.Kind, model string) string {
	if kind == config.KindCrush {
		return "set cost_per_1m_in and cost_per_1m_out for " + model + " in crush.json, then `harness start` it"
	}
	return fmt.Sprintf("add [budget.prices.%q] with input_per_mtok and output_per_mtok", model)
}

// priceOf finds a model's price under its id, with or without providers before it or a date after it.
func priceOf(prices map[string]config.Price, model string) (config.Price, bool) {
	for more := true; more; _, model, more = strings.Cut(model, "/") {
		for _, id := range []string{model, undated(model)} {
			if price, ok := prices[id]; ok {
				return price, true
			}
		}
	}
	return config.Price{}, false
}

func undated(model string) string {
	for _, layout := range []string{"-20060102", "-2006-01-02"} {
		at := max(0, len(model)-len(layout))
		if _, err := time.Parse(layout, model[at:]); err == nil {
			return model[:at]
		}
	}
	return model
}
