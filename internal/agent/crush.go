package agent

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"harness/internal/config"
)

const crushFile = "crush.db"

func crushDriver() *driver {
	store := &database{
		file: crushFile,
		// A subagent's cost is added to its parent's.
		sessions: `SELECT id, NULL, created_at, cost, updated_at FROM sessions WHERE parent_session_id IS NULL AND updated_at >= ?2 ORDER BY created_at`,
		messages: `SELECT id, session_id, created_at, json_object('role', role, 'model', model, 'provider', provider, 'parts', parts) FROM messages ORDER BY rowid DESC`,
		unit:     time.Second, // whatever the comments in its schema say
		message:  crushMessage,
		settle:   crushCost,
	}
	return &driver{
		oneShot: crushOneShot,
		resident: func(c *command) {
			c.interactive("--session", "", []string{"--session", "-s", "--continue", "-C"}, []string{"run", "logs", "login", "server"})
		},
		database: store, locate: store.locate, store: crushStore,
		stateDirs: []string{".local/share/crush", ".cache/crush"},

		turnMarkers: true, liveCost: true,
	}
}

// crushOneShot has no flag for auto_accept: run approves everything, and refuses --yolo.
func crushOneShot(c *command) error {
	c.add("run")
	if c.h.Quiet {
		c.add("--quiet")
	}
	c.session("--session", "")
	c.option("--model", c.model())
	c.askInPrompt(c.in.SystemPrompt, c.in.OutputSchema)
	return nil
}

func crushStore(p place) string {
	dir, _ := flagValue(p.args, "--data-dir", "-D")
	return p.abs(cmp.Or(dir, ".crush"))
}

// ArchiveSessions moves crush's session store aside, so that its next start begins afresh.
// The agent must be stopped. Other agents have nothing to archive.
func ArchiveSessions(h *config.Harness, workdir string) error {
	if h.Agent() != config.KindCrush {
		return nil
	}
	store := filepath.Join(crushStore(placeOf(h, workdir, nil)), crushFile)
	archive := store + ".archived-" + time.Now().UTC().Format("20060102T150405.000")
	for _, suffix := range []string{"", "-wal", "-shm"} {
		if err := os.Rename(store+suffix, archive+suffix); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("archive the sessions of %s: %w", h.Name, err)
		}
	}
	return nil
}

func crushMessage(r *reader, _ *connection, row *message) bool {
	data := gjson.Parse(row.data)
	parts := gjson.Parse(data.Get("parts").Str)
	text := strings.Join(texts(parts.Get(`#(type=="text")#.data.text`)), "\n")
	switch data.Get("role").Str {
	case "user":
		r.prompt(text)
	case "tool":
		for _, result := range parts.Get(`#(type=="tool_result")#.data`).Array() {
			r.toolDone(result.Get("tool_call_id").Str, result.Get("content").Str, result.Get("is_error").Bool())
		}
	case "assistant":
		if row.once("begun") {
			r.beginTurn()
		}
		finish, calls := parts.Get(`#(type=="finish").data`), parts.Get(`#(type=="tool_call")#.data`).Array()
		r.at = later(r.at, epoch(finish.Get("time").Num))
		if (finish.Exists() || len(calls) > 0) && row.once("text") {
			r.say(text)
		}
		for _, call := range calls {
			if id := call.Get("id").Str; call.Get("finished").Bool() && row.once(id) {
				r.tool(id, call.Get("name").Str, gjson.Parse(call.Get("input").Str))
			}
		}
		switch reason := finish.Get("reason").Str; reason {
		case "":
			return false
		case "error":
			r.fail(failure{text: strings.TrimSpace(finish.Get("message").Str + " " + finish.Get("details").Str)})
			r.endTurn("failed")
		case "canceled", "permission_denied":
			r.endTurn("interrupted")
		default:
			// The store has the tokens of the last call only, so they stay unknown.
			r.src.Model = r.line(data.Get("model").Str)
			r.call(row.id, spend{Model: r.src.Model, Provider: data.Get("provider").Str})
			if reason != "tool_use" {
				r.endTurn("")
			}
		}
	}
	return true
}

func crushCost(r *reader, db *connection) {
	for row := range db.rows(`SELECT cost FROM sessions WHERE id = ?1`, r.src.Session, 0) {
		if total := min(row.ColumnFloat(0), maxDollars); total > r.src.Billed {
			r.witness().add(spend{Model: r.src.Model, Cost: total - r.src.Billed})
			r.src.Billed = total
			r.publish(r.src.Model)
		}
	}
}

// crushError returns the error that crush run printed, word-wrapped under a banner, before it failed.
func crushError(stderr string) string {
	_, text, _ := strings.Cut(" "+oneLine(stderr), " ERROR ")
	return text
}
