package workflow

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"harness/internal/api"
	"harness/internal/config/tomldoc"
)

const (
	maxCommandOutput = 16 << 10
	maxUnheard       = 32 // commands
)

// answerTool is the call by which claude-code gives its structured answer.
const answerTool = "StructuredOutput"

// answer is how an llm step ends.
type answer struct {
	Outcome string                     `json:"outcome"`
	Note    string                     `json:"note"`
	Gives   map[string]json.RawMessage `json:"gives"`
}

// answerSchema describes answer. OpenAI's strict form has no optional key: null stands for one left out.
func answerSchema(gives []string, strict bool) string {
	const outcome = `"outcome":{"type":"string","enum":["passed","failed"]}`
	value := `{"description":"a value to hand on"}`
	if strict {
		value = `{"type":["string","null"]}`
	}
	var names, properties []string
	for _, name := range gives {
		quoted, _ := json.Marshal(name) // a string cannot fail
		names, properties = append(names, string(quoted)), append(properties, string(quoted)+":"+value)
	}
	if strict {
		return fmt.Sprintf(`{"type":"object","properties":{%s,"note":%s,"gives":{"type":"object","properties":{%s},"required":[%s],"additionalProperties":false}},"required":["outcome","note","gives"],"additionalProperties":false}`,
			outcome, value, strings.Join(properties, ","), strings.Join(names, ","))
	}
	return fmt.Sprintf(`{"type":"object","properties":{%s,"note":{"type":"string"},"gives":{"type":"object","properties":{%s}}},"required":["outcome"]}`,
		outcome, strings.Join(properties, ","))
}

// message is what an llm step says to the agent.
func (w *Walk) message(a *attempt, step *Node) (string, error) {
	parts := slices.Clone(a.unheard[max(len(a.unheard)-maxUnheard, 0):])
	parts = append(parts, w.Input, fmt.Sprintf("You are at step %s, in attempt %d of %d of section %s.", step.Path, a.number, a.section.Attempts, a.section.Path))
	if len(a.handoffs) > 0 {
		lines := []string{"Earlier sections handed on:"}
		for _, h := range a.handoffs {
			var text string
			if json.Unmarshal(h.value, &text) != nil {
				text = string(h.value)
			}
			lines = append(lines, h.name+": "+strings.ReplaceAll(text, "\n", "\n  "))
		}
		parts = append(parts, strings.Join(lines, "\n"))
	}
	parts = append(parts, step.Prompt)
	size := 0
	for _, name := range slices.Concat(w.Context, step.Context) {
		text, err := w.contextFile(name)
		if err != nil {
			return "", err
		}
		if size += len(text); size > api.MaxPromptBytes {
			break
		}
		parts = append(parts, fmt.Sprintf("<file path=%q>\n%s\n</file>", name, strings.TrimSuffix(text, "\n")))
	}
	for _, scope := range []Scope{w.Scope, step.Scope} {
		if len(scope) > 0 && !w.SilentScope {
			parts = append(parts, fmt.Sprintf("Writes are limited by these rules, of which the first that matches decides: %v. A refused write fails as on a read-only file system.", scope))
		}
	}
	if w.hasPatterns(step) && !w.SilentScope {
		parts = append(parts, "Create nothing that a rule denies: that would stop all the work.")
	}
	closing := `Do only this step. Answer with its outcome, "passed" or "failed", and a short note.`
	if len(a.section.Gives) > 0 {
		closing += ` Under "gives", put those of these values that you know: ` + strings.Join(a.section.Gives, ", ") + "."
	}
	text := strings.Join(append(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), closing), "\n\n")
	if max(size, len(text)) > api.MaxPromptBytes {
		return "", refusal{"step-context", fmt.Sprintf("its message would be more than the limit of %d MiB", api.MaxPromptBytes>>20)}
	}
	return text, nil
}

func (w *Walk) contextFile(name string) (string, error) {
	if filepath.IsAbs(name) {
		return "", refusal{"context-refused", fmt.Sprintf("the context file %s must be named from the workspace", name)}
	}
	real, err := filepath.EvalSymlinks(filepath.Join(w.Workspace, name))
	if err != nil {
		return "", refusal{"context-refused", fmt.Sprintf("cannot find the context file %s: %v", name, err)}
	}
	if inside, err := filepath.Rel(w.Workspace, real); err != nil || !filepath.IsLocal(inside) {
		return "", refusal{"context-refused", fmt.Sprintf("the context file %s lies outside the workspace", name)}
	}
	if info, err := os.Stat(real); err == nil && !info.Mode().IsRegular() {
		return "", refusal{"step-context", fmt.Sprintf("the context file %s is not a regular file", name)}
	}
	text, err := tomldoc.ReadText(real, maxFileBytes)
	if err != nil {
		return "", refusal{"step-context", err.Error()}
	}
	if !utf8.ValidString(text) || strings.Contains(text, "\x00") {
		return "", refusal{"step-context", fmt.Sprintf("the context file %s is not text", name)}
	}
	return text, nil
}

// commandReport is how a command's output joins the conversation.
func commandReport(step *Node, result line) string {
	verdict := "passed"
	if result.Failed {
		verdict = "failed"
	}
	return fmt.Sprintf("Step %s ran %q and %s.\n<output>\n%s\n</output>", step.Path, step.Command, verdict, strings.TrimSuffix(result.Output, "\n"))
}

func tail(text string, size int) string {
	if len(text) <= size {
		return text
	}
	return "[…]" + strings.ToValidUTF8(text[len(text)-size:], "")
}
