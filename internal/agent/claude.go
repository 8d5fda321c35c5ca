package agent

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"harness/internal/config"
	"harness/internal/proc"
	"harness/ledger"
)

func claudeDriver() *driver {
	return &driver{
		oneShot: claudeOneShot, resident: claudeResident,
		stream: claudeStream, transcript: claudeTranscript, prime: claudePrime,
		store:     func(p place) string { return p.dir("CLAUDE_CONFIG_DIR", ".claude") },
		locate:    claudeLocate,
		stateDirs: []string{".claude", ".claude.json", ".cache/claude", ".cache/claude-cli-nodejs", ".local/state/claude"},

		turnMarkers: true,
	}
}

func claudeOneShot(c *command) error {
	h := c.h
	c.add("-p", "--verbose", "--output-format", "stream-json")
	c.session("--resume", "--session-id")
	c.option("--model", c.model())
	if h.AutoAccept {
		c.add("--dangerously-skip-permissions")
	}
	if h.MaxTurns > 0 {
		c.add("--max-turns", strconv.Itoa(h.MaxTurns))
	}
	// It tells its cost only when it ends, so it has to watch the day's caps too.
	if dollars := min(cmp.Or(h.MaxCostUSD, c.in.Allowance), cmp.Or(c.in.Allowance, h.MaxCostUSD)); dollars > 0 {
		c.add("--max-budget-usd", strconv.FormatFloat(dollars, 'f', -1, 32))
	}
	if h.MCPConfig != "" {
		c.add("--mcp-config", h.MCPConfig, "--strict-mcp-config")
	}
	c.option("--json-schema", c.in.OutputSchema)
	if c.in.SystemPrompt == "" {
		c.option("--append-system-prompt-file", h.SystemPromptFile)
	} else {
		text := c.in.SystemPrompt
		if h.SystemPromptFile != "" {
			own, err := config.ReadText(h.SystemPromptFile)
			if err != nil {
				return fmt.Errorf("read system_prompt_file: %w", err)
			}
			text = own + "\n\n" + text
		}
		if err := c.fileOption("--append-system-prompt-file", "system-prompt", text); err != nil {
			return err
		}
	}
	if len(h.AllowedTools) > 0 {
		c.add("--allowedTools")
		c.add(h.AllowedTools...)
	}
	return nil
}

func claudeResident(c *command) {
	c.option("--model", c.model())
	c.interactive("--resume", "--session-id",
		[]string{"--session-id", "--resume", "-r", "--continue", "-c", "--from-pr", "--teleport"},
		[]string{"remote-control", "rc", "mcp", "agents", "auth", "doctor", "install", "plugin", "setup-token", "update"})
}

func claudeStream(r *reader, record gjson.Result) {
	kind := record.Get("type").Str
	if kind == "result" {
		claudeResult(r, record)
		return
	}
	r.subagent = record.Get("parent_tool_use_id").Str != ""
	switch kind {
	case "assistant":
		claudeAssistant(r, record)
	case "user":
		claudeUser(r, record)
	case "rate_limit_event":
		if info := record.Get("rate_limit_info"); info.Get("status").Str == "rejected" {
			r.src.Resets = epoch(info.Get("resetsAt").Num)
		}
	case "system":
		switch record.Get("subtype").Str {
		case "init":
			r.session(record.Get("session_id").Str, record.Get("model").Str)
			r.beginTurn()
		case "api_retry":
			status := int(record.Get("error_status").Int())
			r.fail(failure{text: fmt.Sprintf("%s (%d), retrying", record.Get("error").Str, status), status: status, retry: true})
		case "permission_denied":
			r.denied(record.Get("tool_use_id").Str, record.Get("tool_name").Str)
		case "task_started":
			if strings.HasSuffix(record.Get("task_type").Str, "agent") {
				r.subagentBegan(record.Get("task_id").Str)
			}
		case "task_notification":
			r.subagentEnded(record.Get("task_id").Str)
		}
	}
}

func claudeTranscript(r *reader, record gjson.Result) {
	switch kind := record.Get("type").Str; kind {
	case "assistant", "user":
		r.subagent = r.subagent || record.Get("isSidechain").Bool()
		if kind == "user" {
			claudeUser(r, record)
		} else {
			claudeAssistant(r, record)
		}
	case "system":
		if record.Get("subtype").Str == "turn_duration" {
			r.endTurn("")
		}
	case "queue-operation":
		claudeNotification(r, record.Get("content").Str)
	case "api-request-route":
		r.src.Provider = r.line(record.Get("provider").Str)
	case "cost-state":
		if r.main() {
			claudeCostState(r, record)
		}
	}
}

func claudeAssistant(r *reader, record gjson.Result) {
	message := record.Get("message")
	content, model := message.Get("content"), message.Get("model").Str
	if code := record.Get("error").Str; code != "" || first(record, "is_api_error_message", "isApiErrorMessage").Bool() {
		r.fail(failure{
			text: textOf(content), detail: code, status: int(first(record, "api_error_status", "apiErrorStatus").Int()),
			resets: later(r.src.Resets, epoch(first(record, "api_error_params.rate_limit_info.resetsAt", "apiErrorParams.rate_limit_info.resetsAt").Num)),
		})
		if !r.src.Stream {
			r.endTurn("failed")
		}
		return
	}
	if model == "<synthetic>" {
		return
	}
	ended := slices.Contains([]string{"end_turn", "stop_sequence", "refusal"}, message.Get("stop_reason").Str)
	if !ended {
		r.beginTurn()
	}
	blocks := content.Array()
	for _, block := range blocks {
		switch block.Get("type").Str {
		case "text":
			r.say(block.Get("text").Str)
		case "tool_use":
			r.tool(block.Get("id").Str, block.Get("name").Str, block.Get("input"))
		case "thinking", "redacted_thinking":
			ended = ended && len(blocks) > 1 // each block is a record, and the text is still to come
		}
	}
	r.call(message.Get("id").Str, spend{Model: model, Tokens: claudeTokens(message.Get("usage"))})
	claudeAttest(r, r.src.Provider)
	if ended && !r.src.Stream {
		r.endTurn("")
	}
}

func claudeAttest(r *reader, provider string) {
	if pin := r.rules.pin; pin != nil && pin.Attest == config.AttestFull && provider != "" && provider != "firstParty" {
		r.mismatch(ledger.Mismatch{Kind: "provider", ServedProvider: r.line(provider)})
	}
}

func claudeUser(r *reader, record gjson.Result) {
	if r.src.UsageOnly || record.Get("isMeta").Bool() || record.Get("isCompactSummary").Bool() {
		return
	}
	content := record.Get("message.content")
	for _, block := range content.Get(`#(type=="tool_result")#`).Array() {
		r.toolDone(block.Get("tool_use_id").Str, textOf(block.Get("content")), block.Get("is_error").Bool())
	}
	if launch := record.Get("toolUseResult"); launch.Get("status").Str == "async_launched" {
		r.subagentBegan(launch.Get("agentId").Str)
	}
	switch text := textOf(content); {
	case text == "" || r.src.Stream || claudeNotification(r, text):
	case strings.HasPrefix(text, "[Request interrupted by user"):
		r.endTurn("interrupted")
	case strings.HasPrefix(text, "<command-"), strings.HasPrefix(text, "<local-command-"), strings.HasPrefix(text, "<bash-"):
		// Handled in the client, with no model call.
	default:
		r.prompt(text)
	}
}

// claudeNotification reports whether the text tells of a background task's end.
func claudeNotification(r *reader, text string) bool {
	if !strings.HasPrefix(text, "<task-notification>") {
		return false
	}
	_, rest, _ := strings.Cut(text, "<task-id>")
	id, _, _ := strings.Cut(rest, "<")
	r.subagentEnded(id)
	return true
}

func claudeTokens(usage gjson.Result) ledger.Tokens {
	return tokens(usage.Get("input_tokens").Int(), usage.Get("output_tokens").Int(),
		usage.Get("cache_read_input_tokens").Int(), usage.Get("cache_creation_input_tokens").Int())
}

func claudeModels(byModel gjson.Result) (models []spend) {
	for name, usage := range byModel.ForEach {
		models = append(models, spend{
			Model: strings.Clone(cmp.Or(usage.Get("canonicalModel").Str, name.Str)), Cost: min(usage.Get("costUSD").Num, maxDollars),
			Tokens: tokens(usage.Get("inputTokens").Int(), usage.Get("outputTokens").Int(),
				usage.Get("cacheReadInputTokens").Int(), usage.Get("cacheCreationInputTokens").Int()),
		})
	}
	return models
}

func claudeResult(r *reader, record gjson.Result) {
	if record.Get("startup_failure_reason").Str == "" {
		r.session(record.Get("session_id").Str, "")
	}
	// total_cost_usd and modelUsage count the session's earlier runs too.
	if own := record.Get("model_usage_since_last_result"); own.Exists() {
		models, billed := claudeModels(own), 0.0
		for _, model := range models {
			billed += model.Cost
		}
		r.totals(append(models, spend{}), &billed)
	} else {
		var models []spend
		if usage := record.Get("usage"); usage.IsObject() {
			models = []spend{{Tokens: claudeTokens(usage)}}
			if seen := r.Tallies.Stream.Models; len(seen) > 0 {
				models[0].Model = seen[0].Model
			}
		}
		var billed *float64
		if total := record.Get("total_cost_usd"); total.Type == gjson.Number {
			billed = new(min(total.Num, maxDollars))
			if earlier := max(r.src.Billed, deref(r.rules.prior.Cost)); earlier <= *billed {
				r.src.Billed = *billed
				*billed -= earlier
			}
		}
		r.totals(models, billed)
	}
	for _, provider := range record.Get("modelUsage.@values.#.provider").Array() {
		claudeAttest(r, provider.Str)
	}
	for _, denial := range record.Get("permission_denials").Array() {
		r.denied(denial.Get("tool_use_id").Str, denial.Get("tool_name").Str)
	}

	subtype := record.Get("subtype").Str
	result := Result{Error: record.Get("is_error").Bool() || strings.HasPrefix(subtype, "error")}
	if result.Error {
		result.Message = cmp.Or(record.Get("result").Str, strings.Join(texts(record.Get("errors")), "; "), subtype)
	} else {
		result.Answer, result.Structured = record.Get("result").Str, first(record, "structured_output").Raw
	}
	switch subtype {
	case "error_max_turns":
		result.Reason = ReasonMaxTurns
	case "error_max_budget_usd":
		result.Reason = ReasonMaxCost
	}
	r.result(result, record.Get("num_turns").Int(), time.Duration(record.Get("duration_ms").Int())*time.Millisecond)
}

// claudeCostState reads the running totals that an interactive session writes when it is left.
func claudeCostState(r *reader, record gjson.Result) {
	before, billed, unprimed := r.src.ByModel, r.src.Billed, r.src.Unprimed
	claudeRemember(r.src, record)
	if r.src.Unprimed = false; unprimed || r.src.Billed < billed {
		return
	}
	var grown []spend
	for _, model := range claudeModels(record.Get("modelUsage")) {
		model.Tokens, model.Cost = excess(model.Tokens, before[model.Model].Tokens), model.Cost-before[model.Model].Cost
		if model.Tokens.Total() > 0 {
			grown = append(grown, model)
		}
	}
	r.totals(grown, new(r.src.Billed-billed))
}

func claudeRemember(src *source, costState gjson.Result) {
	src.Billed, src.ByModel = min(max(costState.Get("totalCostUSD").Num, 0), maxDollars), map[string]spend{}
	for _, model := range claudeModels(costState.Get("modelUsage")) {
		model.Cost = max(model.Cost, 0)
		src.ByModel[model.Model] = model
	}
}

func claudePrime(src *source, line string) bool {
	found := gjson.Get(line, "type").Str == "cost-state"
	if found {
		claudeRemember(src, gjson.Parse(line))
	}
	return found
}

// claudeLocate asks sessions/PID.json which session the process has, since /clear and /resume change it.
func claudeLocate(s *search) {
	id, cwd := s.session, s.workdir
	if !s.streamed {
		text, found := claudeStatusFile(s)
		if file, whole := parseRecord(text); whole {
			id, cwd = file.Get("sessionId").Str, cmp.Or(file.Get("cwd").Str, cwd)
			activity := map[string]Activity{"idle": Idle, "waiting": Waiting, "busy": Working}[file.Get("status").Str]
			s.declare(activity, cmp.Or(file.Get("waitingFor").Str, "input"))
		} else if !found { // else it is being rewritten, and the write will wake us
			s.declare("", "")
		}
	}
	if !validSession(id) {
		return
	}
	dir := filepath.Join(s.store, "projects", dashed(cwd))
	s.watch(dir, id)
	if !exists(filepath.Join(dir, id+".jsonl")) {
		// A long path is shortened by a hash, and a resumed session stays where it began.
		s.watch(filepath.Dir(dir), strings.TrimSuffix(cut(dashed(cwd), 100), "…"))
		if s.tooEarly() {
			return
		}
		elsewhere := glob(s.store, "projects/*/"+id+".jsonl")
		if len(elsewhere) == 0 {
			return
		}
		dir = filepath.Dir(elsewhere[0])
		s.watch(dir, id)
	}
	s.own(&source{Path: filepath.Join(dir, id+".jsonl"), Session: id})
	for _, file := range s.changedIn(filepath.Join(dir, id, "subagents"), ".jsonl") {
		s.own(&source{Path: file, Session: id, Subagent: strings.TrimPrefix(strings.TrimSuffix(filepath.Base(file), ".jsonl"), "agent-")})
	}
}

// claudeStatusFile returns the status file of the run's outermost claude. One further down is a tool that it runs.
func claudeStatusFile(s *search) (text string, found bool) {
	dir := filepath.Join(s.store, "sessions")
	everyone := s.watch(dir, "")
	for pid := range proc.Tree(s.pid) {
		name := strconv.Itoa(pid) + ".json"
		text, found := readSmall(filepath.Join(dir, name))
		if started := gjson.Get(text, "procStart").String(); found && (started == "" || started == proc.StartTime(pid)) {
			if own := s.watch(dir, name); own != everyone {
				s.watches[everyone] = false
			}
			return text, true
		}
	}
	return "", false
}

// dashed replaces all but letters and digits, as agents do to name a directory after a path.
func dashed(path string) string {
	return strings.Map(func(r rune) rune {
		if isAlphanumeric(r) {
			return r
		}
		return '-'
	}, path)
}
