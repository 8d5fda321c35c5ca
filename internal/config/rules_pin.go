package config

import (
	"fmt"
	"slices"
	"strings"

	"harness/internal/config/keys"
)

// routes are those on which a kind can be pinned.
func (k Kind) routes() []Route {
	switch k {
	case KindClaudeCode:
		return []Route{RouteAnthropic, RouteLiteLLM}
	case KindCrush, KindPi, KindOmp, KindOpencode:
		return []Route{RouteOpenRouter, RouteLiteLLM}
	case KindCommand:
		return []Route{RouteOpenRouter, RouteAnthropic, RouteLiteLLM}
	}
	return nil
}

func (t harnessTable) checkModelPin() {
	h, pin, n := t.h, t.h.ModelPin, t.node.Get("model_pin")
	if pin == nil {
		return
	}
	t.refuseIf(h.Model != "", "cannot be combined with model_pin", "remove it: the pin names the model", "model")
	if pin.AllowFallbacks {
		t.refuse(n, "cannot be true, as a fallback would break the pin", "remove it", "allow_fallbacks")
	}
	for _, provider := range items(n, "providers") {
		const plain = keys.Lower + keys.Digits
		name, variant, split := strings.Cut(provider.Text, "/")
		if !keys.Fits(name, plain, plain+"-") || split && !keys.Fits(variant, plain+"-", plain+"-") {
			t.fail(provider, fmt.Sprintf("%q is not a provider slug", provider.Text), `write it like "deepinfra" or "deepinfra/turbo"`)
		}
	}
	if pin.Route == "" || h.Kind == "" {
		return
	}
	t.checkRoute()
	routes, agent := h.Kind.routes(), h.Agent()
	full := pin.Route == RouteOpenRouter && (agent == KindPi || agent == KindOmp) || pin.Route == RouteAnthropic && agent == KindClaudeCode
	switch {
	case len(routes) == 0:
		t.fail(n, fmt.Sprintf("does not work with %s", h.Kind), "remove it")
	case !slices.Contains(routes, pin.Route):
		t.refuse(n, fmt.Sprintf("%s cannot be pinned on %s", h.Kind, pin.Route), "use "+keys.OneOf(routes), "route")
	case agent == "":
		t.fail(n, "needs transcripts, to see which model answers", "set transcripts to the agent that the command runs")
	case pin.Attest == AttestFull && !full:
		t.fail(at(n, "attest"), fmt.Sprintf("%s on %s does not report the provider, so it cannot be attested in full", agent, pin.Route), `set attest = "model"`)
	}
}

func (t harnessTable) checkRoute() {
	pin, n := t.h.ModelPin, t.node.Get("model_pin")
	if pin.Route != RouteLiteLLM {
		t.refuse(n, `works only with route = "litellm"`, "remove it", "gateway_model", "gateway_url")
	}
	switch pin.Route {
	case RouteOpenRouter:
		if n.Get("providers") == nil {
			t.fail(n, "needs the key providers on openrouter", "list the providers that may serve the model")
		}
		if strings.Contains(pin.Model, ":") || pin.Model == "openrouter/auto" {
			t.refuse(n, "lets openrouter choose who answers", "name one model, with no :variant", "model")
		}
	case RouteAnthropic:
		t.refuse(n, "does not apply to anthropic", "remove it", "providers")
		if pin.DataPolicy != DataPolicyDefault {
			t.refuse(n, "cannot be requested of anthropic", "remove it", "data_policy")
		}
	case RouteLiteLLM:
		if n.Get("gateway_model") == nil || n.Get("gateway_url") == nil || n.Get("gateway_url").Text == "" {
			t.fail(n, "needs the keys gateway_model and gateway_url on litellm", "add them")
		}
	}
}
