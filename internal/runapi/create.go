package runapi

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"harness/internal/api"
	"harness/internal/ondemand"
)

// createRequest has no field for a program, a directory or a permission.
type createRequest struct {
	Prompt         string  `json:"prompt"`
	Profile        string  `json:"profile"`
	Model          string  `json:"model"`
	SystemPrompt   string  `json:"system_prompt"`
	TaskContext    string  `json:"task_context"`
	ConversationID string  `json:"conversation_id"`
	TenantID       string  `json:"tenant_id"`
	AgentID        string  `json:"agent_id"`
	MaxSteps       int     `json:"max_steps"`
	MaxTurns       int     `json:"max_turns"`
	MaxCostUSD     float64 `json:"max_cost_usd"`
	Extensions     struct {
		Custom    string   `json:"custom"`
		Behaviors []string `json:"behaviors"`
		Talents   []string `json:"talents"`
	} `json:"prompt_extensions"`

	// Read only to be refused: a caller must not believe that they hold.
	AllowedTools  []string `json:"allowed_tools"`
	DeniedTools   []string `json:"denied_tools"`
	PlanMode      bool     `json:"plan_mode"`
	AgentIntent   string   `json:"agent_intent"`
	PromptProfile string   `json:"prompt_profile"`
}

const maxLabelBytes = 256

func (in createRequest) check(key Key) error {
	for _, field := range []struct {
		name string
		set  bool
	}{
		{"allowed_tools", len(in.AllowedTools) > 0}, {"denied_tools", len(in.DeniedTools) > 0}, {"plan_mode", in.PlanMode},
		{"agent_intent", in.AgentIntent != ""}, {"prompt_profile", in.PromptProfile != ""},
		{"prompt_extensions.behaviors", len(in.Extensions.Behaviors) > 0}, {"prompt_extensions.talents", len(in.Extensions.Talents) > 0},
	} {
		if field.set {
			return invalid(field.name + " is not supported: a profile decides an agent's tools and standing prompt; see GET /v1/profiles")
		}
	}
	if max(len(in.ConversationID), len(in.AgentID)) > maxLabelBytes {
		return invalid(fmt.Sprintf("conversation_id and agent_id are limited to %d bytes", maxLabelBytes))
	}
	return checkTenant(key, in.TenantID)
}

func checkTenant(key Key, named string) error {
	if named != "" && named != key.Tenant {
		return invalid("tenant_id is not the key's tenant; leave it out")
	}
	return nil
}

type acceptedReply struct {
	RunID          string `json:"run_id"`
	Status         string `json:"status"`
	ConversationID string `json:"conversation_id"`
	ReplayedFrom   string `json:"replayed_from,omitempty"`
}

type statusReply struct {
	Status string `json:"status"`
}

func (s *Server) create(c call) error {
	in, err := decode[createRequest](c)
	if err = cmp.Or(err, in.check(c.key)); err != nil {
		return err
	}
	request := api.RunRequest{Text: in.Prompt, Harness: in.Profile, Model: in.Model, MaxTurns: cmp.Or(in.MaxTurns, in.MaxSteps), MaxCostUSD: in.MaxCostUSD}
	request.SystemPrompt = strings.Join(slices.DeleteFunc([]string{in.SystemPrompt, in.TaskContext, in.Extensions.Custom}, func(part string) bool { return part == "" }), "\n\n")
	if in.ConversationID != "" {
		last, found, err := s.lastOf(c.key.Tenant, in.ConversationID)
		if err != nil {
			return err
		} else if found {
			request.Continue, request.Harness = &last.Run, cmp.Or(in.Profile, last.Run.Name)
		}
	}
	return s.submit(c, request, ondemand.Origin{Conversation: in.ConversationID, AgentID: in.AgentID}, "")
}

// lastOf is the newest run of a conversation, but for those that ended before they could join it.
func (s *Server) lastOf(tenant, conversation string) (_ ondemand.Ticket, found bool, err error) {
	tickets, err := s.runs.Tickets(tenant)
	for _, t := range tickets {
		if conversationID(t) != conversation {
			continue
		}
		if t.Queued() {
			return t, true, nil
		}
		if run, err := s.runs.Ledger.Get(t.Run.Name, t.Run.ID); err == nil && (run.Open() || run.Parent != "" || len(run.Sessions) > 0) {
			return t, true, nil
		}
	}
	return ondemand.Ticket{}, false, err
}

func (s *Server) continueRun(c call, from ondemand.Ticket) error {
	in, err := decode[struct {
		Prompt string `json:"prompt"`
	}](c)
	if err != nil {
		return err
	}
	request := api.RunRequest{Text: in.Prompt, Harness: from.Run.Name, Continue: &from.Run}
	return s.submit(c, request, ondemand.Origin{Conversation: conversationID(from), AgentID: from.AgentID}, "")
}

func (s *Server) rerun(c call, from ondemand.Ticket) error {
	run, err := s.describe(from, brief)
	if err != nil {
		return err
	}
	if !run.ended() {
		return refusal{http.StatusConflict, "run_not_terminal", "the run has not ended"}
	}
	origin := ondemand.Origin{AgentID: from.AgentID}
	if run.continues {
		origin.Conversation = run.ConversationID
	}
	return s.submit(c, api.RunRequest{Harness: from.Run.Name, Rerun: &from.Run}, origin, run.ID)
}

// submit is the one way in: whatever the route, the harness must be a profile now.
func (s *Server) submit(c call, request api.RunRequest, origin ondemand.Origin, replayedFrom string) error {
	profiles := s.runs.Config().Server.APIHarnesses
	if len(profiles) == 0 {
		return invalid("there is no profile to run; the operator lists them in [server] api_harnesses")
	}
	if request.Harness = cmp.Or(request.Harness, profiles[0]); !slices.Contains(profiles, request.Harness) {
		return invalid(fmt.Sprintf("%.80q is not a profile; use one of %s", request.Harness, strings.Join(profiles, ", ")))
	}
	if key := c.request.Header.Get("Idempotency-Key"); key != "" {
		request.Key = strings.Join([]string{"api", c.key.Tenant, c.request.URL.Path, key}, "\x00")
	}
	origin.Caller, origin.Tenant = c.key.Name, c.key.Tenant
	ticket, err := s.runs.Submit(c.request.Context(), request, origin)
	if err != nil {
		return err
	}
	accepted := acceptedReply{runID(ticket), statusQueued, conversationID(ticket), replayedFrom}
	if !ticket.Queued() {
		run, err := s.runs.Ledger.Get(ticket.Run.Name, ticket.Run.ID)
		if err != nil {
			return err
		}
		accepted.Status = statusOf(run)
	}
	return reply(c, http.StatusAccepted, accepted)
}

func (s *Server) cancel(c call, t ondemand.Ticket) error {
	if err := s.runs.Withdraw(c.request.Context(), t.ID); err != nil {
		return err
	}
	return reply(c, http.StatusOK, statusReply{"cancelling"})
}
