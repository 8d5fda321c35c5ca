package main

import (
	"context"
	"encoding/json"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"harness/internal/paths"
	"harness/systemd/systemdtest"
)

const mcpFleet = `
[harness.echo]
harness = "generic"
args = ["-c", "echo ready; while read line; do echo got $line; done"]

[harness.job]
harness = "command"
argv = ["sh", "-c", "echo worked; exit 3"]
schedule = "@yearly"

[harness.agent]
harness = "claude-code"
prompt = "@tool=Read:first.txt @until=go @tool=Read:second.txt"
schedule = "@yearly"
`

// mcpInstance starts a daemon, and returns how to run harness against it.
func mcpInstance(t *testing.T) func(args ...string) *exec.Cmd {
	home := t.TempDir()
	layout, file := paths.New(home, filepath.Join(home, "harness"), os.Getenv("XDG_RUNTIME_DIR")), filepath.Join(home, "harness.toml")
	if err := os.WriteFile(file, []byte(mcpFleet), 0o600); err != nil {
		t.Fatal(err)
	}
	harness := func(args ...string) *exec.Cmd {
		cmd := exec.Command("harness", args...)
		cmd.Dir = home
		cmd.Env = append(os.Environ(), "HOME="+home, "XDG_STATE_HOME="+home, "HARNESS_CONFIG="+file, "HARNESS_SOCKET=")
		if !systemdtest.Real() {
			cmd.Env = append(cmd.Env, "HARNESS_MANAGER=embedded")
		}
		return cmd
	}
	if output, err := harness("daemon", "start").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	t.Cleanup(func() {
		if output, err := harness("daemon", "stop").CombinedOutput(); err != nil {
			t.Errorf("%v: %s", err, output)
		}
		if systemdtest.Real() {
			systemdtest.RemoveUnits(t, layout.Prefix)
		}
		os.RemoveAll(layout.Runtime)
	})
	return harness
}

type mcpSession struct {
	*sdk.ClientSession
	t      *testing.T
	called map[string]bool
}

func connectMCP(t *testing.T, cmd *exec.Cmd) mcpSession {
	session, err := sdk.NewClient(&sdk.Implementation{Name: "test"}, nil).Connect(t.Context(), &sdk.CommandTransport{Command: cmd}, nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { session.Close() })
	return mcpSession{session, t, map[string]bool{}}
}

func (s mcpSession) tools() (names []string) {
	for tool, err := range s.Tools(s.t.Context(), nil) {
		if err != nil {
			s.t.Fatal(err)
		}
		names = append(names, strings.TrimPrefix(tool.Name, "harness_"))
	}
	slices.Sort(names)
	return names
}

// want calls a tool, and checks that the value at a path of its result holds some text.
func (s mcpSession) want(tool, arguments, path, text string) gjson.Result {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.t.Context(), systemdtest.Patience)
	defer cancel()
	result, err := s.CallTool(ctx, &sdk.CallToolParams{Name: "harness_" + tool, Arguments: json.RawMessage(arguments)})
	if err != nil {
		s.t.Fatalf("%s: %v", tool, err)
	}
	s.called[tool] = true
	structured, _ := json.Marshal(result.StructuredContent)
	value := gjson.Parse(result.Content[0].(*sdk.TextContent).Text)
	if !strings.Contains(value.Get(path).String(), text) || !strings.Contains(gjson.GetBytes(structured, path).String(), text) || result.IsError != (path == "code") {
		s.t.Errorf("%s %s: want %q at %s, got %s (failed: %v)", tool, arguments, text, path, value, result.IsError)
	}
	return value
}

func TestMCPLogsComeInPages(t *testing.T) {
	t.Parallel()
	harness := mcpInstance(t)
	s := connectMCP(t, harness("mcp", "--allow-control"))
	s.want("trigger", `{"name":"agent"}`, "decision", "started")
	var early gjson.Result
	systemdtest.Eventually(t, "the first call is logged", func() bool {
		early = s.want("logs", `{"name":"agent"}`, "name", "agent")
		return strings.Contains(early.Get("entries").Raw, "first.txt")
	})
	if err := os.WriteFile(filepath.Join(harness().Dir, "go"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	s.want("wait", `{"name":"agent","for":"stopped"}`, "name", "agent")
	later := s.want("logs", `{"name":"agent","cursor":`+early.Get("next_cursor").Raw+`}`, "entries", "second.txt")
	rest := s.want("logs", `{"name":"agent","cursor":`+later.Get("next_cursor").Raw+`}`, "format", "summary")
	if strings.Contains(later.Get(`entries.#.target`).Raw, "first.txt") || rest.Get("entries").Exists() {
		t.Errorf("entries came twice: %s\n%s", later, rest)
	}

	whole, paged := s.want("logs", `{"name":"agent","run":1,"format":"raw"}`, "text", "second.txt").Get("text").Str, ""
	for offset, more := "0", true; more; {
		page := s.want("logs", `{"name":"agent","run":1,"format":"raw","max_bytes":100,"offset":`+offset+`}`, "format", "raw")
		paged, offset, more = paged+page.Get("text").Str, page.Get("next_offset").Raw, page.Get("truncated").Bool()
	}
	if paged != whole {
		t.Errorf("the pages hold %q of %q", paged, whole)
	}
}

func TestMCPTools(t *testing.T) {
	t.Parallel()
	harness := mcpInstance(t)

	watcher := connectMCP(t, harness("mcp"))
	if got, want := strings.Join(watcher.tools(), " "), "capture daemon_info describe jobs list logs runs triggers"; got != want {
		t.Errorf("read-only tools: %s", got)
	}
	watcher.want("start", `{"name":"echo"}`, "code", "not_permitted")
	watcher.want("explode", `{}`, "code", "unknown_tool")
	watcher.want("describe", `{"name":"nobody"}`, "code", "unknown_harness")
	watcher.want("describe", `{}`, "code", "internal")
	watcher.want("list", `{"name":"echo"}`, "code", "internal")
	watcher.want("runs", `{"limit":1001}`, "code", "internal")
	watcher.want("describe", `{"name":"echo"}`, "state", "stopped")

	s := connectMCP(t, harness("mcp", "--allow-control"))
	s.want("daemon_info", `{}`, "harnesses", "3")
	s.want("start", `{"name":"echo"}`, "state", "running")
	s.want("list", `{}`, "harnesses.0.state", "running")
	s.want("wait", `{"name":"echo","text":"ready"}`, "name", "echo")
	s.want("send", `{"name":"echo","text":"hello"}`, "name", "echo")
	s.want("wait", `{"name":"echo","text":"got hello"}`, "name", "echo")
	s.want("wait", `{"name":"echo","for":"stopped","wait_seconds":1}`, "code", "timeout")
	s.want("capture", `{"name":"echo"}`, "text", "got hello")
	before := s.want("describe", `{"name":"echo"}`, "state", "running").Get("pid").Int()
	if after := s.want("restart", `{"name":"echo"}`, "state", "running").Get("pid").Int(); after == before {
		t.Errorf("restart kept pid %d", before)
	}
	s.want("stop", `{"name":"echo"}`, "state", "stopped")

	s.want("trigger", `{"name":"job","wait":true}`, "run.exit_code", "3")
	s.want("jobs", `{}`, "jobs.0.last_run.outcome", "failed")
	s.want("logs", `{"name":"job","run":1,"format":"raw"}`, "text", "worked")
	s.want("logs", `{"name":"job","run":1}`, "text", "worked")
	s.want("trigger", `{"name":"job"}`, "decision", "started")
	page := s.want("runs", `{"name":"job","limit":1}`, "runs.0.run_id", "2")
	s.want("runs", `{"name":"job","before_seq":`+page.Get("oldest_seq").Raw+`}`, "runs.0.run_id", "1")
	s.want("runs", `{"since":"2020-01-01T00:00:00Z","outcomes":["failed"]}`, "runs.0.harness", "job")
	s.want("triggers", `{}`, "sources", "[]")

	if called := slices.Sorted(maps.Keys(s.called)); !slices.Equal(called, s.tools()) {
		t.Errorf("called %v of %v", called, s.tools())
	}
}
