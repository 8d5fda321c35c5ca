package agent

import (
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

func geminiDriver() *driver {
	return &driver{
		oneShot: geminiOneShot,
		resident: func(c *command) {
			// No id is chosen: after the trust dialog gemini runs its own command line again.
			c.interactive("--resume", "", []string{"--session-id", "--resume", "-r"}, []string{"mcp", "extensions", "skills", "hooks"})
		},
		stream: geminiStream, transcript: geminiTranscript,
		store:     func(p place) string { return filepath.Join(p.dir("GEMINI_CLI_HOME", ""), ".gemini") },
		locate:    geminiLocate,
		stateDirs: []string{".gemini"},

		packageName: "gemini-cli",
	}
}

func geminiOneShot(c *command) error {
	c.add("-o", "stream-json", "--skip-trust")
	c.session("--resume", "--session-id")
	c.option("--model", c.model())
	if c.h.AutoAccept {
		c.add("--yolo")
	}
	// GEMINI_SYSTEM_MD would replace the agent's own prompt, not add to it.
	c.askInPrompt(c.in.SystemPrompt, c.in.OutputSchema)
	return nil
}

func geminiStream(r *reader, record gjson.Result) {
	kind := record.Get("type").Str
	if kind == "message" && record.Get("role").Str == "assistant" {
		if len(r.src.Text) < maxAnswerBytes {
			r.src.Text += cut(record.Get("content").Str, maxAnswerBytes)
		}
		r.succeeded()
		return
	}
	r.say(r.src.Text)
	r.src.Text = ""
	switch kind {
	case "init":
		r.session(record.Get("session_id").Str, record.Get("model").Str)
		r.beginTurn()
	case "message":
		r.prompt(record.Get("content").Str)
	case "tool_use":
		r.tool(record.Get("tool_id").Str, record.Get("tool_name").Str, record.Get("parameters"))
	case "tool_result":
		r.toolDone(record.Get("tool_id").Str, first(record, "output", "error.message").Str, record.Get("status").Str != "success")
	case "result":
		var models []spend
		for name, used := range record.Get("stats.models").ForEach {
			input, cached := used.Get("input_tokens").Int(), used.Get("cached").Int()
			// Thinking is billed as output, and shows only in the total.
			output := max(used.Get("output_tokens").Int(), used.Get("total_tokens").Int()-input)
			models = append(models, spend{Model: name.Str, Tokens: tokens(input-cached, output, cached, 0)})
		}
		r.totals(models, nil)
		result := Result{Error: record.Get("status").Str != "success", Message: record.Get("error.message").Str}
		if record.Get("error.type").Str == "FatalTurnLimitedError" {
			result.Reason = ReasonMaxTurns
		}
		r.result(result, 0, time.Duration(record.Get("stats.duration_ms").Int())*time.Millisecond)
	}
}

// geminiTranscript reads records that are appended again, under one id, each time they change.
func geminiTranscript(r *reader, record gjson.Result) {
	id, text := record.Get("id").Str, textOf(record.Get("content"))
	switch record.Get("type").Str {
	case "user":
		if text != "" && !strings.HasPrefix(text, "<session_context>") && r.src.once(id) {
			r.prompt(text)
		}
	case "error":
		if r.src.once(id) {
			r.fail(failure{text: text})
			geminiMayRest(r)
		}
	case "gemini":
		if text != "" && r.src.once(id) {
			r.say(text)
		}
		if used := record.Get("tokens"); used.IsObject() {
			cached := used.Get("cached").Int()
			r.call(id, spend{
				Model:  record.Get("model").Str,
				Tokens: tokens(used.Get("input").Int()-cached, used.Get("output").Int()+used.Get("thoughts").Int(), cached, 0),
			})
		}
		geminiMayRest(r)
		for _, call := range record.Get("toolCalls").Array() {
			r.beginTurn()
			callID, status := call.Get("id").Str, call.Get("status").Str
			if r.src.once(callID) {
				r.tool(callID, call.Get("name").Str, call.Get("args"))
			}
			if (status == "success" || status == "error" || status == "cancelled") && r.src.once(callID+" done") {
				r.toolDone(callID, call.Get("resultDisplay").Str, status != "success")
			}
			if status == "cancelled" {
				geminiMayRest(r)
			}
		}
	}
}

// geminiMayRest notes a record that may be the turn's last. Nothing in the transcript says so.
func geminiMayRest(r *reader) {
	if r.main() {
		r.Turn = Unknown
	}
}

func geminiLocate(s *search) {
	s.watch(s.store, "projects.json")
	name := strings.ToLower(dashed(filepath.Base(s.workdir)))
	registry, _ := readSmall(filepath.Join(s.store, "projects.json"))
	if given := gjson.Get(registry, "projects."+gjson.Escape(s.workdir)).Str; filepath.IsLocal(given) {
		name = given
	}
	hash := fmt.Sprintf("%x", sha256.Sum256([]byte(s.workdir)))
	for _, file := range s.changedIn(filepath.Join(s.store, "tmp", name, "chats"), ".jsonl") {
		if head := header(file, "sessionId"); head.Get("projectHash").Str == hash && head.Get("kind").Str != "subagent" {
			s.offer(&source{Path: file, Session: head.Get("sessionId").Str})
		}
	}
}
