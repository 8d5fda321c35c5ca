package doctor

import (
	"bytes"
	"encoding/json"
	"slices"

	"harness/internal/api"
)

// Report is the outcome of every check that applied.
type Report struct {
	Checks    []api.Check
	Settings  map[string]api.Setting
	Telemetry map[string]api.Setting
}

// Summary counts the checks by verdict.
type Summary struct {
	Passed int `json:"passed"`
	Warned int `json:"warned"`
	Failed int `json:"failed"`
}

// Summary counts the checks by verdict.
func (r Report) Summary() (s Summary) {
	for _, check := range r.Checks {
		switch check.Status {
		case api.CheckOK:
			s.Passed++
		case api.CheckWarn:
			s.Warned++
		default:
			s.Failed++
		}
	}
	return s
}

// agentEnv is the one check that has a row for each harness.
const agentEnv = "agent_env"

// MarshalJSON keys each check by its name, in order.
func (r Report) MarshalJSON() ([]byte, error) {
	var o object
	var perHarness []api.Check
	for _, check := range r.Checks {
		switch check.Name {
		case agentEnv:
			perHarness = append(perHarness, check)
		case "harnesses":
			put(&o, "harness", check)
		case "telemetry":
			put(&o, "telemetry_check", check)
		default:
			put(&o, check.Name, check)
		}
	}
	if len(perHarness) > 0 {
		put(&o, agentEnv, perHarness)
	}
	if len(r.Settings) > 0 {
		put(&o, "settings", r.Settings)
	}
	if len(r.Telemetry) > 0 {
		put(&o, "telemetry", r.Telemetry)
	}
	put(&o, "summary", r.Summary())
	return slices.Concat([]byte("{"), bytes.Join(o.members, []byte(",")), []byte("}")), o.err
}

type object struct {
	members [][]byte
	err     error
}

func put[T any](o *object, key string, value T) {
	member, err := json.Marshal(map[string]T{key: value})
	if err != nil {
		o.err = err
		return
	}
	o.members = append(o.members, member[1:len(member)-1])
}
