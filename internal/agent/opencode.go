package agent

import (
	"cmp"
	"path/filepath"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

func opencodeDriver() *driver {
	store := &database{
		file:     "opencode.db",
		sessions: `SELECT id, parent_id, time_created, 0, time_updated FROM session WHERE directory = ?1 AND time_updated >= ?2 ORDER BY time_created`,
		messages: `SELECT id, session_id, time_created, data FROM message ORDER BY rowid DESC`,
		unit:     time.Millisecond,
		message:  opencodeMessage,
	}
	return &driver{
		oneShot: opencodeOneShot,
		resident: func(c *command) {
			c.interactive("--session", "", []string{"--session", "-s", "--continue", "-c"},
				[]string{"run", "serve", "web", "attach", "acp", "mcp", "auth", "github"})
		},
		stream: opencodeStream, database: store, locate: store.locate,
		store:     func(p place) string { return filepath.Join(p.dir("XDG_DATA_HOME", ".local/share"), "opencode") },
		stateDirs: []string{".local/share/opencode", ".local/state/opencode", ".cache/opencode", ".config/opencode"},

		turnMarkers: true, liveCost: true,
	}
}

func opencodeOneShot(c *command) error {
	c.add("run", "--format", "json")
	c.session("--session", "")
	c.option("--model", c.model())
	if c.h.AutoAccept {
		c.add("--auto")
	}
	c.askInPrompt(c.in.SystemPrompt, c.in.OutputSchema)
	return nil
}

func opencodeStream(r *reader, record gjson.Result) {
	r.session(record.Get("sessionID").Str, r.rules.model)
	switch part := record.Get("part"); record.Get("type").Str {
	case "step_start":
		r.beginTurn()
	case "text":
		r.say(part.Get("text").Str)
	case "tool_use":
		opencodeTool(r, part, r.src.once)
	case "step_finish":
		r.call(part.Get("id").Str, opencodeSpend(part, r.rules.model))
		if part.Get("reason").Str == "stop" { // there is no final record
			r.result(Result{}, 0, 0)
		}
	case "error":
		r.fail(opencodeFailure(record.Get("error")))
		r.result(Result{Error: true}, 0, 0)
	}
}

func opencodeTool(r *reader, part gjson.Result, once func(string) bool) {
	id, name, state := part.Get("callID").Str, part.Get("tool").Str, part.Get("state")
	status := state.Get("status").Str
	if status != "pending" && once(id) {
		r.tool(id, name, state.Get("input"))
	}
	if (status == "completed" || status == "error") && once(id+" done") {
		if strings.Contains(state.Get("error").Str, "rejected permission") {
			r.denied(id, name)
		}
		r.toolDone(id, first(state, "output", "error").Str, status == "error" || state.Get("metadata.exit").Int() != 0)
	}
}

func opencodeSpend(record gjson.Result, model string) spend {
	used := record.Get("tokens")
	return spend{
		Model: model, Provider: record.Get("providerID").Str, Cost: record.Get("cost").Num,
		Tokens: tokens(used.Get("input").Int(), used.Get("output").Int()+used.Get("reasoning").Int(),
			used.Get("cache.read").Int(), used.Get("cache.write").Int()),
	}
}

func opencodeFailure(problem gjson.Result) failure {
	name, data := problem.Get("name").Str, problem.Get("data")
	f := failure{text: cmp.Or(data.Get("message").Str, name), status: int(data.Get("statusCode").Int()), detail: data.Get("responseBody").Str}
	switch {
	case name == "ProviderAuthError":
		f.status = 401
	case name == "ContextOverflowError":
		f.status = 413
	case f.status == 429: // any reply may have rate-limit headers
		f.detail = data.Get("responseHeaders").Raw + f.detail
	}
	return f
}

func opencodeMessage(r *reader, db *connection, row *message) bool {
	data := gjson.Parse(row.data)
	var parts []gjson.Result
	if !r.src.UsageOnly {
		for part := range db.rows(`SELECT data FROM part WHERE message_id = ?1 ORDER BY id`, row.id, 0) {
			parts = append(parts, gjson.Parse(part.ColumnText(0)))
		}
	}
	if data.Get("role").Str == "user" {
		if len(parts) > 0 {
			r.prompt(parts[0].Get("text").Str)
		}
		return len(parts) > 0 || r.src.UsageOnly // its parts are inserted after it
	}

	completed, problem := epoch(data.Get("time.completed").Num), data.Get("error")
	done := !completed.IsZero() || problem.IsObject()
	if row.once("begun") {
		r.beginTurn()
	}
	for _, part := range parts {
		r.at = later(r.at, epoch(first(part, "state.time.end", "state.time.start", "time.end").Num))
		switch part.Get("type").Str {
		case "text":
			if (done || part.Get("time.end").Exists()) && row.once("text "+part.Get("time.start").Raw) {
				r.say(part.Get("text").Str)
			}
		case "tool":
			opencodeTool(r, part, row.once)
		}
	}
	if !done {
		return false
	}
	r.at = later(r.at, completed)
	if used := opencodeSpend(data, data.Get("modelID").Str); !problem.IsObject() || used.Tokens.Total() > 0 {
		r.call(row.id, used)
	}
	switch finish := data.Get("finish").Str; {
	case problem.Get("name").Str == "MessageAbortedError":
		r.endTurn("interrupted")
	case problem.IsObject():
		r.fail(opencodeFailure(problem))
		r.endTurn("failed")
	case finish != "tool-calls" && finish != "unknown" && finish != "":
		r.endTurn("")
	}
	return true
}
