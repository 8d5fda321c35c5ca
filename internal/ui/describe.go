package ui

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"harness/internal/api"
	"harness/internal/config"
)

// description gathers the rows of describe.
type description struct {
	Fields
	h   *api.Harness
	now time.Time
}

// Describe is all that is known of a harness, as labelled values.
func Describe(h *api.Harness, now time.Time) *Fields {
	d := &description{h: h, now: now}
	d.state()
	d.progress()
	d.firing()
	d.holds()
	d.definition()
	d.viewers()
	return &d.Fields
}

func (d *description) state() {
	h := d.h
	d.AddSpan("name", Strong.Of(h.Name))
	d.Add("description", h.Description)
	d.AddSpan("state", State(h))
	if h.IsJob() {
		d.Add("armed", YesNo(!h.ScheduleSuppressed))
	} else {
		d.Add("enabled", YesNo(h.Enabled))
	}
	if h.ConfigChanged {
		d.AddSpan("config", Warn.Of("changed — restart to apply"))
	}
	d.AddSpan("last failure", Bad.Of(h.LastFailure))
	d.Add("unit", h.Unit)
	d.Add("pid", Positive(h.PID))
	d.Add("run", Positive(h.RunID))
	d.Add("started", Moment(h.LastStarted, d.now))
	if !h.LastExitAt.IsZero() {
		code := "code " + strconv.Itoa(h.LastExitCode)
		if h.LastExitCode < 0 {
			code = "killed by a signal"
		}
		d.Add("last exit", Join(code, Moment(h.LastExitAt, d.now)))
	}
	d.Add("restarts", strconv.Itoa(h.RestartCount))
	d.Add("flapping", YesNo(h.Flapping))
	if h.Failures > 0 {
		d.Add("failures", strconv.Itoa(h.Failures)+" in a row")
	}
	if h.NextRetryInMS > 0 {
		d.Add("next retry", "in "+Millis(h.NextRetryInMS))
	}
	if !h.LastIntentAt.IsZero() {
		d.Add("last intent", Join(h.LastIntentSource, h.LastIntentPeer, Moment(h.LastIntentAt, d.now)))
	}
}

func (d *description) progress() {
	h := d.h
	d.Add("activity", Join(h.Activity, h.Action))
	d.AddSpan("waiting", Warn.Of(Waiting(h)))
	d.Add("question", h.Question)
	if h.Agent != "" || !h.LastSuccessfulCallAt.IsZero() {
		d.Add("last call", cmp.Or(Moment(h.LastSuccessfulCallAt, d.now), "none since the daemon started"))
	}
	if h.SessionStalled {
		d.AddSpan("session", Warn.Of("stalled: every recent turn failed on context size"))
	}
	d.Add("rotations", Positive(h.SessionRotations))
	if h.Usage != nil {
		d.Add("cpu", Millis(h.Usage.CPUMS))
		d.Add("memory", Bytes(h.Usage.MemoryBytes))
		d.Add("tasks", Positive(h.Usage.Tasks))
	}
	for _, child := range h.Children {
		up := ""
		if !child.StartedAt.IsZero() {
			up = "up " + Since(child.StartedAt, d.now)
		}
		d.Add("child", Join("pid "+strconv.Itoa(child.PID), child.Command, up, "cpu "+Millis(child.CPUMS)))
	}
	d.Add("health", h.Health)
	for _, probe := range h.HealthProbes {
		verdict := Plain.Of("ok")
		if !probe.OK {
			verdict = Warn.Of("failed with code " + strconv.Itoa(probe.ExitCode))
		}
		d.AddSpan("probe", verdict.Tone.Of(Join(verdict.Text, Relative(probe.At, d.now), strings.TrimSpace(probe.Output))))
	}
}

func (d *description) firing() {
	h := d.h
	if h.Cadence != "" && h.Cadence != h.Schedule {
		d.Add("schedule", h.Schedule+" ("+h.Cadence+")")
	} else {
		d.Add("schedule", h.Schedule)
	}
	if h.ScheduleSuppressed {
		d.AddSpan("next run", Warn.Of("suppressed by harness stop (harness start re-arms it)"))
	} else {
		d.Add("next run", Moment(h.NextRun, d.now))
	}
	d.Add("triggers", TriggerStates(h.Triggers))
	d.Add("queued", Positive(h.Queued))
}

func (d *description) holds() {
	h := d.h
	d.Add("hours", h.OperatingHours)
	if h.InHours {
		d.Add("closes", Moment(h.HoursNext, d.now))
	} else {
		d.Add("opens", Moment(h.HoursNext, d.now))
	}
	d.Add("hours shutdown", h.HoursShutdown)
	d.Add("lease ends", Moment(h.LeaseUntil, d.now))
	d.Add("stops by", Moment(h.ClosingUntil, d.now))
	reasons := make([]string, len(h.HoldReasons))
	for i, reason := range h.HoldReasons {
		reasons[i] = string(reason)
	}
	d.AddSpan("held by", Warn.Of(strings.Join(reasons, ", ")))
	d.Add("park ends", Join(Moment(h.ParkedUntil, d.now), h.ParkRule, h.ParkGroup))
	if h.Budget == nil {
		return
	}
	runs, cost := strconv.Itoa(h.Budget.RunsToday), "unknown"
	if h.Budget.MaxRunsPerDay > 0 {
		runs += " of " + strconv.Itoa(h.Budget.MaxRunsPerDay)
	}
	d.Add("runs today", runs)
	if h.Budget.CostTodayUSD != nil {
		cost = Dollars(*h.Budget.CostTodayUSD)
	}
	if h.Budget.DailyCostUSD > 0 {
		cost += " of " + Dollars(h.Budget.DailyCostUSD)
	}
	d.Add("cost today", Join(cost, h.Budget.CostSource))
}

// key adds the value of a config key, and marks one that a package supplied.
func (d *description) key(key, value string) {
	if value != "" && slices.Contains(d.h.PackageKeys, key) {
		value += " (package)"
	}
	d.Add(key, value)
}

func (d *description) definition() {
	const longestPrompt = 400
	h := d.h
	d.key("harness", h.Adapter)
	d.Add("project", h.Project)
	if h.Scratch {
		d.Add("scratchpad", "yes; harness rm removes it")
	}
	d.key("backend", h.Backend)
	d.key("args", quoteWords(h.Args))
	d.key("argv", quoteWords(h.Argv))
	d.key("workdir", h.Workdir)
	d.key("restart", h.Restart)
	d.key("transcripts", h.Transcripts)
	d.key("prompt", Truncate(Clean(h.Prompt), longestPrompt))
	d.key("prompt_file", h.PromptFile)
	d.key("prompt_template", Truncate(Clean(h.PromptTemplate), longestPrompt))
	d.key("prompt_template_file", h.PromptTemplateFile)
	d.key("model", h.Model)
	d.key("model_pin", pinSummary(h.ModelPin))
	if h.AutoAccept {
		d.key("auto_accept", "yes")
	}
	d.key("max_turns", Positive(h.MaxTurns))
	d.key("system_prompt_file", h.SystemPromptFile)
	d.key("mcp_config", h.MCPConfig)
	d.key("allowed_tools", strings.Join(h.AllowedTools, ", "))
	d.key("limits", limitsSummary(h.Limits))
	if h.Sandboxed {
		d.key("sandbox", "yes")
	}
	d.Add("source", h.Source)
	for _, variable := range h.PackageEnv {
		switch {
		case variable.Set:
			d.Add("env", variable.Name+" set ("+variable.From+")")
		case variable.Required:
			d.AddSpan("env", Bad.Of(variable.Name+" unset, and required"))
		default:
			d.Add("env", variable.Name+" unset")
		}
	}
}

func (d *description) viewers() {
	d.Add("viewport", d.h.AttachViewport)
	for _, session := range d.h.AttachSessions {
		facts := []string{"#" + strconv.Itoa(session.ID), "read-write"}
		if session.Mode == "ro" {
			facts[1] = "read-only"
		}
		if session.Cols > 0 {
			facts = append(facts, fmt.Sprintf("%dx%d", session.Cols, session.Rows))
		}
		facts = append(facts, "for "+Since(session.CreatedAt, d.now))
		if session.SetsMinimum {
			facts = append(facts, "sets the size")
		}
		d.Add("attached", Join(facts...))
	}
}

// quoteWords shows where each word ends.
func quoteWords(words []string) string {
	quoted := slices.Clone(words)
	for i, word := range words {
		if word == "" || strings.ContainsAny(word, " \t\n\"'") {
			quoted[i] = strconv.Quote(word)
		}
	}
	return strings.Join(quoted, " ")
}

func pinSummary(encoded json.RawMessage) string {
	var pin config.ModelPin
	if json.Unmarshal(encoded, &pin) != nil || pin.Model == "" {
		return ""
	}
	return Join(pin.Model+" on "+string(pin.Route), strings.Join(pin.Providers, ", "), "on mismatch "+string(pin.OnMismatch))
}

func limitsSummary(encoded json.RawMessage) string {
	var limits config.Limits
	if json.Unmarshal(encoded, &limits) != nil {
		return ""
	}
	var parts []string
	add := func(key string, set bool, value string) {
		if set {
			parts = append(parts, key+" "+value)
		}
	}
	add("memory_max", limits.MemoryMax > 0, Bytes(limits.MemoryMax))
	add("memory_high", limits.MemoryHigh > 0, Bytes(limits.MemoryHigh))
	add("cpu_quota", limits.CPUQuota > 0, strconv.Itoa(limits.CPUQuota)+"%")
	add("tasks_max", limits.TasksMax > 0, strconv.Itoa(limits.TasksMax))
	add("nice", limits.Nice != 0, strconv.Itoa(limits.Nice))
	return Join(parts...)
}

// TriggerStates lists sources, each with its state.
func TriggerStates(triggers []api.TriggerSource) string {
	parts := make([]string, len(triggers))
	for i, trigger := range triggers {
		parts[i] = strings.TrimSpace(trigger.Source + " " + trigger.State)
	}
	return strings.Join(parts, ", ")
}
