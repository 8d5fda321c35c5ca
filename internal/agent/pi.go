package agent

import (
	"cmp"
	"path/filepath"
	"strings"

	"github.com/tidwall/gjson"
)

func piDriver() *driver {
	return &driver{
		oneShot: func(c *command) error {
			c.session("--session-id", "--session-id")
			return piOneShot(c)
		},
		resident: func(c *command) {
			c.interactive("--session-id", "--session-id",
				[]string{"--session-id", "--session", "--resume", "-r", "--continue", "-c", "--fork", "--no-session"},
				[]string{"install", "remove", "update", "list", "config", "mcp"})
		},
		stream: piStream, transcript: piTranscript,
		store:     func(p place) string { return filepath.Join(p.dir("PI_CODING_AGENT_DIR", ".pi/agent"), "sessions") },
		locate:    func(s *search) { piLocate(s, "--"+piDashed(s.workdir)+"--") },
		lost:      piLost,
		stateDirs: []string{".pi"},

		packageName: "pi-coding-agent", streamIsWhole: true, turnMarkers: true, liveCost: true,
	}
}

func piOneShot(c *command) error {
	c.add("--print", "--mode", "json")
	c.option("--model", c.h.Model)
	c.askInPrompt("", c.in.OutputSchema)
	return c.fileOption("--append-system-prompt", "system-prompt", c.in.SystemPrompt)
}

func piStream(r *reader, record gjson.Result) {
	switch record.Get("type").Str {
	case "session":
		r.session(record.Get("id").Str, r.rules.model)
	case "agent_start":
		r.beginTurn()
	case "message_end": // turn_end and agent_end repeat the same messages
		piMessage(r, record.Get("message"))
	case "agent_end":
		if record.Get("willRetry").Bool() || record.Get("isTerminal").Type == gjson.False {
			return
		}
		fallthrough
	case "agent_settled":
		if r.Facts.Result == nil { // the exit code is 0 even after an error
			r.result(Result{Error: r.LastFailure != ""}, 0, 0)
		}
	}
}

func piTranscript(r *reader, record gjson.Result) {
	if record.Get("type").Str == "message" {
		piMessage(r, record.Get("message"))
	}
}

func piMessage(r *reader, message gjson.Result) {
	content := message.Get("content")
	switch message.Get("role").Str {
	case "user":
		r.prompt(textOf(content))
	case "toolResult":
		r.toolDone(message.Get("toolCallId").Str, textOf(content), message.Get("isError").Bool())
	case "assistant":
		stop, usage := message.Get("stopReason").Str, message.Get("usage")
		failed := stop == "error" || stop == "aborted"
		if stop == "toolUse" {
			r.beginTurn()
		}
		r.say(textOf(content))
		for _, call := range content.Get(`#(type=="toolCall")#`).Array() {
			r.tool(call.Get("id").Str, call.Get("name").Str, call.Get("arguments"))
		}
		used := tokens(usage.Get("input").Int(), usage.Get("output").Int(), usage.Get("cacheRead").Int(), usage.Get("cacheWrite").Int())
		if !failed || used.Total() > 0 {
			r.call(message.Get("responseId").Str, spend{
				Model: first(message, "responseModel", "model").Str, Provider: message.Get("provider").Str,
				Tokens: used, Cost: usage.Get("cost.total").Num,
			})
		}
		switch {
		case stop == "error" || failed && r.src.Stream:
			r.fail(failure{text: cmp.Or(message.Get("errorMessage").Str, stop), status: int(message.Get("errorStatus").Int())})
			if !r.src.Stream && r.main() {
				r.Turn = Unknown // the transcript does not say whether it will try again
			}
		case r.src.Stream || stop == "toolUse":
		case failed:
			r.endTurn("interrupted")
		default:
			r.endTurn("")
		}
	}
}

func piLost(p place, store, id string) bool {
	if chosen, _ := flagValue(p.args, "--session-dir"); chosen != "" {
		return len(glob(p.abs(chosen), "*_"+id+".jsonl")) == 0
	}
	return len(glob(store, "*/*_"+id+".jsonl")) == 0
}

func piDashed(path string) string {
	return strings.NewReplacer("/", "-", `\`, "-", ":", "-").Replace(strings.TrimPrefix(path, "/"))
}

// piLocate looks in the directories that the agent may have named after the workdir.
func piLocate(s *search, names ...string) {
	for _, name := range names {
		dir := filepath.Join(s.store, name)
		if chosen, _ := flagValue(s.args, "--session-dir"); chosen != "" {
			dir = s.abs(chosen)
		}
		for _, file := range s.changedIn(dir, ".jsonl") {
			if head := header(file, "cwd"); head.Get("cwd").Str == s.workdir {
				s.offer(&source{Path: file, Session: head.Get("id").Str})
			}
		}
	}
}
