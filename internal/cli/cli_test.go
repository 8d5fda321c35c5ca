package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/spf13/cobra"

	"harness/internal/api"
	"harness/internal/config"
	"harness/internal/paths"
	"harness/internal/problem"
	"harness/internal/ui"
	"harness/ledger"
)

// These tests script the daemon's answers, for what a real one cannot be made to say on demand.
// The scripts in cmd/harness run the verbs against a real one.

// scripted serves the operations that a test handles, at the default socket of a throw-away home.
func scripted(t testing.TB) *api.Server {
	home := t.TempDir()
	t.Chdir(home)
	for _, name := range []string{"HOME", "XDG_STATE_HOME", "XDG_CONFIG_HOME", "XDG_RUNTIME_DIR"} {
		t.Setenv(name, home)
	}
	for _, name := range []string{"HARNESS_SOCKET", "HARNESS_CONFIG", "HARNESS_JSON"} {
		t.Setenv(name, "")
	}
	socket := filepath.Join(home, "s")
	t.Setenv("HARNESS_SOCKET", socket)
	listener, err := net.Listen("unix", socket)
	if err != nil {
		t.Fatal(err)
	}
	server := api.NewServer(func(api.Peer) bool { return false })
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = server.Shutdown(context.Background()) })
	return server
}

type outcome struct {
	code           int
	stdout, stderr string
}

func invoke(ctx context.Context, args ...string) outcome {
	var stdout, stderr bytes.Buffer
	a := newApp()
	a.out, a.errs = &ui.Output{Writer: &stdout}, &ui.Output{Writer: &stderr}
	code := a.execute(ctx, args)
	return outcome{code, stdout.String(), stderr.String()}
}

func (o outcome) want(t *testing.T, code int, stdout, inStderr string) {
	t.Helper()
	if o.code != code || o.stdout != stdout || !strings.Contains(o.stderr, inStderr) {
		t.Errorf("got %+v, want exit %d, stdout %q and %q in stderr", o, code, stdout, inStderr)
	}
}

func TestWrongCommandLinesExitTwo(t *testing.T) {
	scripted(t)
	for line, want := range map[string]string{
		"starx":                  "start",
		"list --nope":            "unknown flag",
		"describe":               "needs NAME",
		"jobs nightly":           `does not take "nightly"`,
		"stop":                   "NAME or --all",
		"stop a --all":           "not both",
		"stop a --graceful 2m":   "equals sign",
		"stop a --graceful=soon": "duration",
		"start a --for 0s":       "longer than zero",
		"wait a":                 "--for or --text",
		"wait a --for done":      "idle, waiting",
		"wait a --text (":        "missing closing",
		"send a":                 "nothing to send",
		"events --kind exit":     "harness_exited",
		"daemon halt":            `"halt"`,
		"run":                    "a kind or a command",
		"--nope list --json":     `"code":"usage"`,
	} {
		invoke(t.Context(), strings.Fields(line)...).want(t, exitUsage, "", want)
	}
}

func TestErrorsInAPipeAndInJSON(t *testing.T) {
	api.Describe.Handle(scripted(t), func(_ context.Context, in api.NameRequest) (api.Harness, error) {
		return api.Harness{}, problem.New(api.CodeUnknownHarness, "no "+in.Name).Fix("look")
	})
	invoke(t.Context(), "describe", "a\x1b[2J").want(t, 1, "", "harness error: unknown_harness: no a\ufffd[2J\n  → look\n")
	invoke(t.Context(), "describe", "a", "--json").want(t, 1, "", `{"schema_version":1,"error":"no a","code":"unknown_harness","hint":"look"}`+"\n")
	invoke(t.Context(), "--socket", "absent", "list").want(t, 1, "", "harness daemon not running: no daemon listens on /")
	invoke(t.Context(), "--socket", "absent", "daemon", "stop").want(t, 1, "", "\n  → there is nothing to stop\n")
}

func TestJSONShapes(t *testing.T) {
	s := scripted(t)
	api.List.Handle(s, func(context.Context, api.ListRequest) ([]api.Harness, error) { return nil, nil })
	api.Rows.Handle(s, func(context.Context, api.RowsRequest) ([]api.Row, error) { return nil, nil })
	api.CaptureScreen.Handle(s, func(context.Context, api.NameRequest) (api.Capture, error) {
		return api.Capture{Name: "a", Text: "<\u009b£>"}, nil
	})
	invoke(t.Context(), "--json").want(t, 0, "[]\n", "")
	t.Setenv("HARNESS_JSON", "on")
	invoke(t.Context(), "capture", "a").want(t, 0, "{\n  \"schema_version\": 1,\n  \"name\": \"a\",\n  \"text\": \"<\\u009b£>\"\n}\n", "")
	invoke(t.Context(), "list", "--json=false").want(t, 0, "no harnesses\n", "")
}

func TestNamesInsideAProject(t *testing.T) {
	s := scripted(t)
	// The rest of the file is broken, which must not keep a member from being stopped.
	if err := os.WriteFile("harness.toml", []byte("[project]\nname = \"api\"\n[harness.web]\nnope = 1\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	fleet := []api.Harness{{Name: "api/web"}, {Name: "reviewer"}, {Name: "site/web"}, {Name: "htop-9k2p", Scratch: true}, {Name: "night-work"}}
	api.List.Handle(s, func(_ context.Context, in api.ListRequest) ([]api.Harness, error) {
		return slices.DeleteFunc(slices.Clone(fleet), func(h api.Harness) bool { return in.Names != nil && !slices.Contains(in.Names, h.Name) }), nil
	})
	api.Stop.Handle(s, func(_ context.Context, in api.LifecycleRequest) (api.Transition, error) {
		return api.Transition{Harness: api.Harness{Name: in.Name, State: api.Stopped}}, nil
	})
	for typed, want := range map[string]string{
		"web": "api/web", "site/web": "site/web", "/reviewer": "reviewer", "htop-9k2p": "htop-9k2p", "night-work": "api/night-work",
	} {
		invoke(t.Context(), "stop", typed).want(t, 0, "○ "+want+" → stopped\n", "")
	}
	invoke(t.Context(), "__completeNoDesc", "stop", "web", "").want(t, 0, "/reviewer\nsite/web\nhtop-9k2p\n/night-work\n:4\n", "")
}

func TestAllReportsEachAndKeepsOrderInJSON(t *testing.T) {
	api.All.Handle(scripted(t), func(_ context.Context, _ api.AllRequest, send func(api.Progress) error) error {
		for _, p := range []api.Progress{
			{Names: []string{"a", "b"}},
			{Done: &api.Transition{Harness: api.Harness{Name: "b", State: api.Failed}}, Error: problem.New(api.CodeStartFailed, "b: no such program")},
			{Done: &api.Transition{Harness: api.Harness{Name: "a", State: api.Running}}},
		} {
			if err := send(p); err != nil {
				return err
			}
		}
		return nil
	})
	invoke(t.Context(), "start", "--all").want(t, 1, "● a → running\n", "start_failed: b: no such program")
	var harnesses []api.Harness
	got := invoke(t.Context(), "start", "--all", "--json")
	if err := json.Unmarshal([]byte(got.stdout), &harnesses); err != nil || len(harnesses) != 2 || harnesses[0].Name != "a" || got.code != 1 {
		t.Errorf("got %+v: %v", got, err)
	}
}

func TestQueuedRunIsFollowedAcrossARestart(t *testing.T) {
	s, three := scripted(t), 3
	api.Trigger.Handle(s, func(context.Context, api.TriggerRequest) (api.Triggered, error) {
		return api.Triggered{Name: "job", Decision: api.Queued, Firing: 9}, nil
	})
	api.AwaitRun.Handle(s, func(_ context.Context, in api.AwaitRequest) (api.Run, error) {
		if in.Firing != 9 {
			return api.Run{}, problem.New(api.CodeUnknownRun, "another firing")
		}
		return api.Run{ID: 4, Outcome: ledger.Failed, ExitCode: &three}, nil
	})
	var restarted atomic.Bool
	api.FollowLogs.Handle(s, func(_ context.Context, in api.LogsRequest, send func(api.LogsReply) error) error {
		if in.Run == 4 && restarted.Swap(true) {
			return send(api.LogsReply{Text: "one\ntwo\n"})
		}
		_ = send(api.LogsReply{Text: "one\n"})
		return problem.New(api.CodeDaemonLost, "restarting")
	})
	invoke(t.Context(), "trigger", "job", "--wait").want(t, 3, "one\ntwo\n", "job → failed · run #4 · exit 3")
}

func TestRunExitCodes(t *testing.T) {
	zero, signal, seven := 0, -1, 7
	for _, c := range []struct {
		run  api.Run
		want int
	}{
		{api.Run{Outcome: ledger.Success, ExitCode: &zero}, 0},
		{api.Run{Outcome: ledger.Failed, ExitCode: &seven}, 7},
		{api.Run{Outcome: ledger.Failed, ExitCode: &zero}, 1},
		{api.Run{Outcome: ledger.Failed, ExitCode: &signal}, 1},
		{api.Run{Outcome: ledger.TimedOut, ExitCode: &seven}, 124},
		{api.Run{Outcome: ledger.Skipped}, 75},
		{api.Run{Outcome: ledger.Cancelled}, 1},
	} {
		if got := runExitCode(&c.run); got != c.want {
			t.Errorf("%+v: got %d, want %d", c.run, got, c.want)
		}
	}
}

func TestInterruptExits130(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	api.Wait.Handle(scripted(t), func(ctx context.Context, _ api.WaitRequest) (api.Harness, error) {
		interrupt()
		<-ctx.Done()
		return api.Harness{}, ctx.Err()
	})
	if got := invoke(ctx, "wait", "a", "--for", "idle"); got != (outcome{code: exitInterrupted}) {
		t.Errorf("got %+v", got)
	}
}

func TestWaitingMarker(t *testing.T) {
	h := api.Harness{Name: "stuck", State: api.Running, Waiting: true, WaitingFor: "y/n prompt", IdleMS: 252_000}
	const marker = "⏸ waiting for input (y/n prompt) · screen idle 4m12s"
	for terminal, want := range map[bool]string{false: "● running " + marker, true: "\n  " + marker + "\n"} {
		if got := string(harnessTable([]api.Row{api.RowOf(&h)}, false, terminal, time.Now()).Render(nil, 0)); !strings.Contains(got, want) {
			t.Errorf("no %q in:\n%s", want, got)
		}
	}
}

func TestEveryVerbHasHelpAndAnExample(t *testing.T) {
	var visit func(*cobra.Command)
	visit = func(cmd *cobra.Command) {
		if !cmd.Hidden && (cmd.Short == "" || cmd.Example == "" && !cmd.HasSubCommands()) {
			t.Errorf("%s has no summary or no example", cmd.CommandPath())
		}
		for _, child := range cmd.Commands() {
			visit(child)
		}
	}
	visit(Command())
}

func TestHelpShowsASwitchByItsNameAlone(t *testing.T) {
	stop, _, _ := Command().Find([]string{"stop"})
	if help := stop.UsageString(); !strings.Contains(help, "-a, --all  ") || !strings.Contains(help, "--json  ") || strings.Contains(help, "false") {
		t.Error(help)
	}
}

func TestEverySettingHasItsFlag(t *testing.T) {
	settings, err := config.ResolveSettings(nil, func(string) string { return "" }, nil, paths.New("/home", "/state", ""))
	cmd, _, _ := Command().Find([]string{"daemon", "run"})
	if err != nil || len(settings.List) == 0 {
		t.Fatal(settings, err)
	}
	for _, setting := range settings.List {
		if setting.Flag != "" && cmd.Flag(setting.Flag) == nil {
			t.Errorf("no flag --%s", setting.Flag)
		}
	}
}
