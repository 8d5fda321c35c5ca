package config

import (
	"fmt"
	"slices"
	"strings"

	"harness/internal/config/keys"
	"harness/internal/config/manifest"
	"harness/internal/problem"
	"harness/internal/schedule"
)

// Groups of harness keys that rules name together.
var (
	promptKeys = manifest.PromptKeys
	jobKeys    = []string{"timeout", "on_overlap", "queue_size", "keep_runs"}
	hoursKeys  = []string{"hours_shutdown", "hours_shutdown_timeout"}
	claudeKeys = []string{"system_prompt_file", "mcp_config", "allowed_tools"}
	budgetKeys = []string{"max_runs_per_day", "max_tokens", "max_cost_usd", "daily_cost_usd", "quota_group", "quota_backoff", "quota_backoff_max"}
)

const addPrompt = "add prompt, prompt_file, prompt_template or prompt_template_file; or remove the key"

// These go by the keys that are present, so that one bad value does not set off other rules.
func (t harnessTable) isJob() bool     { return t.has("schedule", "triggers") }
func (t harnessTable) hasPrompt() bool { return t.has(promptKeys...) }
func (t harnessTable) isOneShot() bool { return t.isJob() || t.hasPrompt() }

// refuseIf fails those of the named keys that are set, when broken is true.
func (t harnessTable) refuseIf(broken bool, message, hint string, names ...string) {
	if broken {
		t.refuse(t.node, message, hint, names...)
	}
}

// check applies the rules between a harness's keys.
func (t harnessTable) check() {
	t.checkFileKind()
	t.checkProgram()
	t.checkPrompt()
	t.checkJob()
	t.checkWatchdogs()
	t.checkBudget()
	t.checkLimits(t.node.Get("limits"), t.h.Limits)
	t.checkModelPin()
	t.checkTemplates()
	t.warnIdleKeys()
}

func (t harnessTable) checkFileKind() {
	const move = "move the harness to the global harness.toml"
	if t.doc.kind == globalFile {
		return
	}
	message := "is not allowed in " + t.doc.kind.String()
	t.refuse(t.node, message, move, budgetKeys...)
	if t.doc.kind == dropInFile {
		return
	}
	t.refuse(t.node, message, move, "schedule", "triggers", "enqueue", "catch_up", "operating_hours", "mcp_allow", "untrusted_inline")
	t.refuse(t.node, message, move, slices.Concat(jobKeys, hoursKeys)...)
	t.refuseIf(t.h.ExportTelemetry != nil && *t.h.ExportTelemetry, "can only be false in a project file", move, "export_telemetry")
	if floor := t.config.Daemon.Limits.Nice; t.h.Limits.Nice < floor {
		t.refuse(t.node.Get("limits"), fmt.Sprintf("cannot be below %d in a project file", floor), move, "nice")
	}
}

func (t harnessTable) checkProgram() {
	h := t.h
	if h.Kind == "" {
		return
	}
	if h.Kind != KindCommand {
		t.refuse(t.node, `works only with harness = "command"`, "use args to pass arguments to "+h.Adapter.Name, "argv")
		t.refuse(t.node, `works only with harness = "command"`, "remove it", "transcripts", "prompt_delivery")
		t.refuseIf(t.hasPrompt() && len(h.Args) > 0, "cannot be combined with a prompt", "remove one; an [adapter] table can add arguments to every run", "args")
		return
	}
	t.refuseIf(len(h.Args) > 0, `does not work with harness = "command"`, "put the program and its arguments in argv", "args")
	t.refuse(t.node, "is an agent's option", "put the program's own flag in argv", "auto_accept", "max_turns", "quiet")
	switch {
	case !t.has("argv", "enqueue"):
		t.fail(t.node, "needs the key argv", `write argv = ["program", "argument"]`)
	case len(h.Argv) == 0:
	case strings.TrimSpace(h.Argv[0]) == "":
		t.refuse(t.node, "starts with a blank program", "name the program first", "argv")
	case strings.Contains(h.Argv[0], "{{"):
		t.refuse(t.node, "has a placeholder in the program's name", "name a fixed program, and pass the rest as arguments", "argv")
	}
}

func (t harnessTable) checkPrompt() {
	h := t.h
	set := slices.DeleteFunc(slices.Clone(promptKeys), func(key string) bool { return !t.has(key) })
	if len(set) > 1 {
		t.refuse(t.node, "cannot be combined with "+set[0], "keep one prompt", set[1:]...)
	}
	t.refuseIf(h.Kind == KindGeneric, "generic runs sh, which takes no prompt", `name an agent, or use harness = "command" with prompt_delivery`, set...)
	t.refuseIf(h.Kind != KindClaudeCode && h.Kind != "", "works only with claude-code", "remove it", claudeKeys...)
	if len(set) == 0 {
		const inArgs = "for a resident, put the agent's own flag in args; for a one-shot, add a prompt"
		t.refuseIf(h.Model != "" && h.Kind != KindCommand, "needs a prompt", inArgs, "model")
		t.refuseIf(h.AutoAccept, "needs a prompt", inArgs, "auto_accept")
		t.refuseIf(h.MaxTurns > 0, "needs a prompt", addPrompt, "max_turns")
		t.refuse(t.node, "needs a prompt", inArgs, claudeKeys...)
		t.refuse(t.node, "needs a prompt", addPrompt, "quiet", "prompt_delivery", "max_tokens", "max_cost_usd")
		t.refuseIf(h.FailOnDenied, "needs a prompt", addPrompt, "fail_on_denied")
	}
	t.refuseIf(slices.ContainsFunc(h.AllowedTools, func(tool string) bool { return strings.HasPrefix(tool, "-") }),
		"has an entry that starts with a dash", "list only tool names", "allowed_tools")
	t.readFile("prompt_file", h.PromptFile)
	t.readFile("system_prompt_file", h.SystemPromptFile)
	t.readFile("mcp_config", h.MCPConfig)
}

// readFile checks that a file the harness names has something in it.
func (t harnessTable) readFile(key, path string) string {
	if path == "" {
		return ""
	}
	text, err := readPrompt(path)
	if err != nil {
		t.failOutside(t.node.Get(key), err.Error(), problem.From(err).Hint)
	}
	return text
}

func (t harnessTable) checkJob() {
	h := t.h
	hours, triggers := t.has("operating_hours"), t.has("triggers")
	if t.project != nil {
		return
	}
	for _, n := range items(t.node, "triggers") {
		t.resolve(n, "webhook", "channel", "queue")
	}
	if n := t.node.Get("enqueue"); n != nil {
		t.refuseIf(!t.has("schedule"), "needs schedule", "add the schedule on which to publish", "enqueue")
		t.refuseIf(triggers, "cannot be combined with enqueue, whose table runs nothing", "move it to a harness of its own", "triggers")
		t.resolve(n, "queue")
	}
	if t.isJob() {
		t.refuseIf(!t.hasPrompt() && h.Kind != KindCommand && h.Kind != "" && !t.has("enqueue"),
			"needs something that ends", `add a prompt, or use harness = "command" with argv`, "schedule", "triggers")
		t.refuseIf(h.Enabled, "cannot be true on a job", "remove it: a job is armed as soon as it loads", "enabled")
		t.refuseIf(h.Restart == RestartAlways || h.Restart == RestartUnlessStopped,
			fmt.Sprintf("cannot be %q on a job", h.Restart), "remove it: the next firing is the retry", "restart")
	} else {
		t.refuse(t.node, "works only on a job", "add schedule or triggers, or remove the key", jobKeys...)
	}
	channel := slices.ContainsFunc(h.Triggers, func(source string) bool { return strings.HasPrefix(source, "channel.") })
	t.refuseIf(!t.has("schedule") && !channel && (!triggers || !hours),
		"has nothing to catch up on", "it needs schedule, a channel trigger, or triggers with operating_hours", "catch_up")
	t.refuseIf(t.has("schedule"), "cannot be combined with schedule", `put the hours in the cron expression, as in "0 9-17 * * Mon-Fri"`, "operating_hours")
	t.refuseIf(!hours, "needs operating_hours", "add them, or remove the key", hoursKeys...)
	t.refuseIf(triggers, "cannot be combined with triggers", "remove it: closing hours let a live run finish", hoursKeys...)
}

func (t harnessTable) checkWatchdogs() {
	t.refuseIf(t.isJob(), "does not work on a job", "use timeout", "stall_timeout")
	t.refuseIf(t.h.StallTimeout == 0, "needs a stall_timeout above 0", "add one, or remove the key", "stall_action")
	t.refuseIf(!t.has("health_cmd"), "needs health_cmd", "add one, or remove the key", "health_interval", "health_failures", "health_action")
}

func (t harnessTable) checkBudget() {
	h := t.h
	t.refuseIf(!isGroupName(h.QuotaGroup), "is not a group name", groupNameHint, "quota_group")
	if h.QuotaBackoff > h.QuotaBackoffMax {
		key := "quota_backoff"
		if !t.has(key) {
			key = "quota_backoff_max"
		}
		t.refuse(t.node, fmt.Sprintf("quota_backoff (%s) is longer than quota_backoff_max (%s)",
			schedule.FormatDuration(h.QuotaBackoff), schedule.FormatDuration(h.QuotaBackoffMax)), "change one of them", key)
	}
}

const groupNameHint = "use up to 64 of a-z, 0-9, dot, _ and -"

func isGroupName(name string) bool {
	const allowed = keys.Lower + keys.Digits + "._-"
	return len(name) <= 64 && keys.Fits(name, allowed, allowed)
}

// warnIdleKeys names the keys that load and do nothing.
func (t harnessTable) warnIdleKeys() {
	h := t.h
	warnIf := func(idle bool, why, key string) {
		if n := t.node.Get(key); idle && n != nil {
			t.warn(n, "has no effect: "+why, "remove it")
		}
	}
	warnIf(len(h.SkillPaths) > 0, "agents find their own skills", "skill_paths")
	warnIf(h.HarvestTrajectory, "harness does not collect trajectories", "harvest_trajectory")
	warnIf(h.Backend == "tmux", "every harness gets a native terminal", "backend")
	warnIf(h.OnOverlap != OverlapQueue, `on_overlap is not "queue"`, "queue_size")
	warnIf(h.Resume && (t.isOneShot() || !h.Kind.IsAgent()), "only a resident agent has a conversation to return to", "resume")
	for _, key := range append([]string{"argv"}, promptKeys...) {
		warnIf(h.Enqueue != "", "a table with enqueue runs nothing", key)
	}
	if !h.Kind.IsAgent() {
		return
	}
	warnIf(h.Kind != KindCrush, string(h.Kind)+" has no such option", "quiet")
	warnIf(h.Kind == KindCrush || h.Kind == KindPi, string(h.Kind)+" runs every tool of a one-shot without asking", "auto_accept")
}
