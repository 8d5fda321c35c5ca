package workflow

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"harness/internal/api"
	"harness/internal/runner/runnertest"
	"harness/ledger"
)

// play fails the command "false" and a prompt with FAIL<attempt>. A prompt with GIVE hands on v.
func play(request api.RunRequest) api.RunResult {
	result := runnertest.Ended(ledger.Success)
	if request.Argv != nil {
		if request.Argv[0] == "false" {
			result.Run.Outcome = ledger.Failed
		}
		return result
	}
	_, rest, _ := strings.Cut(request.Text, "in attempt ")
	outcome, gives := "passed", ""
	if strings.Contains(rest, "FAIL"+rest[:1]) {
		outcome = "failed"
	}
	if strings.Contains(rest, "GIVE") {
		gives = `"v":"try ` + rest[:1] + `"`
	}
	result.Structured = fmt.Appendf(nil, `{"outcome":%q,"gives":{%s}}`, outcome, gives)
	result.Run.Sessions, result.Run.Cost, result.Run.DurationMS = []ledger.Session{{ID: "s"}}, new(0.01), 10
	return result
}

// transcript is a walk in brief.
type transcript []string

func (s *transcript) Event(e Event) {
	switch e.Kind {
	case StepFinished:
		*s = append(*s, map[bool]string{false: "✓", true: "✗"}[*e.Failed]+e.Path)
	case NodeSkipped:
		*s = append(*s, "○"+e.Path)
	case GroupRepeating:
		*s = append(*s, "↺"+e.Path)
	case HandoffIncomplete, TransitionRefused, Warning:
		*s = append(*s, e.Code+e.Moment+e.Reason+strings.Join(e.Missing, ",")+"!")
	case GroupLeft:
		if *e.Exhausted {
			*s = append(*s, "exhausted:"+e.Path)
		}
	}
}

func (s *transcript) End(e Ending) error {
	if e.Kind == FlowPaused {
		*s = append(*s, fmt.Sprintf("paused:%d", e.Reached))
	} else {
		*s = append(*s, fmt.Sprintf("%t:%d/%d/%d/%d", *e.Clean, *e.Ran, e.Failed, e.Skipped, e.Retreats))
	}
	return nil
}

// walk begins a flow run in dir, or resumes the one that is there.
func walk(t *testing.T, dir string, settings Settings, daemon *runnertest.Daemon) (string, error) {
	t.Helper()
	state, err := Open(dir, "latest")
	if latest(dir) == "latest" {
		state, err = Create(dir, settings, Agent{}, nil)
	}
	if err != nil {
		t.Fatal(err)
	}
	defer state.Close()
	if err := state.Same(settings); err != nil {
		t.Fatal(err)
	}
	var seen transcript
	_, err = (&Walk{Settings: settings, Daemon: daemon, State: state, Report: &seen, Env: os.Environ()}).Run(t.Context())
	return strings.Join(seen, " "), err
}

func TestAStepThatMakesWhatAPatternDeniesStopsTheFlowUntilItIsGone(t *testing.T) {
	settings := Settings{Workspace: t.TempDir(), Flow: mustParse(t, document("{id: s, repeat: {max: 2}, nodes: [{id: a, run: {scope: ['*.lock=denied']}}]}"))}
	made, dir := filepath.Join(settings.Workspace, "new.lock"), t.TempDir()
	daemon := &runnertest.Daemon{Play: func(request api.RunRequest) api.RunResult {
		if err := os.WriteFile(made, nil, 0o600); err != nil {
			t.Error(err)
		}
		return play(request)
	}}
	for range 2 { // a resume does not take it for a file that was always there
		_, err := walk(t, dir, settings, daemon)
		wantError(t, "the walk", err, "r.s.a made what its write scope denies: "+made)
	}
	if err := os.Remove(made); err != nil {
		t.Fatal(err)
	}
	if seen, err := walk(t, dir, settings, daemon); err != nil || seen != "✓r.s.a true:1/0/0/0" || len(daemon.Requests()) != 1 {
		t.Errorf("%s, %v, after %d runs", seen, err, len(daemon.Requests()))
	}
}

func shell(script string) []Hook {
	return []Hook{{On: "transition", Command: []string{"sh", "-c", script}}}
}

func TestWalk(t *testing.T) {
	const fail = "run: {kind: command, command: [false]}"
	twice := func(nodes string) string { return "{id: s, repeat: {max: 2}, " + nodes + "}" }
	card, _ := parseCard(smallCard)
	for name, c := range map[string]struct {
		nodes    string
		settings Settings
		want     string
	}{
		"a failure skips what needs it": {nodes: "{id: a, " + fail + "}, {id: s, needs: [a], nodes: [{id: x}]}, {id: b}, {id: c, needs: [s]}",
			want: "step-command! ✗r.a ✓r.b ○r.s ○r.s.x ○r.c false:2/1/2/0"},
		"inner sections restart": {nodes: twice("nodes: [" + twice("nodes: [{id: a, run: {prompt: FAIL1}}]") + ", {id: b, run: {prompt: FAIL1}}]"),
			want: "✗r.s.s.a ↺r.s.s ✓r.s.s.a ✗r.s.b ↺r.s ✗r.s.s.a ↺r.s.s ✓r.s.s.a ✓r.s.b true:6/3/0/3"},
		"attempts run out":                 {nodes: twice("nodes: [{id: a, run: {prompt: FAIL1 FAIL2}}]"), want: "✗r.s.a ↺r.s ✗r.s.a exhausted:r.s false:2/2/0/1"},
		"a missing handoff is not retried": {nodes: twice("gives: [v, w], nodes: [{id: a, run: {prompt: GIVE}}]"), want: "✓r.s.a w! false:1/0/0/0"},
		"a refused entry is not retried": {nodes: twice("nodes: [{id: a}]"), settings: Settings{Hooks: shell(`grep -q '"r.s"' || exit 0; echo '{"reason":"no"}'; exit 2`)},
			want: "enterno! ○r.s.a false:0/0/1/0"},
		"a refused leave is": {nodes: twice("nodes: [{id: a}]"), settings: Settings{Hooks: shell(`grep -q '"r.s","moment":"leave","attempt":1' || exit 0; echo why >&2; exit 2`)},
			want: "✓r.s.a leavewhy! ↺r.s ✓r.s.a true:2/0/0/1"},
		"a hook that fails refuses": {nodes: "{id: a}", settings: Settings{Hooks: shell("exit 1")}, want: "entersh failed: exit status 1! ○r.a false:0/0/1/0"},
		"so does one that floods":   {nodes: "{id: a}", settings: Settings{Hooks: shell("yes")}, want: "entersh printed more than 16 KiB! ○r.a false:0/0/1/0"},
		"context stays in the workspace": {nodes: "{id: a, run: {context: [/etc]}}, {id: b, run: {context: [..]}}, {id: c, run: {context: [.]}}",
			want: "context-refused! ✗r.a context-refused! ✗r.b step-context! ✗r.c false:3/3/0/0"},
		"time runs out":                   {nodes: "{id: a}, {id: b}, {id: c}", settings: Settings{MaxDurationMS: 15}, want: "✓r.a ✓r.b flow-budget! ✗r.c false:3/1/0/0"},
		"a pause comes before the budget": {nodes: "{id: a}, {id: b, run: {kind: operator, prompt: x}}", settings: Settings{MaxCostMicros: 1}, want: "✓r.a paused:2"},
		"a card stops a step between turns": {nodes: "{id: a}, {id: b}", settings: Settings{Card: card, MaxCostMicros: 500},
			want: "step-stopped! ✗r.a flow-budget! ✗r.b false:2/2/0/0"},
		"so does a token limit": {nodes: "{id: a}", settings: Settings{MaxOutputTokens: 100}, want: "step-stopped! ✗r.a false:1/1/0/0"},
	} {
		t.Run(name, func(t *testing.T) {
			c.settings.Flow, c.settings.Workspace = mustParse(t, document(c.nodes)), t.TempDir()
			daemon := &runnertest.Daemon{Play: play, Events: []api.RunEvent{
				{Type: api.UsageDelta, Payload: api.RunPayload{Model: "small", TurnUsage: &api.TurnUsage{CompletionTokens: 100}}}, {Type: api.ToolCallCompleted},
			}}
			if got, err := walk(t, t.TempDir(), c.settings, daemon); got != c.want || err != nil {
				t.Errorf("got  %s, %v\nwant %s", got, err, c.want)
			}
		})
	}
}

const retreating = `{id: s, repeat: {max: 2}, gives: [v], nodes: [{id: a, run: {prompt: GIVE}}, {id: c, run: {kind: command, command: [true]}}, {id: b, run: {prompt: FAIL1}}]},
	{id: t, nodes: [{id: d, run: {prompt: Last., context: [notes]}}]}`

// A client that dies at any call, even with half a line written, makes the same runs as one that lives.
func TestResumeFromEveryPoint(t *testing.T) {
	var whole []api.RunRequest
	var want string
	for lives := -1; ; lives++ {
		dir, workspace := t.TempDir(), t.TempDir()
		settings := Settings{Flow: mustParse(t, document(retreating)), Input: "Task.", Workspace: workspace, MaxCostMicros: million}
		if err := os.WriteFile(workspace+"/notes", []byte("\ufeffnoted\n"), 0o600); err != nil {
			t.Fatal(err)
		}
		daemon := &runnertest.Daemon{Play: func(request api.RunRequest) api.RunResult {
			if strings.Contains(request.Text, "Last.") {
				os.Remove(workspace + "/notes")
			}
			return play(request)
		}}
		daemon.KillAfter(lives)
		got, err := walk(t, dir, settings, daemon)
		if lives >= 0 && err == nil {
			break
		} else if errors.Is(err, runnertest.ErrKilled) {
			path := filepath.Join(dir, latest(dir)+stateSuffix)
			data, _ := os.ReadFile(path)
			if err := os.WriteFile(path, append(data, `{"at":".r.1`...), 0o600); err != nil {
				t.Fatal(err)
			}
			daemon.KillAfter(-1)
			got, err = walk(t, dir, settings, daemon)
		}
		requests := daemon.Requests()
		for i := range requests {
			requests[i].Key, requests[i].Workdir = "", ""
		}
		if lives < 0 {
			whole, want = requests, got
		}
		if diff := cmp.Diff(whole, requests); diff != "" || got != want || err != nil {
			t.Fatalf("killed after %d calls: %s, %v\n%s", lives, got, err, diff)
		}
	}
	if len(whole) != 7 || whole[2].Continue.ID != 1 || whole[3].Continue != nil || whole[5].Continue.ID != 4 || whole[6].Continue != nil {
		t.Errorf("the conversations are wrong: %+v", whole)
	}
	const message = "Task.\n\nYou are at step r.t.d, in attempt 1 of 1 of section r.t.\n\nEarlier sections handed on:\nv: try 2\n\nLast.\n\n<file path=\"notes\">\nnoted\n</file>\n"
	if last := whole[6]; !strings.HasPrefix(last.Text, message) || last.MaxCostUSD != 0.96 {
		t.Errorf("the last step gets $%g and\n%s", last.MaxCostUSD, last.Text)
	}
}

func TestOnlyFinishedJournalsArePruned(t *testing.T) {
	flow, err := Load("testdata/v1/flow.yaml")
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS("testdata/v1")); err != nil {
		t.Fatal(err)
	}
	kept := func(before time.Time) bool {
		prune(dir, before)
		return latest(dir) != "latest"
	}
	later := time.Now().AddDate(100, 0, 0)
	if !kept(later) {
		t.Fatal("a paused flow was pruned")
	}
	for range 2 { // a finished flow can be resumed, to see it again
		if _, err := walk(t, dir, Settings{Flow: flow, Input: "Bump it.", Workspace: "/srv/repo"}, &runnertest.Daemon{Play: play}); err != nil {
			t.Fatal(err)
		}
	}
	if !kept(time.Now().Add(-keepFinished)) || kept(later) {
		t.Error("want a finished flow kept until its time, and no longer")
	}
}

// The sample was written by format version 1, and must resume in every release.
func TestResumeVersion1(t *testing.T) {
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS("testdata/v1")); err != nil {
		t.Fatal(err)
	}
	flow, err := Load("testdata/v1/flow.yaml")
	if err != nil {
		t.Fatal(err)
	}
	daemon := &runnertest.Daemon{Play: play}
	got, err := walk(t, dir, Settings{Flow: flow, Input: "Bump it.", Workspace: "/srv/repo"}, daemon)
	if want := "✓r.s.edit step-command! ✗r.s.test ↺r.s ✓r.s.edit ✓r.s.test ✓r.ship ✓r.tell true:6/1/0/1"; got != want || err != nil {
		t.Errorf("got %s, %v", got, err)
	}
	if requests := daemon.Requests(); len(requests) != 1 || !strings.Contains(requests[0].Text, "version: 1.2") {
		t.Errorf("the resume asked for %+v", requests)
	}
}

func TestSettingsAreTheSameHoweverTheyWereEscaped(t *testing.T) {
	state := &State{}
	state.head.Settings = map[string]json.RawMessage{"model": json.RawMessage(`"caf\u00e9"`)}
	stored, err := Settings{}.fields()
	if err != nil {
		t.Fatal(err)
	}
	maps.Copy(state.head.Settings, stored)
	if err := state.Same(Settings{Model: "café"}); err != nil {
		t.Error(err)
	}
	wantError(t, "another model", state.Same(Settings{Model: "cafe"}), "its model setting has changed")
}
