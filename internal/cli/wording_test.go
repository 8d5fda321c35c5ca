package cli

import (
	"bytes"
	"context"
	"os"
	"strings"
	"testing"

	"harness/internal/api"
	"harness/internal/problem"
	"harness/internal/ui"
	"harness/internal/workflow"
)

func TestEveryHintNamesTheHost(t *testing.T) {
	var said bytes.Buffer
	a := newApp()
	a.hostFlag, a.errs = "far", &ui.Output{Writer: &said}
	a.report(problem.New(api.CodeDraining, "drained").Fix("lift it: harness undrain a; then harness start a"))
	a.warn("harness web is odd; see why: harness check")
	a.note(a.hint("to apply: harness daemon install && harness daemon restart"))
	const want = `harness error: draining: drained
  → lift it: harness -H far undrain a; then harness -H far start a
harness warning: harness web is odd; see why: harness -H far check
harness: to apply: harness -H far daemon install && harness -H far daemon restart
`
	if said.String() != want {
		t.Errorf("got\n%s", &said)
	}
}

func TestAWorkflowShowsWhatItsAgentSays(t *testing.T) {
	var said bytes.Buffer
	r := &flowReporter{app: &app{errs: &ui.Output{Writer: &said}}}
	r.Event(workflow.Event{Kind: workflow.StepStarted})
	r.Event(workflow.Event{Kind: workflow.StepEvent, Event: &api.RunEvent{Type: api.AssistantMessage, Text: "says first the tests"}})
	r.Event(workflow.Event{Kind: workflow.StepEvent, Event: &api.RunEvent{Type: api.ToolCallStarted, Text: "verify make"}})
	if want := "  says first the tests\n  verify make\n"; said.String() != want {
		t.Errorf("got %q", &said)
	}
}

func TestPipedTextReadsAsAFileDoes(t *testing.T) {
	for _, saved := range []string{"{}", "\ufeff{}", "\xff\xfe{\x00}\x00"} {
		path := t.TempDir() + "/saved"
		if err := os.WriteFile(path, []byte(saved), 0o600); err != nil {
			t.Fatal(err)
		}
		in, err := os.Open(path)
		if err != nil {
			t.Fatal(err)
		}
		defer in.Close()
		a := &app{in: in}
		prompt, promptErr := a.readPrompt(t.Context(), []string{"-"})
		event, eventErr := a.readEvent(t.Context(), path)
		if prompt != "{}" || string(event) != "{}" {
			t.Errorf("%q is the prompt %q (%v) and the event %q (%v)", saved, prompt, promptErr, event, eventErr)
		}
	}
}

func TestADaemonThatStopsUnderAVerbIsNotStartedAgain(t *testing.T) {
	var asked []string
	api.Restart.Handle(scripted(t), func(_ context.Context, in api.LifecycleRequest) (api.Transition, error) {
		if asked = append(asked, in.Name); in.Name == "b" {
			return api.Transition{}, problem.New(api.CodeDaemonDown, "gone")
		}
		return api.Transition{Harness: api.Harness{Name: in.Name, State: api.Running}}, nil
	})
	t.Setenv("HARNESS_MANAGER", "none") // so that an attempt to start one fails
	invoke(t.Context(), "restart", "a", "b").want(t, 1, "● a → running\n", "daemon not running: gone")
	if got := strings.Join(asked, " "); got != "a b" {
		t.Errorf("restarted %s", got)
	}
}
