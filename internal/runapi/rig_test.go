package runapi

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"harness/internal/agent"
	"harness/internal/api"
	"harness/internal/config"
	"harness/internal/history"
	"harness/internal/ondemand"
	"harness/internal/paths"
	"harness/ledger"
	"harness/reconcile"
)

// rig is the API over a real ledger and real files. It stands in for the fleet, so that a test plays the agent.
type rig struct {
	*testing.T
	layout  paths.Layout
	ledger  *ledger.Ledger
	runs    *ondemand.Service
	server  *Server
	url     string
	keys    Keys
	secret  string
	openAPI *openAPI

	mu      sync.Mutex
	refusal error
	demands []reconcile.Demand
	seq     map[int64]int64
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newRig(t *testing.T, keep int) *rig {
	home := t.TempDir()
	r := &rig{T: t, layout: paths.New(home, home, ""), seq: map[int64]int64{}, openAPI: loadOpenAPI(t)}
	r.ledger, r.keys = must(ledger.Open(r.layout.Ledger(), ledger.Options{})), KeysIn(r.layout)
	t.Cleanup(func() { r.ledger.Close() })
	r.secret = must(r.keys.Create(Key{Name: "ci", Scope: ScopeWrite, Tenant: DefaultTenant}))
	r.start(keep)
	return r
}

// start serves the state as a new daemon would.
func (r *rig) start(keep int) {
	cfg := &config.Config{Server: config.Server{APIHarnesses: []string{"helper"}}}
	r.runs = ondemand.New(ondemand.Options{
		Layout: r.layout, History: history.New(r.layout, r.ledger, nil),
		Ledger: r.ledger, Fleet: r, Config: func() *config.Config { return cfg }, Log: slog.New(slog.DiscardHandler), Keep: keep,
	})
	stop := r.runs.Resume()
	r.server = New(r.runs, r.keys)
	r.server.keepAlive = 100 * time.Millisecond
	listener := httptest.NewServer(r.server)
	r.url = listener.URL
	r.Cleanup(func() {
		listener.CloseClientConnections()
		listener.Close()
		_ = stop()
	})
}

func (r *rig) Definition(name string) (*config.Harness, error) {
	def := (*config.Config)(nil).NewHarness(name, config.KindClaudeCode, r.layout)
	def.MaxTurns, def.AllowedTools = 5, []string{"Read"}
	return def, nil
}

func (*rig) Enforceable(context.Context, *config.Harness) error { return nil }

func (r *rig) refuse(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.refusal = err
}

func (r *rig) Demand(_ context.Context, demand reconcile.Demand) (ledger.Run, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.refusal != nil {
		return ledger.Run{}, r.refusal
	}
	r.demands = append(r.demands, demand)
	demand.Record.Harness, demand.Record.Kind = demand.Def.Name, ledger.OneShot
	run := must(r.ledger.Begin(demand.Record))
	return run, demand.Recorded(run)
}

func (r *rig) Decline(demand reconcile.Demand, outcome ledger.Outcome, reason, detail string) (ledger.Run, error) {
	demand.Record.Harness, demand.Record.Outcome, demand.Record.Reason, demand.Record.Detail = demand.Def.Name, outcome, reason, detail
	run := must(r.ledger.Decide(demand.Record))
	return run, demand.Recorded(run)
}

func (r *rig) Cancel(_ context.Context, _ string, id int64) { r.end(id, ledger.Cancelled) }

func (r *rig) AwaitRun(ctx context.Context, in api.AwaitRequest) (ledger.Run, error) {
	return r.ledger.Await(ctx, in.Name, in.RunID)
}

func (r *rig) end(id int64, outcome ledger.Outcome) {
	if run := must(r.ledger.Get("helper", id)); run.Open() {
		run.Outcome, run.Sessions = outcome, []ledger.Session{{ID: "talk", Adapter: "claude-code"}}
		if err := r.ledger.End(run); err != nil {
			r.Error(err)
		}
	}
}

// act does what a tracker does with an agent's events: writes them, then tells of them.
func (r *rig) act(id int64, events ...agent.Event) {
	file := must(os.OpenFile(r.layout.Run("helper", id, paths.RunActivity), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600))
	defer file.Close()
	for _, event := range events {
		r.seq[id]++
		event.Seq, event.Time = r.seq[id], time.Now()
		must(file.Write(append(must(json.Marshal(event)), '\n')))
		r.runs.Observe(api.RunRef{Name: "helper", ID: id}, event)
	}
}

// send makes a request, such as "GET /v1/runs". A header is a name and then a value.
func (r *rig) send(line, body string, header ...string) *http.Response {
	method, path, _ := strings.Cut(line, " ")
	request := must(http.NewRequestWithContext(r.Context(), method, r.url+path, strings.NewReader(body)))
	request.Header.Set("Authorization", "Bearer "+r.secret)
	for i := 0; i < len(header); i += 2 {
		request.Header.Set(header[i], header[i+1])
	}
	return must(http.DefaultClient.Do(request))
}

// expect checks a reply's status and some of its text, and the exchange against the OpenAPI document.
func (r *rig) expect(status int, text, line, body string, header ...string) string {
	r.Helper()
	response := r.send(line, body, header...)
	defer response.Body.Close()
	got := string(must(io.ReadAll(response.Body)))
	if response.StatusCode != status || !strings.Contains(got, text) {
		r.Errorf("%s %.80s: got %d %s, want %d with %s", line, body, response.StatusCode, got, status, text)
	}
	_, pattern := r.server.mux.Handler(response.Request)
	r.openAPI.check(pattern, body, response, got)
	return got
}

func (r *rig) accepted(line, body string, header ...string) (id string) {
	r.Helper()
	var reply acceptedReply
	if err := json.Unmarshal([]byte(r.expect(http.StatusAccepted, "run_", line, body, header...)), &reply); err != nil {
		r.Fatal(err)
	}
	return reply.RunID
}

// fields returns the value of each of a stream's lines with this name.
func fields(stream io.Reader, name string) (values []string) {
	for lines := bufio.NewScanner(stream); lines.Scan(); {
		if value, ok := strings.CutPrefix(lines.Text(), name+": "); ok {
			values = append(values, value)
		}
	}
	return values
}
