package config

// ModelPin requires one model on one route.
type ModelPin struct {
	Route          Route      `json:"route" is:"required" enum:"openrouter anthropic litellm" doc:"Who serves the model."`
	Model          string     `json:"model" is:"required,filled,word" doc:"The exact model id."`
	Providers      []string   `json:"providers,omitempty" is:"filled" doc:"The upstream providers allowed. Required on openrouter."`
	AllowFallbacks bool       `json:"allow_fallbacks,omitempty" doc:"Must be false."`
	DataPolicy     string     `json:"data_policy" default:"provider-default" enum:"provider-default zdr deny-collection" doc:"What providers may do with the data."`
	Attest         Attest     `json:"attest" default:"full" enum:"full model" doc:"Check model and provider, or only the model."`
	OnMismatch     OnMismatch `json:"on_mismatch" default:"hold" enum:"hold fail-run" doc:"What to do when another model answers."`
	AcceptServed   []string   `json:"accept_served,omitempty" is:"entries,word" doc:"Other exact model ids that count as a match."`
	GatewayModel   string     `json:"gateway_model,omitempty" is:"filled,word" doc:"For litellm: the gateway's name for the model."`
	GatewayURL     string     `json:"gateway_url,omitempty" is:"url,secure" doc:"For litellm: the gateway, on https unless it is on loopback."`
}

// Route is who serves a pinned model.
type Route string

// Attest is how much of a pin is checked.
type Attest string

// OnMismatch is what a broken pin does.
type OnMismatch string

// The values of a pin's keys.
const (
	RouteOpenRouter Route = "openrouter"
	RouteAnthropic  Route = "anthropic"
	RouteLiteLLM    Route = "litellm"

	AttestFull  Attest = "full"
	AttestModel Attest = "model"

	MismatchHold    OnMismatch = "hold"
	MismatchFailRun OnMismatch = "fail-run"

	DataPolicyDefault = "provider-default"
)
