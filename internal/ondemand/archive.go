// Package ondemand turns a request into a run, and a run into its result and its events.
//
// The ledger is the truth about which runs exist. A request's identity is the EventID of its record,
// so it is stored in the same line that admits the run. Its text is only ever in the run's own files.
package ondemand

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"harness/internal/agent"
	"harness/internal/api"
	"harness/internal/history"
	"harness/internal/logs"
	"harness/internal/paths"
	"harness/internal/problem"
	"harness/internal/redact"
	"harness/ledger"
)

// Archive reads runs from the ledger and their files. It needs no daemon.
type Archive struct {
	Layout  paths.Layout
	History *history.History
}

// storedVersion is the format of a run's request file, and of a queued request's.
const storedVersion = 1

// stored is a request and its origin. A run's request file holds it, less the text.
type stored struct {
	Version int            `json:"version"`
	Request api.RunRequest `json:"request"`
	Origin  *Origin        `json:"origin,omitempty"`
}

// Origin is who asked for a run over the HTTP API.
type Origin struct {
	Caller       string `json:"caller"` // the name of the key
	Tenant       string `json:"tenant"`
	Conversation string `json:"conversation"`
	AgentID      string `json:"agent_id,omitempty"`
}

func (a Archive) path(ref api.RunRef, file paths.RunFile) string {
	return a.Layout.Run(ref.Name, ref.ID, file)
}

// store writes a run's request, and its prompt both as it is and as it may be shown.
func (a Archive) store(ref api.RunRef, request []byte, text, shownPrompt string) error {
	err := os.MkdirAll(a.Layout.RunDir(ref.Name), 0o700)
	if err == nil {
		err = os.WriteFile(a.path(ref, paths.RunRequest), request, 0o600)
	}
	if err == nil && text != "" {
		err = cmp.Or(os.WriteFile(a.path(ref, paths.RunText), []byte(text), 0o600),
			os.WriteFile(a.path(ref, paths.RunPrompt), []byte(shownPrompt+"\n"), 0o600))
	}
	if err != nil {
		return fmt.Errorf("store the request: %w", err)
	}
	return nil
}

// asked reads a run's request. found is false for one that had none, or has lost it.
func (a Archive) asked(ref api.RunRef) (s stored, found bool) {
	data, err := os.ReadFile(a.path(ref, paths.RunRequest))
	return s, err == nil && json.Unmarshal(data, &s) == nil && s.Version == storedVersion
}

// discard deletes a run's files, the request last: it is how a sweep finds the rest.
func (a Archive) discard(ref api.RunRef) error {
	for _, file := range []paths.RunFile{paths.RunLog, paths.RunStream, paths.RunActivity, paths.RunPrompt, paths.RunText, paths.RunRequest} {
		if err := logs.Remove(a.path(ref, file)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// Prompt is the first limit bytes of what an on-demand run was asked, masked.
func (a Archive) Prompt(ref api.RunRef, limit int64) string {
	file, err := os.Open(a.path(ref, paths.RunPrompt))
	if err != nil {
		return ""
	}
	defer file.Close()
	text, _ := io.ReadAll(io.LimitReader(file, limit)) // what was read is still worth showing
	return strings.TrimSuffix(strings.ToValidUTF8(string(text), ""), "\n")
}

// wholePrompt allows for masks that are longer than what they hide.
const wholePrompt = 2 * api.MaxPromptBytes

// Show returns a run as it stands.
func (a Archive) Show(_ context.Context, ref api.RunRef) (api.RunResult, error) {
	run, err := a.History.Record(ref.Name, ref.ID)
	if err != nil {
		return api.RunResult{}, err
	}
	asked, found := a.asked(ref)
	result := api.RunResult{Run: run, Prompt: a.Prompt(ref, wholePrompt), Pruned: run.LogPruned && !found}
	for _, arg := range asked.Request.Argv {
		result.Argv = append(result.Argv, redact.String(arg))
	}
	var last agent.Event
	answered := false
	if err := a.activity(ref, func(e agent.Event) bool {
		result.Pruned = false
		if e.Action == agent.ActionUserMessage && result.Prompt == "" {
			result.Prompt = e.Text
		} else if e.Action == agent.ActionResult && !e.Ambiguous {
			last, answered = e, true
		}
		return true
	}); err != nil {
		return api.RunResult{}, err
	}
	if !answered || last.Error {
		result.Output, err = a.History.Printed(run, api.MaxOutputTail)
		return result, err
	}
	result.Answer = last.Text
	if schema := asked.Request.OutputSchema; schema != "" {
		if err := conforms(last.Structured, schema); err != nil {
			result.SchemaError = logs.Clean(err.Error())
		} else {
			result.Structured = json.RawMessage(last.Structured)
		}
	}
	return result, nil
}

func (a Archive) activity(ref api.RunRef, each func(agent.Event) bool) error {
	if err := agent.ScanActivity(a.path(ref, paths.RunActivity), 0, each); err != nil {
		return fmt.Errorf("read the activity of %s: %w", ref, err)
	}
	return nil
}

func compileSchema(text string) (*jsonschema.Resolved, error) {
	var schema jsonschema.Schema
	if err := json.Unmarshal([]byte(text), &schema); err != nil {
		return nil, err
	}
	return schema.Resolve(nil) // with no loader, a reference to another document is an error
}

func conforms(answer, schema string) error {
	var value any
	if json.Unmarshal([]byte(answer), &value) != nil {
		return errors.New("the answer is not a JSON object or array")
	}
	compiled, err := compileSchema(schema)
	if err != nil {
		return err
	}
	return compiled.Validate(value)
}

// Events sends the events that a run has had so far, and the terminal one if it has ended.
func (a Archive) Events(ref api.RunRef, send func(api.RunEvent) error) error {
	run, err := a.History.Record(ref.Name, ref.ID)
	if err != nil {
		return err
	}
	t, err := a.recorded(run, send)
	if err != nil || run.Open() {
		return err
	}
	return send(t.end(run, a.printedInstead(run, t)))
}

// recorded sends what a run's activity file holds now, and returns the translator to go on with.
func (a Archive) recorded(run ledger.Run, send func(api.RunEvent) error) (*translator, error) {
	ref := api.RefOf(run)
	prompt := a.Prompt(ref, wholePrompt)
	if gone := run.LogPruned && prompt == ""; gone {
		if err := a.activity(ref, func(agent.Event) bool { gone = false; return false }); err != nil || gone {
			return nil, cmp.Or(err, pruned(ref))
		}
	}
	t := &translator{run: ref.String()}
	sendErr := send(t.start(run, prompt))
	err := a.activity(ref, func(e agent.Event) bool {
		if event, isNew := t.next(e); isNew && sendErr == nil {
			sendErr = send(event)
		}
		return sendErr == nil
	})
	return t, cmp.Or(sendErr, err)
}

// printedInstead is the output of a program that gives no answer as an agent does.
func (a Archive) printedInstead(run ledger.Run, t *translator) string {
	if t.answered || run.Outcome != ledger.Success {
		return ""
	}
	text, _ := a.History.Printed(run, api.MaxOutputTail) // the stream must end, with or without it
	return text
}

func pruned(ref api.RunRef) error {
	return problem.Newf(api.CodeRunPruned, "the files of %s have been pruned", ref).Fix("see its record: harness show " + ref.String())
}
