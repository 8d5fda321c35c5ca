package agent

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"harness/internal/config/tomldoc"
	"harness/ledger"
)

func codexDriver() *driver {
	return &driver{
		oneShot: codexOneShot, resident: codexResident,
		stream: codexStream, transcript: codexTranscript, prime: codexPrime,
		store:     func(p place) string { return filepath.Join(p.dir("CODEX_HOME", ".codex"), "sessions") },
		locate:    codexLocate,
		stateDirs: []string{".codex"},

		turnMarkers: true,
	}
}

func codexOneShot(c *command) error {
	c.add("exec", "--json", "--skip-git-repo-check")
	c.option("--model", c.model())
	if c.h.AutoAccept {
		c.add("--sandbox", "workspace-write", "-c", `approval_policy="never"`)
	}
	if c.in.SystemPrompt != "" {
		c.add("-c", "developer_instructions="+tomldoc.Quote(c.in.SystemPrompt))
	}
	err := c.fileOption("--output-schema", "schema.json", c.in.OutputSchema)
	c.session("resume", "")
	c.add("-")
	return err
}

// codexResident keeps the agent in its own process. By default the turn would run in a server shared
// by every codex of the user, with the first one's environment, and go on after a stop.
func codexResident(c *command) {
	args := c.in.Rendered.Argv
	subcommand := slices.IndexFunc(args, func(arg string) bool {
		return slices.Contains([]string{"resume", "fork", "exec", "e", "review", "login", "mcp", "mcp-server", "app-server", "remote-control", "cloud", "sandbox"}, arg)
	})
	if subcommand < 0 {
		c.session("resume", "")
	}
	at := subcommand + 1
	c.add(args[:at]...)
	if terminal := subcommand < 0 || args[subcommand] == "resume" || args[subcommand] == "fork"; terminal && !hasFlag(args, "--no-daemon", "--remote") {
		c.add("--no-daemon")
	}
	c.add(args[at:]...)
}

func codexStream(r *reader, record gjson.Result) {
	switch kind := record.Get("type").Str; kind {
	case "thread.started":
		r.session(record.Get("thread_id").Str, r.rules.model)
	case "turn.started":
		r.beginTurn()
	case "item.started", "item.completed":
		codexItem(r, record.Get("item"), kind == "item.completed")
	case "error": // the others are warnings, or come again in turn.failed
		if message := record.Get("message").Str; strings.HasPrefix(message, "Reconnecting") {
			r.fail(failure{text: message, retry: true})
		}
	case "turn.failed":
		r.result(Result{Error: true, Message: record.Get("error.message").Str}, 0, 0)
	case "turn.completed":
		// The totals are the thread's. Of a resumed one they say nothing unless the earlier part is known.
		if earlier := r.rules.prior.Tokens; !r.rules.resume || earlier != nil {
			r.Tallies.Guessed = r.rules.resume
			own := excess(codexTokens(record.Get("usage")), deref(earlier).Plus(r.Tallies.Totals.tokens()))
			r.totals([]spend{{Model: r.rules.model, Tokens: own}}, nil)
		}
		r.result(Result{}, 0, 0)
	}
}

func codexItem(r *reader, item gjson.Result, completed bool) {
	var name string
	var input gjson.Result
	output := item.Get("error.message").Str
	switch item.Get("type").Str {
	case "agent_message":
		if completed {
			r.say(item.Get("text").Str)
		}
		return
	case "command_execution":
		name, input, output = "shell", item.Get("{command}"), item.Get("aggregated_output").Str
	case "file_change":
		name, input = "apply_patch", item.Get("{changes}")
	case "web_search":
		name, input = "web_search", item.Get("{query}")
	case "mcp_tool_call":
		name, input = item.Get("server").Str+"."+item.Get("tool").Str, item.Get("arguments")
		output += textOf(item.Get("result.content"))
	default:
		return
	}
	id, status := item.Get("id").Str, item.Get("status").Str
	if r.src.once(id) {
		r.tool(id, name, input)
	}
	if status == "declined" {
		r.denied(id, name)
	}
	if completed {
		r.toolDone(id, output, status == "failed" || status == "declined" || item.Get("exit_code").Int() != 0)
	}
}

// codexTokens splits the cached part out of input_tokens.
func codexTokens(usage gjson.Result) ledger.Tokens {
	read, written := usage.Get("cached_input_tokens").Int(), usage.Get("cache_write_input_tokens").Int()
	return tokens(usage.Get("input_tokens").Int()-read-written, usage.Get("output_tokens").Int(), read, written)
}

func codexTranscript(r *reader, record gjson.Result) {
	payload := record.Get("payload")
	switch record.Get("type").Str {
	case "turn_context":
		r.src.Model = r.line(payload.Get("model").Str)
	case "token_usage_record":
		r.src.Detailed = true
		model := r.src.Model
		if served := payload.Get("model").Str; served != "" {
			model = served
		}
		r.call(payload.Get("response_id").Str, spend{Model: model, Tokens: codexTokens(payload.Get("usage"))})
	case "event_msg":
		codexEvent(r, payload)
	case "response_item":
		id := payload.Get("call_id").Str
		switch payload.Get("type").Str {
		case "message":
			if payload.Get("role").Str == "assistant" {
				r.say(textOf(payload.Get("content")))
			}
		case "function_call":
			r.tool(id, payload.Get("name").Str, gjson.Parse(payload.Get("arguments").Str))
		case "custom_tool_call":
			r.tool(id, payload.Get("name").Str, payload.Get("{input}"))
		case "function_call_output", "custom_tool_call_output":
			output := textOf(payload.Get("output"))
			_, code, exited := strings.Cut(cut(output, maxSummaryBytes), "\nProcess exited with code ")
			if _, printed, ok := strings.Cut(output, "\nOutput:\n"); ok && exited {
				output = printed
			}
			r.toolDone(id, output, exited && !strings.HasPrefix(code, "0"))
		}
	}
}

func codexEvent(r *reader, event gjson.Result) {
	switch event.Get("type").Str {
	case "task_started":
		r.subagentBegan(r.src.Subagent)
		r.beginTurn()
	case "user_message":
		r.prompt(event.Get("message").Str)
	case "item_completed":
		if item := event.Get("item"); item.Get("type").Str == "UserMessage" {
			r.prompt(textOf(item.Get("content")))
		}
	case "token_count": // sent again, unchanged, whenever the rate limits are
		if total := event.Get("info.total_token_usage.total_tokens").Int(); total > r.src.Running {
			if r.src.Running = total; !r.src.Detailed {
				r.call("", spend{Model: r.src.Model, Tokens: codexTokens(event.Get("info.last_token_usage"))})
			}
		}
	case "task_complete":
		if problem := event.Get("error"); problem.IsObject() {
			r.fail(failure{text: problem.Get("message").Str, detail: problem.Get("codex_error_info").String()})
			r.endTurn("failed")
		}
		r.endTurn("")
	case "turn_aborted":
		r.endTurn("interrupted")
	}
}

func codexPrime(src *source, line string) bool {
	src.Running = gjson.Get(line, "payload.info.total_token_usage.total_tokens").Int()
	return src.Running > 0
}

// codexLocate looks for the rollouts that the run's processes hold open.
func codexLocate(s *search) {
	// New rollouts appear in the newest year, month and day.
	newest := s.store
	for range 3 {
		s.watch(newest, "")
		dirs := glob(newest, "[0-9]*")
		if len(dirs) == 0 {
			break
		}
		newest = dirs[len(dirs)-1]
	}
	settled := slices.DeleteFunc(s.changedIn(newest, ".jsonl"), func(file string) bool { return !header(file, "payload.id").Exists() })
	files := openFiles(s.pid, func(path string) bool {
		return strings.HasPrefix(filepath.Base(path), "rollout-") && strings.HasSuffix(path, ".jsonl")
	})
	if id := s.session; validSession(id) && !s.follows(id) {
		byID := glob(newest, "rollout-*-"+id+".jsonl")
		if len(byID) == 0 && s.resumed {
			byID = glob(s.store, "*/*/*/rollout-*-"+id+".jsonl")
		}
		files = append(files, byID...)
	}
	for _, file := range files {
		s.watch(filepath.Dir(file), filepath.Base(file))
		meta := header(file, "payload.id").Get("payload")
		src := &source{Path: file, Session: meta.Get("id").Str}
		if meta.Get("source.subagent").Exists() {
			src.Subagent = src.Session
		}
		s.own(src)
	}
	// A rollout that has its header and is not open here is another codex's. Its writes need no second look.
	for _, file := range settled {
		s.t.judge(filepath.Base(file))
	}
}
