package agent

import (
	"cmp"
	"fmt"
	"strings"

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
	if pin := h.ModelPin; pin != nil {
		switch {
		case kind != config.KindClaudeCode:
			return refuse("model_pin", fmt.Sprintf("%s does not record which model and provider served a call", cmp.Or(kind, h.Kind)),
				"use model instead of model_pin, and restrict the models in your provider's account")
		case pin.Route == config.RouteOpenRouter || len(pin.Providers) > 0 || cmp.Or(pin.DataPolicy, config.DataPolicyDefault) != config.DataPolicyDefault:
			return refuse("model_pin", "claude-code cannot send providers or data_policy with its calls",
				"set them in the gateway, and pin only the model on route anthropic or litellm")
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
	return refuse(costCap, fmt.Sprintf("%s reports no cost while it runs, and its model has no price", kind),
		fmt.Sprintf("add [budget.prices.%q] with input_per_mtok and output_per_mtok", cmp.Or(model, "MODEL")))
}

// priceOf finds a model's price under its id, with or without a provider before it.
func priceOf(prices map[string]config.Price, model string) (config.Price, bool) {
	if price, ok := prices[model]; ok {
		return price, true
	}
	_, bare, _ := strings.Cut(model, "/")
	price, ok := prices[bare]
	return price, ok
}
