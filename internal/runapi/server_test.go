package runapi

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"harness/internal/agent"
	"harness/internal/api"
	"harness/internal/paths"
	"harness/internal/problem"
	"harness/ledger"
)

func turn() []agent.Event {
	return []agent.Event{
		{Kind: agent.KindSession, Action: agent.ActionSession, Model: "small", Summary: "talk"},
		{Kind: agent.KindTool, Action: agent.ActionRead, Tool: "Read", CallID: "c1", Input: `{"file":"a"}`},
		{Kind: agent.KindUsage, Action: agent.ActionCall, Tokens: &ledger.Tokens{Input: 10, Output: 2, CacheRead: 5, CacheWrite: 1}, Cost: new(0.5)},
		{Kind: agent.KindToolResult, Action: agent.ActionRead, Tool: "Read", CallID: "c1", Text: "two\n\nlines"},
		{Kind: agent.KindMark, Action: agent.ActionDenied, Tool: "Bash", CallID: "c2"},
		{Kind: agent.KindMark, Action: agent.ActionError, Text: "overloaded", Class: agent.ErrorOverloaded},
		{Kind: agent.KindMark, Action: agent.ActionAssistantMessage, Text: "All green."},
		{Kind: agent.KindMark, Action: agent.ActionResult, Text: "All green."},
	}
}

func TestEveryOperationMeetsTheDocument(t *testing.T) {
	r := newRig(t, 100)
	r.expect(200, `"ok"`, "GET /healthz", "", "Authorization", "")
	r.expect(200, `"openapi"`, "GET /v1/openapi.json", "", "Authorization", "")
	r.expect(200, `"allowed_tool_count":1`, "GET /v1/profiles", "")

	id := r.accepted("POST /v1/runs", `{"prompt":"check","max_turns":9,"system_prompt":"a","task_context":"b","agent_id":"bot"}`)
	run := "/v1/runs/" + id
	if got := r.demands[0]; got.Def.MaxTurns != 5 || got.Input.SystemPrompt != "a\n\nb" || got.Env != nil {
		t.Errorf("the run has max_turns %d, system prompt %q and environment %q", got.Def.MaxTurns, got.Input.SystemPrompt, got.Env)
	}
	r.expect(200, `"cost_status":"pending"`, "GET "+run, "")
	r.expect(409, "run_not_completed", "POST "+run+"/continue", `{"prompt":"more"}`)
	r.expect(409, "run_not_terminal", "POST "+run+"/replay", "")
	r.expect(409, "no_pending_input", "GET "+run+"/input", "")
	r.expect(409, "no_pending_input", "POST "+run+"/input", "")
	for _, verb := range []string{"steer", "approve", "deny"} {
		r.expect(501, verb, "POST "+run+"/"+verb, "")
	}
	simulate := `{"mode":"simulate","rollout_path":"` + id + `"}`
	r.expect(200, "has not ended", "POST /v1/runs/replay", simulate)

	r.act(1, turn()...)
	r.end(1, ledger.Success)
	r.expect(200, `"last_turn_tokens":18`, "GET "+run, "")
	r.expect(200, "event: run.completed", "GET "+run+"/events", "")
	r.expect(200, `"events_replayed":10,"step_count":1,"matched":true`, "POST /v1/runs/replay", simulate)
	r.expect(200, "cancelling", "POST "+run+"/cancel", "")
	r.expect(200, `"output":"All green."`, "GET /v1/runs?status=completed", "")
	r.expect(200, `"runs":[]`, "GET /v1/runs?status=nonsense", "")

	next := r.accepted("POST "+run+"/continue", `{"prompt":"more"}`)
	r.expect(400, "continued already", "POST "+run+"/continue", `{"prompt":"more"}`)
	r.expect(200, "cancelling", "POST /v1/runs/"+next+"/cancel", "")
	r.expect(200, "event: run.cancelled", "GET /v1/runs/"+next+"/events", "")
	r.accepted("POST /v1/runs", `{"prompt":"by its id","conversation_id":"`+id+`"}`)
	if got := r.demands[2]; got.Record.Parent != "helper:2" || got.Input.Resume != "talk" || got.Input.SystemPrompt != "a\n\nb" {
		t.Errorf("the third run continues %q with %+v", got.Record.Parent, got.Input)
	}
	again := r.accepted("POST "+run+"/replay", "")
	r.end(4, ledger.TimedOut)
	r.expect(200, `"reason":"timed_out"`, "GET /v1/runs/"+again+"/events", "")
	r.expect(200, `"prompt":"check"`, "GET /v1/runs?conversation_id="+again, "")

	for _, name := range r.openAPI.operations() {
		if !r.openAPI.used[name] {
			t.Errorf("%s was not tried", name)
		}
	}
}

func TestRefusals(t *testing.T) {
	r := newRig(t, 100)
	id := r.accepted("POST /v1/runs", `{"prompt":"mine"}`)
	for body, want := range map[string]string{
		`{`: "invalid_json", `[]`: "invalid_json", `{"prompt":" "}`: "empty", `{"prompt":7}`: "prompt cannot be",
		`{"prompt":"x","profile":"root-shell"}`: "not a profile", `{"prompt":"x","model":"--yolo"}`: "not a model",
		`{"prompt":"x","allowed_tools":["Bash"]}`: "allowed_tools", `{"prompt":"x","denied_tools":["Bash"]}`: "denied_tools",
		`{"prompt":"x","plan_mode":true}`: "plan_mode", `{"prompt":"x","tenant_id":"other"}`: "tenant_id", `{"prompt":"x","max_cost_usd":-1}`: "negative",
	} {
		r.expect(400, want, "POST /v1/runs", body)
	}
	r.expect(413, "request_too_large", "POST /v1/runs", `{"prompt":"`+strings.Repeat("x", maxBodyBytes)+`"}`)
	r.expect(501, "fork", "POST /v1/runs/replay", `{"mode":"fork","rollout_path":"`+id+`"}`)
	r.expect(501, "detect_drift", "POST /v1/runs/replay", `{"mode":"simulate","detect_drift":true,"rollout_path":"`+id+`"}`)
	r.expect(404, "rollout_not_found", "POST /v1/runs/replay", `{"mode":"simulate","rollout_path":"`+r.layout.Run("helper", 1, paths.RunRequest)+`"}`)
	r.expect(405, "GET, POST", "DELETE /v1/runs", "")
	r.expect(404, "not_found", "GET /v2", "")
	r.expect(404, "not_found", "GET /v1/runs/helper:1/events", "")
	r.expect(403, "cross_origin", "GET /v1/runs", "", "Sec-Fetch-Site", "cross-site")

	bearer := func(key Key) []string { return []string{"Authorization", "Bearer " + must(r.keys.Create(key))} }
	r.expect(401, "unauthorized", "GET /v1/runs", "", bearer(Key{Name: "old", Scope: ScopeAdmin, Tenant: DefaultTenant, Expires: time.Now()})...)
	r.expect(403, "insufficient_scope", "POST /v1/runs/"+id+"/cancel", "", bearer(Key{Name: "board", Scope: ScopeRead, Tenant: DefaultTenant})...)
	stranger := bearer(Key{Name: "guest", Scope: ScopeAdmin, Tenant: "other"})
	r.expect(404, "not_found", "POST /v1/runs/"+id+"/cancel", "", stranger...)
	r.expect(200, `"runs":[]`, "GET /v1/runs", "", stranger...)
	r.accepted("POST /v1/runs", `{"prompt":"x","conversation_id":"`+id+`"}`, stranger...)
	if len(r.demands) != 2 || r.demands[1].Record.Parent != "" {
		t.Errorf("want one more run, in a conversation of its own; got %+v", r.demands[1:])
	}

	r.refuse(problem.New(api.CodeOverBudget, "spent"))
	r.expect(429, "over_budget", "POST /v1/runs", `{"prompt":"x"}`)
	r.refuse(problem.New(api.CodeBusy, "full")) // which ends its wait in the queue too
	r.expect(200, "event: run.failed", "GET /v1/runs/"+r.accepted("POST /v1/runs", `{"prompt":"x"}`)+"/events", "")
}

func TestManyReadersGetEveryEventOnce(t *testing.T) {
	const readers, turns = 500, 20
	r := newRig(t, 100)
	r.server.keepAlive = time.Minute
	id := r.accepted("POST /v1/runs", `{"prompt":"go"}`)
	var want []string
	for seq := range turns*len(turn()) + 2 {
		want = append(want, fmt.Sprint(id, ":", seq))
	}
	var all sync.WaitGroup
	for i := range readers {
		if i%(readers/turns) == 0 {
			r.act(1, turn()...)
		}
		after := i % len(turn())
		response := r.send("GET /v1/runs/"+id+"/events", "", "Last-Event-ID", want[after])
		all.Go(func() {
			defer response.Body.Close()
			if got := fields(response.Body, "id"); !slices.Equal(got, want[after+1:]) {
				t.Errorf("reader %d got %d events, want %d", i, len(got), len(want)-after-1)
			}
		})
	}
	r.end(1, ledger.Success)
	all.Wait()
	for last, from := range map[string]int{"nonsense": 0, id + ":9999": 0, id + ":-4": 0, want[len(want)-1]: len(want)} {
		if got := fields(strings.NewReader(r.expect(200, "", "GET /v1/runs/"+id+"/events", "", "Last-Event-ID", last)), "id"); !slices.Equal(got, want[from:]) {
			t.Errorf("after %q: got %d events, want %d", last, len(got), len(want)-from)
		}
	}
}

// A follower holds 8 MiB of events. Whoever is further behind than that gets the rest from the disk.
func TestReadersOfALongRunGetEveryEventOnce(t *testing.T) {
	const messages = 400
	r := newRig(t, 100)
	id := r.accepted("POST /v1/runs", `{"prompt":"go"}`)
	var want []string
	for seq := range messages + 2 {
		want = append(want, fmt.Sprint(id, ":", seq))
	}
	// open connects now, and reads later.
	open := func(last string) (read func() []string) {
		response := r.send("GET /v1/runs/"+id+"/events", "", "Last-Event-ID", last)
		t.Cleanup(func() { response.Body.Close() })
		return func() []string { return fields(response.Body, "id") }
	}
	check := func(reader string, read func() []string, want []string) {
		if got := read(); !slices.Equal(got, want) {
			t.Errorf("the %s reader got %d events, want %d", reader, len(got), len(want))
		}
	}
	slow := open("")
	r.act(1, slices.Repeat([]agent.Event{{Kind: agent.KindMark, Action: agent.ActionAssistantMessage, Text: strings.Repeat("x", 32<<10)}}, messages)...)
	back := open(want[7])
	r.end(1, ledger.Success)
	check("slow", slow, want)
	check("returning", back, want[8:])
	r.start(100)
	check("late", open(""), want)
}

// The samples were written in format version 1, and must open in every release.
func TestStateOfVersion1(t *testing.T) {
	r := newRig(t, 100)
	if err := cmp.Or(os.Remove(r.keys.path), os.CopyFS(r.layout.State, os.DirFS("testdata/v1"))); err != nil {
		t.Fatal(err)
	}
	must(r.ledger.Begin(ledger.Run{Harness: "helper", Kind: ledger.OneShot, Trigger: ledger.TriggerPrompt, EventID: "first", Source: "api.ci"}))
	r.end(1, ledger.Success)
	r.secret = "harness_sk_" + strings.Repeat("sample-", 6) + "1"
	r.start(100)

	queued := strings.TrimSuffix(must(os.ReadDir("testdata/v1/api-queue"))[0].Name(), ".json")
	if ticket, found, _ := r.runs.Ticket(queued); found && ticket.Queued() {
		<-ticket.Admitted
	}
	r.expect(200, `"agent_id":"bot"`, "GET /v1/runs/run_"+queued, "")
	r.accepted("POST /v1/runs/run_first/replay", "")
	var got []string
	for _, d := range r.demands {
		got = append(got, fmt.Sprint(d.Def.Model, " ", d.Def.MaxTurns, " ", d.Input.SystemPrompt, " ", string(must(os.ReadFile(d.Def.PromptFile)))))
	}
	if want := []string{"small 2 Be brief. Wait for a place", "large 3 Be kind. Hold the place @stall"}; !slices.Equal(got, want) {
		t.Errorf("the queued request and the rerun asked for %q, want %q", got, want)
	}
}

func TestRevokingAKeyEndsItsStreams(t *testing.T) {
	r := newRig(t, 100)
	response := r.send("GET /v1/runs/"+r.accepted("POST /v1/runs", `{"prompt":"go"}`)+"/events", "")
	defer response.Body.Close()
	if err := r.keys.Revoke("ci"); err != nil {
		t.Fatal(err)
	}
	if got := string(must(io.ReadAll(response.Body))); strings.Count(got, "event: ") != 1 {
		t.Errorf("want the stream to end after run.started, got %s", got)
	}
}

func TestOnlyEndedRunsArePruned(t *testing.T) {
	r := newRig(t, 2)
	var ids []string
	for n := range int64(5) {
		ids = append(ids, r.accepted("POST /v1/runs", `{"prompt":"go"}`, "Idempotency-Key", fmt.Sprint(n)))
		if r.act(n+1, turn()...); n > 0 {
			r.end(n+1, ledger.Success)
		}
	}
	kept := func() (runs []string) {
		for _, path := range must(filepath.Glob(r.layout.RunDir("helper") + "/*")) {
			runs = append(runs, filepath.Base(path)[:1])
		}
		return slices.Compact(runs)
	}
	for deadline := time.Now().Add(time.Minute); !slices.Equal(kept(), []string{"1", "4", "5"}); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("runs %v have files, want the live one and the newest two", kept())
		}
	}
	r.expect(404, "not_found", "GET /v1/runs/"+ids[1], "")

	if err := os.WriteFile(r.layout.Run("helper", 9, paths.RunRequest), nil, 0o600); err != nil { // the ledger has no such run
		t.Fatal(err)
	}
	r.start(1)
	if err := r.runs.Sweep(); err != nil || !slices.Equal(kept(), []string{"1", "5"}) {
		t.Errorf("after a sweep runs %v have files (%v), want the live one and the newest", kept(), err)
	}
	if again := r.accepted("POST /v1/runs", `{"prompt":"go"}`, "Idempotency-Key", "0"); again != ids[0] || len(r.demands) != 5 {
		t.Errorf("the live run's key gave %s and %d runs in all, want %s and 5", again, len(r.demands), ids[0])
	}
}
