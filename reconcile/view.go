package reconcile

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"harness/internal/agent"
	"harness/internal/api"
	"harness/internal/config"
	"harness/internal/cores"
)

// List describes the fleet from memory. Only what the request opts into reads /proc or a cgroup.
func (f *Fleet) List(_ context.Context, in api.ListRequest) ([]api.Harness, error) {
	f.mu.Lock()
	members := slices.DeleteFunc(f.listed(), func(m *member) bool {
		return in.Project != "" && m.def.Project != in.Project || len(in.Names) > 0 && !slices.Contains(in.Names, m.name)
	})
	list := f.views(members, in.Brief)
	if in.Spend {
		f.addSpend(members, list)
	}
	cgroups := make([]string, len(members))
	for i, m := range members {
		if proc := m.program(); proc != nil {
			cgroups[i] = proc.Cgroup
		}
	}
	f.mu.Unlock()
	if in.Children || in.Usage {
		cores.Each(len(list), func(i int) {
			if in.Children && list[i].PID != 0 {
				list[i].Children = childrenOf(list[i].PID)
			}
			if in.Usage {
				list[i].Usage = usageOf(list[i].PID, cgroups[i])
			}
		})
	}
	return list, nil
}

// Rows is a brief List, for a table.
func (f *Fleet) Rows(_ context.Context, in api.RowsRequest) ([]api.Row, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	now, rows := f.Clock.Now(), make([]api.Row, 0, len(f.order))
	var h api.Harness
	for _, m := range f.listed() {
		if in.Project == "" || m.def.Project == in.Project {
			h = f.view(m, now, true)
			rows = append(rows, api.RowOf(&h))
		}
	}
	return rows, nil
}

// Describe says all that is known of one harness.
func (f *Fleet) Describe(ctx context.Context, in api.NameRequest) (api.Harness, error) {
	list, _ := f.List(ctx, api.ListRequest{Names: []string{in.Name}, Children: true, Usage: true})
	f.mu.Lock()
	m, err := f.find(in.Name)
	if err != nil || len(list) == 0 {
		f.mu.Unlock()
		return api.Harness{}, err
	}
	h, def, info := list[0], m.def, m.session.Info()
	h.HealthProbes, h.AttachSessions = slices.Clone(m.health.probes), info.Viewers
	f.mu.Unlock()
	if info.Cols > 0 && (h.PID != 0 || len(info.Viewers) > 0) {
		h.AttachViewport = fmt.Sprintf("%dx%d", info.Cols, info.Rows)
	}
	h.PackageEnv = f.packageEnv(def)
	return h, nil
}

func (f *Fleet) views(members []*member, brief bool) []api.Harness {
	now, list := f.Clock.Now(), make([]api.Harness, len(members))
	for i, m := range members {
		list[i] = f.view(m, now, brief)
	}
	return list
}

func (f *Fleet) view(m *member, now time.Time, brief bool) api.Harness {
	def := m.def
	h := api.Harness{
		Name: m.name, State: m.state(), Enabled: m.saved.Enabled, RestartCount: m.Restarts, LastExitCode: m.LastExitCode,
		Flapping: m.Crashes.flapping(), Failures: m.Crashes.Streak, Paused: m.Paused, Drain: m.drain(),
		LastStarted: m.LastStarted, LastExitAt: m.LastExitAt, LastFailure: m.LastFailure, LastSuccessfulCallAt: m.LastCall,
		Adapter: def.Adapter.Name, Agent: string(def.Agent()), Description: def.Description, Project: def.Project, Scratch: m.Scope == scopeScratch,
		InProfile: m.inProfile, Health: m.health.status(), SessionStalled: m.sessionStalled(), SessionRotations: m.Rotations,
		Budget: f.budgetOf(m, now), LastIntentSource: m.saved.IntentSource,
	}
	if m.Next != nil && m.Next.NotBefore.After(now) {
		h.NextRetryInMS = m.Next.NotBefore.Sub(now).Milliseconds()
	}
	if r := m.Run; r != nil {
		h.RunID = r.Record.ID
		if r.Stop.graceful() {
			h.ClosingUntil = r.Stop.Deadline
		}
	}
	if proc := m.program(); proc != nil && m.Run.granted {
		r := m.Run
		h.PID = proc.PID
		h.ConfigChanged = def != r.Def && def.NeedsRestart(r.Def) || !brief && stampOf(def.EnvFiles) != r.EnvStamp
		m.viewActivity(&h)
	}
	f.viewFiring(m, &h)
	f.viewHolds(m, &h, now)
	if !brief {
		h.Definition = m.definition()
	}
	return h
}

// activity is what a running agent is doing.
type activity struct{ kind, action, waitingFor, question string }

// viewActivity prefers the agent's own word. A question on a quiet screen is the last resort.
func (m *member) viewActivity(h *api.Harness) {
	info := m.session.Info()
	doing := cmp.Or(m.seen.Activity, agent.Unknown)
	switch {
	case doing == agent.Waiting:
		h.WaitingFor, h.Question = cmp.Or(info.WaitingFor, "permission request"), cmp.Or(m.seen.Question, info.Question)
	case info.Waiting && doing != agent.Idle:
		doing, h.WaitingFor, h.Question = agent.Waiting, info.WaitingFor, info.Question
	case doing == agent.Working:
		h.Action = m.seen.Action
	}
	if h.Waiting = doing == agent.Waiting; doing != agent.Unknown || m.def.Agent() != "" {
		h.Activity = string(doing)
	}
	h.IdleMS = info.Idle.Milliseconds()
}

func (f *Fleet) viewFiring(m *member, h *api.Harness) {
	if cron := m.def.Schedule; cron != nil {
		h.Schedule, h.Cadence, h.ScheduleSuppressed = cron.String(), cron.Describe(), m.saved.Disarmed
		if !m.saved.Disarmed {
			h.NextRun = m.nextRun
		}
	}
	for _, source := range m.def.Triggers {
		h.Triggers = append(h.Triggers, api.TriggerSource{Source: source, State: f.Outside.SourceState(source)})
	}
	if h.Queued = len(m.queue); m.def.IsJob() {
		h.Failures = f.Ledger.Summary(m.name).ConsecutiveFailures
	}
}

func (f *Fleet) viewHolds(m *member, h *api.Harness, now time.Time) {
	if hours := m.def.Hours; hours != nil {
		h.OperatingHours, h.InHours, h.HoursNext = hours.String(), hours.Contains(now), hours.NextChange(now)
		if !m.def.IsJob() {
			h.HoursShutdown = string(m.def.HoursShutdown)
		}
		if now.Before(m.saved.LeaseUntil) {
			h.LeaseUntil = m.saved.LeaseUntil
		}
	}
	for _, held := range m.holds {
		if held.Reason != api.HoldDrain && !m.saved.Enabled && !m.def.IsJob() {
			continue // nothing holds back what is not wanted
		}
		h.HoldReasons = append(h.HoldReasons, held.Reason)
		if h.HeldBy == "" || !h.HeldUntil.IsZero() && (held.Until.IsZero() || held.Until.After(h.HeldUntil)) {
			h.HeldBy, h.HeldUntil = held.Reason, held.Until
		}
	}
	if p, release := f.parkOf(m, now); !release.IsZero() {
		h.ParkedUntil, h.ParkRule, h.ParkGroup = p.Until, p.Rule, m.def.QuotaGroup
	}
}

func (m *member) definition() api.Definition {
	def := m.def
	d := api.Definition{
		Unit: m.Main.unit, LastIntentAt: m.saved.IntentAt, LastIntentPeer: m.saved.IntentPeer,
		Backend: def.Backend, Workdir: def.Workdir, Args: def.Args, Argv: def.Argv, Restart: string(def.Restart),
		Transcripts: string(def.Transcripts), Prompt: def.Prompt, PromptFile: def.PromptFile,
		PromptTemplate: def.PromptTemplate, PromptTemplateFile: def.PromptTemplateFile,
		Model: def.Model, AutoAccept: def.AutoAccept, MaxTurns: def.MaxTurns, Quiet: def.Quiet && def.HasPrompt(),
		SystemPromptFile: def.SystemPromptFile, MCPConfig: def.MCPConfig, AllowedTools: def.AllowedTools,
		Sandboxed: def.Sandbox != nil, Source: def.Source, PackageKeys: def.PackageKeys,
	}
	// Plain structs always marshal.
	if def.ModelPin != nil {
		d.ModelPin, _ = json.Marshal(def.ModelPin)
	}
	if def.Limits != (config.Limits{}) {
		d.Limits, _ = json.Marshal(def.Limits)
	}
	return d
}
