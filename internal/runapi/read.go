package runapi

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"strings"
	"time"

	"harness/internal/api"
	"harness/internal/ondemand"
	"harness/internal/problem"
	"harness/ledger"
)

const (
	idPrefix = "run_"

	statusQueued  = "queued"
	statusRunning = "running"

	// Clients cut a reply at 8 MiB, so a listing has short texts and ends before that.
	maxListed       = 1000
	maxListingBytes = 7 << 20
	maxListedText   = 2 << 10
)

type runObject struct {
	ID             string           `json:"id"`
	Prompt         string           `json:"prompt"`
	Model          string           `json:"model"`
	Status         string           `json:"status"`
	CreatedAt      time.Time        `json:"created_at"`
	UpdatedAt      time.Time        `json:"updated_at"`
	ConversationID string           `json:"conversation_id"`
	TenantID       string           `json:"tenant_id"`
	AgentID        string           `json:"agent_id,omitempty"`
	ProviderName   string           `json:"provider_name,omitempty"`
	Profile        string           `json:"profile"`
	Record         string           `json:"record,omitempty"`
	Output         string           `json:"output,omitempty"`
	Error          string           `json:"error,omitempty"`
	Denied         []string         `json:"denied,omitempty"`
	UsageTotals    *api.UsageTotals `json:"usage_totals,omitempty"`
	CostTotals     *api.CostTotals  `json:"cost_totals,omitempty"`

	continues bool
}

func (r runObject) ended() bool { return r.Status != statusQueued && r.Status != statusRunning }

func runID(t ondemand.Ticket) string { return idPrefix + t.ID }

func conversationID(t ondemand.Ticket) string { return cmp.Or(t.Conversation, runID(t)) }

func statusOf(run ledger.Run) string {
	switch run.Outcome {
	case ledger.Running:
		return statusRunning
	case ledger.Success:
		return "completed"
	case ledger.Cancelled:
		return "cancelled"
	}
	return "failed"
}

// find knows only the runs that were asked for over this API, by the key's tenant.
func (s *Server) find(key Key, id string) (ondemand.Ticket, error) {
	id, wellFormed := strings.CutPrefix(id, idPrefix)
	t, found, err := s.runs.Ticket(id)
	if err == nil && (!wellFormed || !found || t.Tenant != key.Tenant) {
		err = errNoRun
	}
	return t, err
}

func (s *Server) onRun(handle func(call, ondemand.Ticket) error) handler {
	return func(c call) error {
		t, err := s.find(c.key, c.request.PathValue("id"))
		if err != nil {
			return err
		}
		return handle(c, t)
	}
}

// detail says how much of a run to describe.
type detail bool

const (
	brief detail = false
	whole detail = true
)

func (s *Server) describe(t ondemand.Ticket, how detail) (runObject, error) {
	s.mu.Lock()
	o, known := s.listed[t.ID]
	s.mu.Unlock()
	if known && how == brief {
		return o, nil
	}
	o = runObject{
		ID: runID(t), Prompt: t.Prompt, Model: t.Model, Status: statusQueued, CreatedAt: t.At.UTC(), UpdatedAt: t.At.UTC(),
		ConversationID: conversationID(t), TenantID: t.Tenant, AgentID: t.AgentID, Profile: t.Run.Name,
	}
	if !t.Queued() {
		result, err := s.runs.Show(context.Background(), t.Run)
		if err != nil {
			return o, err
		}
		if o.fill(result); how == whole {
			return o, s.addTotals(&o, result.Run)
		}
	}
	if how == brief {
		o.Prompt, o.Output = shorten(o.Prompt), shorten(o.Output)
	}
	if o.ended() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if len(s.listed) >= 4*maxListed {
			clear(s.listed)
		}
		s.listed[t.ID] = o
	}
	return o, nil
}

func (o *runObject) fill(result api.RunResult) {
	run := result.Run
	o.Prompt, o.Model, o.Status, o.ProviderName = result.Prompt, run.MainModel(), statusOf(run), run.Agent
	o.CreatedAt, o.UpdatedAt = run.StartedAt.UTC(), cmp.Or(run.EndedAt, run.StartedAt).UTC()
	o.Record, o.Denied, o.continues = api.RefOf(run).String(), run.Denied, run.Parent != ""
	switch {
	case run.Outcome == ledger.Success:
		o.Output = cmp.Or(result.Answer, result.Output)
	case o.Status == "failed":
		o.Error = ondemand.Failure(run)
	}
}

// addTotals takes an ended run's from its terminal event, which also knows the last turn.
func (s *Server) addTotals(o *runObject, run ledger.Run) error {
	if run.Open() {
		o.UsageTotals, o.CostTotals = ondemand.Totals(run)
		return nil
	}
	return s.runs.Archive.Events(api.RefOf(run), func(event api.RunEvent) error {
		o.UsageTotals, o.CostTotals = event.Payload.UsageTotals, event.Payload.CostTotals
		return nil
	})
}

func shorten(text string) string {
	if len(text) <= maxListedText {
		return text
	}
	return strings.ToValidUTF8(text[:maxListedText], "") + "…"
}

func (s *Server) show(c call, t ondemand.Ticket) error {
	run, err := s.describe(t, whole)
	if err != nil {
		return err
	}
	return reply(c, http.StatusOK, run)
}

func (s *Server) list(c call) error {
	query := c.request.URL.Query()
	tickets, err := s.runs.Tickets(c.key.Tenant)
	if err = cmp.Or(checkTenant(c.key, query.Get("tenant_id")), err); err != nil {
		return err
	}
	runs, size := []json.RawMessage{}, 0
	status, conversation := query.Get("status"), query.Get("conversation_id")
	for _, t := range tickets {
		if conversation != "" && conversation != conversationID(t) {
			continue
		}
		run, err := s.describe(t, brief)
		if problem.Is(err, api.CodeUnknownRun) || err == nil && status != "" && status != run.Status {
			continue
		} else if err != nil {
			return err
		}
		encoded, err := json.Marshal(run)
		if err != nil {
			return err
		}
		if size += len(encoded); size > maxListingBytes || len(runs) == maxListed {
			break
		}
		runs = append(runs, encoded)
	}
	return reply(c, http.StatusOK, map[string][]json.RawMessage{"runs": runs})
}

type profile struct {
	Name             string   `json:"name"`
	Description      string   `json:"description"`
	Model            string   `json:"model"`
	AllowedToolCount int      `json:"allowed_tool_count"`
	AllowedTools     []string `json:"allowed_tools,omitempty"`
	SourceTier       string   `json:"source_tier"`
}

func (s *Server) profiles(c call) error {
	profiles := []profile{}
	for _, name := range s.runs.Config().Server.APIHarnesses {
		if def, err := s.runs.Fleet.Definition(name); err == nil { // else a reload is removing it
			profiles = append(profiles, profile{name, def.Description, def.Model, len(def.AllowedTools), def.AllowedTools, "user"})
		}
	}
	return reply(c, http.StatusOK, struct {
		Profiles []profile `json:"profiles"`
		Count    int       `json:"count"`
	}{profiles, len(profiles)})
}
