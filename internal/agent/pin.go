package agent

import (
	"cmp"
	"encoding/json"
	"fmt"

	"harness/internal/config"
)

// unpinnable says why a harness cannot be held to its pin, and what to do. Both are empty if it can.
func unpinnable(h *config.Harness) (why, fix string) {
	pin, kind := h.ModelPin, h.Agent()
	routed := len(pin.Providers) > 0 || cmp.Or(pin.DataPolicy, config.DataPolicyDefault) != config.DataPolicyDefault
	switch {
	case kind != config.KindClaudeCode && kind != config.KindPi:
		return fmt.Sprintf("%s records the model that it asked for, not the one that answered", cmp.Or(kind, h.Kind)),
			"use model instead of model_pin, and restrict the models in your provider's account"
	case kind == config.KindPi && pin.Attest == config.AttestFull:
		return "pi does not record which provider served a call", `set attest = "model"`
	case h.Kind == config.KindPi && pin.Route == config.RouteOpenRouter:
	case routed || pin.Route == config.RouteOpenRouter:
		return "providers and data_policy can be sent only by harness = \"pi\" on openrouter",
			"set them in the gateway, and pin only the model on route anthropic or litellm"
	}
	return "", ""
}

func claudePin(c *command, pin *config.ModelPin) {
	c.Env = append(c.Env, "ANTHROPIC_MODEL="+c.model(), "CLAUDE_CODE_SUBAGENT_MODEL="+c.model())
	if pin.GatewayURL != "" {
		c.Env = append(c.Env, "ANTHROPIC_BASE_URL="+pin.GatewayURL)
	}
}

// routing is OpenRouter's provider preferences.
type routing struct {
	Only           []string `json:"only"`
	AllowFallbacks bool     `json:"allow_fallbacks"`
	ZDR            bool     `json:"zdr,omitempty"`
	DataCollection string   `json:"data_collection,omitempty"`
}

// piPin sets the route through an extension of the run's own, so that pi's settings stay as they are.
func piPin(c *command, pin *config.ModelPin) error {
	var statement string
	provider := string(pin.Route)
	if pin.Route == config.RouteOpenRouter {
		wanted := routing{Only: pin.Providers, ZDR: pin.DataPolicy == "zdr"}
		if pin.DataPolicy == "deny-collection" {
			wanted.DataCollection = "deny"
		}
		statement = fmt.Sprintf(`pi.on("before_provider_request", (event) => ({ ...event.payload, provider: %s }))`, literal(wanted))
	} else {
		provider = "harness-" + provider
		statement = fmt.Sprintf(`pi.registerProvider(%s, { baseUrl: %s, apiKey: "$LITELLM_API_KEY", api: "anthropic-messages", models: [{
  id: %s, name: %s, reasoning: false, input: ["text", "image"], contextWindow: 128000, maxTokens: 16384,
  cost: { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 } }] })`, literal(provider), literal(pin.GatewayURL), literal(c.model()), literal(pin.Model))
	}
	c.add("--provider", provider, "--model", c.model())
	return c.fileOption("--extension", "pin.js", "export default (pi) => { "+statement+" };\n")
}

// literal is a value as JavaScript.
func literal[T string | routing](value T) []byte {
	data, _ := json.Marshal(value) // neither type can fail
	return data
}
