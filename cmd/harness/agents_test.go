package main

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"harness/internal/agent/agenttest"
	"harness/internal/config"
	"harness/systemd/systemdtest"
)

// TestRealAgents runs the real agent CLIs under harness, against the mock model: `make test-agents`.
// The scripts of testdata/agents name their agent. Those of testdata/agents/each run once for every agent that is
// installed, as $KIND, and [kind:NAME] picks out one. Beside the commands of TestScripts, they have mock.
func TestRealAgents(t *testing.T) {
	programs := os.Getenv("HARNESS_TEST_AGENTS")
	if programs == "" {
		t.Skip("run `make test-agents`")
	}
	interfaces, err := net.Interfaces()
	outward := func(i net.Interface) bool { return i.Flags&net.FlagUp != 0 && i.Flags&net.FlagLoopback == 0 }
	if err != nil || !systemdtest.Private() || slices.ContainsFunc(interfaces, outward) {
		t.Fatal("real agents run only beside a private manager, with no network but loopback: run `make test-agents` as root")
	}
	testscript.Run(t, agentParams(t, "testdata/agents/*.txtar", programs, ""))
	for _, kind := range []config.Kind{
		config.KindClaudeCode, config.KindCodex, config.KindOpencode, config.KindCrush, config.KindPi, config.KindGemini,
	} {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			testscript.Run(t, agentParams(t, "testdata/agents/each/*.txtar", programs, kind))
		})
	}
}

func agentParams(t *testing.T, pattern, programs string, kind config.Kind) testscript.Params {
	p := params(t, pattern)
	p.Deadline = time.Now().Add(9 * time.Minute)
	p.Cmds["mock"] = mock
	p.Setup = func(env *testscript.Env) error {
		// No agent that is installed on this machine comes before the pinned ones.
		ours, _, _ := strings.Cut(env.Getenv("PATH"), ":")
		env.Setenv("PATH", programs+":"+ours+":/usr/bin:/bin")
		env.Setenv("KIND", string(kind))
		model := &mockModel{Model: agenttest.NewModel(), programs: programs}
		env.Values[mockKey{}] = model
		env.Defer(model.Close)
		setUp(t, env)
		return nil
	}
	common := p.Condition
	p.Condition = func(name string) (bool, error) {
		if kinds, ok := strings.CutPrefix(name, "kind:"); ok {
			return slices.Contains(strings.Split(kinds, ","), string(kind)), nil
		}
		return common(name)
	}
	return p
}

type mockKey struct{}

// mockModel is one script's model server.
type mockModel struct {
	*agenttest.Model
	programs string
	reached  <-chan struct{}
	release  func()
}

// mock steers the model, which answers a prompt by running `cat notes.txt` and then saying agenttest.ModelAnswer.
//
//	mock use KIND [plan]  point an agent at it: writes its settings, $WORK/KIND.env for env_file, and the git directory
//	                      $WORK/project with notes.txt; sets $MODEL and $MOCK_URL. With plan, claude-code has a subscription
//	mock command TEXT     ask for this shell command instead
//	mock serve MODEL      have this model answer, whichever is asked for
//	mock loop             answer a tool's result with the same call again, for ever
//	mock hold             keep back the reply that would end a turn
//	mock reached          wait until a reply is being kept back
//	mock release          send it
//	mock limit DURATION   refuse every call: the plan is spent for this long
//	mock fail STATUS      refuse every call with this HTTP status
//	mock recover          stop refusing
//	mock requests         print the body of each call so far, on a line of its own
func mock(ts *testscript.TestScript, _ bool, args []string) {
	m := ts.Value(mockKey{}).(*mockModel)
	switch args[0] {
	case "use":
		m.use(ts, config.Kind(args[1]), slices.Contains(args, "plan"))
	case "command":
		m.SetCommand(args[1])
	case "serve":
		m.Serve(args[1])
	case "loop":
		m.Loop()
	case "hold":
		m.reached, m.release = m.Hold()
	case "reached":
		select {
		case <-m.reached:
		case <-time.After(2 * systemdtest.Patience):
			ts.Fatalf("no turn came to its last reply, after %d calls", len(m.Requests()))
		}
	case "release":
		m.release()
	case "limit":
		wait, err := time.ParseDuration(args[1])
		ts.Check(err)
		m.Limit(time.Now().Add(wait))
	case "fail":
		status, err := strconv.Atoi(args[1])
		ts.Check(err)
		m.Fail(status)
	case "recover":
		m.Recover()
	case "requests":
		for _, request := range m.Requests() {
			fmt.Fprintln(ts.Stdout(), strings.ReplaceAll(request.Body, "\n", ""))
		}
	default:
		ts.Fatalf("mock cannot %s", args[0])
	}
}

func (m *mockModel) use(ts *testscript.TestScript, kind config.Kind, plan bool) {
	if _, err := os.Stat(filepath.Join(m.programs, kind.Executable())); err != nil {
		if kind == config.KindClaudeCode || kind == config.KindCodex {
			ts.Fatalf("%v", err)
		}
		ts.Value(skipKey{}).(testscript.T).Skip(string(kind) + " is not installed")
	}
	setup, err := m.Configure(kind, ts.Getenv("HOME"))
	ts.Check(err)
	variables := strings.Join(setup.Env, "\n") + "\n"
	if plan {
		variables = strings.Replace(variables, "ANTHROPIC_API_KEY", "CLAUDE_CODE_OAUTH_TOKEN", 1)
	}
	ts.Setenv("MODEL", setup.Model)
	ts.Setenv("MOCK_URL", m.URL)
	project := filepath.Join(ts.Getenv("WORK"), "project")
	ts.Check(exec.Command("git", "init", "--quiet", project).Run())
	ts.Check(os.WriteFile(filepath.Join(project, "notes.txt"), []byte("ship on Friday\n"), 0o600))
	ts.Check(os.WriteFile(filepath.Join(ts.Getenv("WORK"), string(kind)+".env"), []byte(variables), 0o600))
}
