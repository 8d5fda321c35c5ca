package workflow

import (
	"encoding/json"
	"strings"
)

// Settings is all that decides what a flow run does. None of it may change on a resume.
type Settings struct {
	Flow  *Flow  `json:"flow"`
	Hooks []Hook `json:"hooks,omitempty"`
	Card  *Card  `json:"prices,omitempty"`

	Input        string   `json:"input"`
	Workspace    string   `json:"workspace"` // absolute, with no link in it
	Context      []string `json:"context,omitempty"`
	Instructions string   `json:"instructions,omitempty"`
	Harness      string   `json:"harness,omitempty"`
	Kind         string   `json:"kind,omitempty"`
	Model        string   `json:"model,omitempty"`
	AutoAccept   bool     `json:"yes,omitempty"`
	Sandbox      bool     `json:"sandbox,omitempty"`
	Scope        Scope    `json:"write_scope,omitempty"`
	SilentScope  bool     `json:"silent_scope,omitempty"`

	MaxTurns        int   `json:"max_turns,omitempty"` // of a step, like the next two
	MaxOutputTokens int64 `json:"max_output_tokens,omitempty"`
	StepTimeoutMS   int64 `json:"step_timeout_ms,omitempty"`
	MaxCostMicros   int64 `json:"max_cost_microunits,omitempty"` // of the flow, like the next
	MaxDurationMS   int64 `json:"max_duration_ms,omitempty"`
}

// Agent is what the daemon makes of the settings, which its config can change.
type Agent struct {
	Kind  string `json:"kind,omitempty"`
	Model string `json:"model,omitempty"`
}

func (a Agent) String() string { return strings.TrimSpace(a.Kind + " " + a.Model) }

func (s Settings) fields() (fields map[string]json.RawMessage, err error) {
	data, err := json.Marshal(s)
	if err == nil {
		err = json.Unmarshal(data, &fields)
	}
	return fields, err
}
