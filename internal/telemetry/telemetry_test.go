package telemetry

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/tidwall/gjson"
	"go.opentelemetry.io/collector/pdata/plog"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"harness/internal/agent"
	"harness/internal/api"
	"harness/internal/config"
	"harness/ledger"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got)\n%s", diff)
	}
}

// table also clears the variables that would send a test's data to the developer's collector.
func table(t *testing.T) config.Telemetry {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "OTEL_") {
			t.Setenv(name, "")
		}
	}
	return config.Telemetry{
		ExportAll: true, Compression: "none", Timeout: time.Minute, QueueSize: 100, BatchSize: 50, BatchInterval: time.Hour,
		IdleFlush: time.Hour, ShutdownTimeout: time.Minute, EventsFileMaxMB: 1, EventsFileKeep: 2,
	}
}

func start(t *testing.T, table config.Telemetry) *Exporter {
	x := must(New(table, slog.New(slog.DiscardHandler)))
	t.Cleanup(x.Close)
	return x
}

func worker() *config.Harness { return &config.Harness{Name: "worker", Kind: "codex"} }

func exportRun(x *Exporter, h *config.Harness) {
	for i, e := range []agent.Event{
		{Kind: agent.KindSession, Action: agent.ActionSession},
		{Kind: agent.KindMark, Action: agent.ActionUserMessage, Summary: "PROMPT", Text: "PROMPT in full"},
		{Kind: agent.KindTool, Action: agent.ActionExec, Tool: "Bash", Summary: "login ghp_" + strings.Repeat("aB3x", 9), CallID: "c"},
		{Kind: agent.KindToolResult, Action: agent.ActionExec, CallID: "c", Error: true, Summary: "OUTPUT", Text: "OUTPUT", Excerpt: "OUTPUT"},
		{Kind: agent.KindMark, Action: agent.ActionAssistantMessage, Text: "AMBIGUOUS", Ambiguous: true},
		{Kind: agent.KindMark, Action: agent.ActionResult, Summary: strings.Repeat("世", 2000), Error: true},
	} {
		e.ID, e.Session, e.Time = strconv.Itoa(i), "s1", time.Unix(int64(100+i), 0)
		x.Export(h, e)
	}
}

func TestARunReachesTheCollectorAsLogsAndOneTrace(t *testing.T) {
	var mu sync.Mutex
	bodies, refused := map[string]string{}, false
	collector := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		if !refused {
			refused = true
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		equal(t, r.Header.Get("Authorization")+" "+r.Header.Get("Content-Type"), "Bearer a=b application/json")
		bodies[r.URL.Path] += string(must(io.ReadAll(must(gzip.NewReader(r.Body)))))
	}))
	defer collector.Close()
	settings := table(t)
	settings.Logs, settings.Traces, settings.Endpoint, settings.Compression = true, true, collector.URL+"/otlp/", "gzip"
	t.Setenv("OTEL_EXPORTER_OTLP_HEADERS", "Authorization=Bearer%20a=b")
	t.Setenv("OTEL_RESOURCE_ATTRIBUTES", "team=red")
	x := start(t, settings)
	exportRun(x, worker())
	exportRun(x, &config.Harness{Name: "private", ExportTelemetry: new(false)})
	x.Close()

	// The collector's own decoder refuses what it could not take.
	equal(t, must((&plog.JSONUnmarshaler{DisallowUnknownFields: true}).UnmarshalLogs([]byte(bodies["/otlp/v1/logs"]))).LogRecordCount(), 3)
	equal(t, must((&ptrace.JSONUnmarshaler{DisallowUnknownFields: true}).UnmarshalTraces([]byte(bodies["/otlp/v1/traces"]))).SpanCount(), 4)
	logs, traces := gjson.Get(bodies["/otlp/v1/logs"], "resourceLogs.0"), gjson.Get(bodies["/otlp/v1/traces"], "resourceSpans.0")
	equal(t, logs.Get("scopeLogs.0.logRecords.#.severityText").Raw, `["INFO","WARN","ERROR"]`)
	equal(t, logs.Get(`resource.attributes.#(key=="service.name").value.stringValue`).Str, "harness")
	equal(t, traces.Get(`resource.attributes.#(key=="team").value.stringValue`).Str, "red")
	spans := traces.Get("scopeSpans.0.spans")
	equal(t, spans.Get("#.name").Raw, `["user-message","Bash","result","session worker"]`)
	equal(t, spans.Get("#.endTimeUnixNano").Raw, `["101000000000","103000000000","105000000000","105000000000"]`)
	equal(t, spans.Get("1.parentSpanId").Str, spans.Get("3.spanId").Str)
	run := ledger.Run{Sessions: []ledger.Session{{ID: "s1"}}}
	x.Stamp(worker(), &run)
	equal(t, spans.Get("#(traceId=="+strconv.Quote(run.Sessions[0].TraceID)+")#|#").Int(), 4)
	for _, private := range []string{"OUTPUT", "AMBIGUOUS", "private", "aB3xaB3x"} {
		equal(t, strings.Contains(fmt.Sprint(bodies), private), false)
	}
	equal(t, x.Dropped(), map[string]int64{"otlp_logs": 0, "otlp_traces": 0})
}

func TestEventsFile(t *testing.T) {
	settings := table(t)
	settings.EventsFile, settings.OmitPrompts = filepath.Join(t.TempDir(), "new", "events.jsonl"), true
	x := start(t, settings)
	exportRun(x, worker())
	x.Close()
	data := must(os.ReadFile(settings.EventsFile))
	equal(t, bytes.Contains(data, []byte("PROMPT")), false)
	equal(t, must(os.Stat(settings.EventsFile)).Mode().Perm(), 0o600)
	var got []string
	for line := range bytes.Lines(data) {
		var f map[string]string
		equal(t, json.Unmarshal(line, &f), nil)
		got = append(got, fmt.Sprintln(f["schema"], f["harness.name"], f["agent.adapter"], f["severity"], f["agent.tool.name"]+f["agent.mark.type"], len(f["body"]) <= maxBody))
	}
	equal(t, got, []string{
		"harness.telemetry/v1 worker codex INFO user-message true\n",
		"harness.telemetry/v1 worker codex WARN Bash true\n",
		"harness.telemetry/v1 worker codex ERROR result true\n",
	})
}

func TestEventsFileRotatesAndMendsATornLine(t *testing.T) {
	f := eventsFile{path: filepath.Join(t.TempDir(), "events"), maxBytes: 300, keep: 2}
	for _, body := range []string{"a", "b", "c", "d"} {
		equal(t, f.write([]*item{{body: body}}), nil)
	}
	var bodies []string
	for _, path := range must(filepath.Glob(f.path + "*")) {
		bodies = append(bodies, gjson.GetBytes(must(os.ReadFile(path)), "body").Str)
	}
	equal(t, bodies, []string{"d", "c", "b"})
	equal(t, os.Truncate(f.path, 2), nil)
	equal(t, f.write([]*item{{body: "e"}}), nil)
	equal(t, json.Valid(bytes.Split(must(os.ReadFile(f.path)), []byte("\n"))[1]), true)
}

func TestACallWithNoResultIsSentWhenItsSessionGoesQuiet(t *testing.T) {
	settings := table(t)
	settings.EventsFile = filepath.Join(t.TempDir(), "events")
	synctest.Test(t, func(t *testing.T) {
		x := start(t, settings)
		x.Export(worker(), agent.Event{Kind: agent.KindTool, Tool: "Read", CallID: "c"})
		time.Sleep(settings.IdleFlush + time.Second)
		equal(t, gjson.GetBytes(must(os.ReadFile(settings.EventsFile)), "body").Str, "Read")
	})
}

func TestASilentCollectorCostsTheOldestItemsAndNoTime(t *testing.T) {
	p := newPipe("test", 2, 2)
	for _, name := range []string{"a", "b", "c"} {
		p.push(&item{name: name})
	}
	equal(t, fmt.Sprint((<-p.items).name, (<-p.items).name, p.dropped.Load()), "bc1")

	collector := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
	}))
	defer collector.Close()
	settings := table(t)
	settings.Logs, settings.Endpoint, settings.ShutdownTimeout = true, collector.URL, 10*time.Millisecond
	x := start(t, settings)
	for range 100 {
		exportRun(x, worker())
	}
	x.Close()
	equal(t, x.Dropped()["otlp_logs"], 300)
}

func TestVariablesBeatTheTable(t *testing.T) {
	settings := table(t)
	settings.Logs, settings.Traces = true, true
	env := map[string]string{}
	describe := func() (map[string]api.Setting, error) {
		return Describe(settings, func(name string) string { return env[name] })
	}
	_, err := describe()
	equal(t, fmt.Sprint(err), "telemetry: logs = true, but there is no endpoint")

	settings.Endpoint, settings.EnvFile = "https://table.example", filepath.Join(t.TempDir(), "env")
	equal(t, os.WriteFile(settings.EnvFile, []byte("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=https://file.example/in?key=private\r\n"+
		"OTEL_EXPORTER_OTLP_TIMEOUT=1\r\nOTEL_EXPORTER_OTLP_LOGS_HEADERS=x-key=private\r\n"), 0o600), nil)
	env["OTEL_EXPORTER_OTLP_ENDPOINT"], env["OTEL_EXPORTER_OTLP_TIMEOUT"] = "https://env.example", "2500"
	equal(t, fmt.Sprint(must(describe())), "map[logs.compression:{none file} logs.endpoint:{https://env.example/v1/logs env} "+
		"logs.headers:{x-key env_file} logs.timeout:{2.5s env} traces.compression:{none file} "+
		"traces.endpoint:{https://file.example/in env_file} traces.timeout:{2.5s env}]")

	env["OTEL_EXPORTER_OTLP_TRACES_HEADERS"] = "Authorization: private="
	_, err = describe()
	equal(t, fmt.Sprint(err), "telemetry: OTEL_EXPORTER_OTLP_TRACES_HEADERS is malformed")
	env["OTEL_SDK_DISABLED"] = "TRUE"
	equal(t, len(must(describe())), 1)
}

func FuzzPairs(f *testing.F) {
	f.Add("a=b, c = d%20e,")
	f.Fuzz(func(t *testing.T, text string) {
		pairs, _ := variable{Value: text}.pairs()
		for key, value := range pairs {
			if key == "" || strings.ContainsAny(value, "\r\n") {
				t.Errorf("%q=%q", key, value)
			}
		}
	})
}
