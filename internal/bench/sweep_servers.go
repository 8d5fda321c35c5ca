package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// tools has a call for each tool that the MCP server lists.
func (s *site) tools() (calls []call) {
	const guest, spare = `{"name":"guest"}`, `{"name":"spare"}`
	arguments := map[string]string{
		"harness_describe": guest, "harness_logs": guest, "harness_capture": guest,
		"harness_start": spare, "harness_stop": spare, "harness_restart": spare,
		"harness_trigger": `{"name":"job-0","wait":true}`, "harness_send": `{"name":"reader","text":"a"}`, "harness_wait": `{"name":"guest","for":"running"}`,
	}
	before := map[string]func(){"harness_start": func() { s.run("stop", "spare") }}
	after := map[string]func(){"harness_stop": func() { s.run("start", "spare") }}
	floors := map[string]floor{"harness_start": runUnit, "harness_stop": runUnit, "harness_restart": runUnit, "harness_trigger": runUnit}
	client := mcp.NewClient(&mcp.Implementation{Name: "bench"}, nil)
	session := must(client.Connect(s.ctx, &mcp.CommandTransport{Command: s.command("mcp", "--allow-control")}, nil))
	s.cleanup(func() { session.Close() })
	for _, tool := range must(session.ListTools(s.ctx, nil)).Tools {
		params := &mcp.CallToolParams{Name: tool.Name}
		if text, needed := arguments[tool.Name]; needed {
			params.Arguments = json.RawMessage(text)
		}
		calls = append(calls, call{name: "MCP `" + tool.Name + "`", before: before[tool.Name], after: after[tool.Name], floor: floors[tool.Name], do: func() int {
			result := must(session.CallTool(s.ctx, params))
			text, isText := result.Content[0].(*mcp.TextContent)
			expect(isText, tool.Name+" gave no text")
			expect(!result.IsError, text.Text)
			return len(text.Text)
		}})
	}
	return calls
}

// routes has a call for each route of the metrics, webhook and run API listeners.
func (s *site) routes() []call {
	web := s.webClient()
	get := func(address, path string, least floor) call {
		return call{name: "`GET " + path + "`", floor: least, do: func() int { return len(web.fetch(http.MethodGet, "http://"+address+path, http.Header{}, "")) }}
	}
	deliver := web.deliverer(s.hooks, "held", 1000)
	calls := []call{get(s.metrics, "/metrics", readUsage), get(s.hooks, "/healthz", ""), {name: "`POST /hooks/NAME`", do: func() int { return len(deliver()) }}}

	id := s.caller.follow(s.caller.begin("/v1/runs", "hello"))
	for _, route := range []string{
		"GET /v1/openapi.json", "GET /v1/profiles", "GET /v1/runs", "GET /v1/runs/ID", "GET /v1/runs/ID/events", "POST /v1/runs/ID/cancel", "POST /v1/runs/replay",
	} {
		method, path, _ := strings.Cut(strings.Replace(route, "ID", id, 1), " ")
		body := ""
		if path == "/v1/runs/replay" {
			body = fmt.Sprintf(`{"mode":"simulate","rollout_path":%q}`, id)
		}
		calls = append(calls, call{name: "`" + route + "`", do: func() int { return len(s.caller.call(method, path, body)) }})
	}
	newest := id
	for _, route := range []string{"/v1/runs", "/v1/runs/ID/continue", "/v1/runs/ID/replay"} {
		calls = append(calls, call{name: "`POST " + route + "`, to the run's end", floor: runUnit, do: func() int {
			newest = s.caller.follow(s.caller.begin(strings.Replace(route, "ID", newest, 1), "hello"))
			return len(newest)
		}})
	}
	return calls
}
