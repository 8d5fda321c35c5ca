package config

import (
	"fmt"
	"slices"
	"strings"

	"harness/internal/config/keys"
)

// place is a set of the places where a template may stand.
type place uint8

const (
	inArgv place = 1 << iota
	inPrompt
	inPreRun
	inPostRun
	inWorkdir

	inHook     = inPreRun | inPostRun
	everywhere = inArgv | inPrompt | inHook | inWorkdir
)

var placeholders = [...]struct {
	paths  []string
	places place
	where  string
}{
	{[]string{"harness.name", "model", "package.dir", "run.id", "run.trigger", "run.source", "run.started_at", "run.date"}, everywhere, ""},
	{[]string{"harness.workdir"}, everywhere &^ inWorkdir, "argv, prompt templates and hooks"},
	{[]string{"run.datadir"}, inHook, "pre_run and post_run"},
	{[]string{"run.outcome", "run.exit_code"}, inPostRun, "post_run"},
	{[]string{"prompt", "prompt_file"}, inArgv, "the argv of a command with a prompt"},
	{[]string{
		"event.file", "event.id", "event.kind", "event.source", "event.received_at",
		"event.name", "event.action", "event.repo", "event.number", "event.url", "event.sha", metaPath,
	}, inArgv | inPrompt, "argv and prompt templates"},
}

const metaPath = "event.meta.KEY"

var untrustedPaths = []string{"event.title", "event.body", "event.comment", "event.ref", "event.content"}

// checkTemplate parses text and finds each placeholder that cannot work for h in that place.
func (h *Harness) checkTemplate(text string, at place) (template, []*templateError) {
	parts, fault := parseTemplate(text)
	if fault != nil {
		return nil, []*templateError{fault}
	}
	var faults []*templateError
	for _, p := range parts {
		if p.path == "" || len(faults) >= MaxErrors {
			continue
		}
		message, hint := h.checkPlace(p, at)
		if message == "" && !p.optional {
			message, hint = h.checkPresence(p.path), fmt.Sprintf("write {{%s?}} to let it be empty", p.path)
		}
		if message != "" {
			faults = append(faults, faultAt(text, p.offset, fmt.Sprintf("{{%s}} %s", p.path, message), hint))
		}
	}
	return parts, faults
}

func (h *Harness) checkPlace(p part, at place) (message, hint string) {
	const readTheFile = "have the agent read {{event.file}}"
	switch free := slices.Contains(untrustedPaths, p.path); {
	case p.untrusted && !free:
		return "is not untrusted text", "use untrusted with " + keys.OneOf(untrustedPaths)
	case p.untrusted && at != inPrompt:
		return "is untrusted text, which only a prompt template may hold", readTheFile
	case p.untrusted && !h.UntrustedInline:
		return "is untrusted text", "set untrusted_inline = true, or " + readTheFile
	case p.untrusted:
		return "", ""
	case free:
		return "is text that anyone can write", fmt.Sprintf("%s, or set untrusted_inline = true and write {{untrusted %s}}", readTheFile, p.path)
	case p.path == "event.actor":
		return "is not available to templates", readTheFile
	}
	path := p.path
	if key, ok := strings.CutPrefix(path, "event.meta."); ok && len(key) <= 32 && !strings.Contains(key, ".") {
		path = metaPath
	}
	var known []string
	for _, group := range placeholders {
		if !slices.Contains(group.paths, path) {
			known = append(known, group.paths...)
		} else if group.places&at == 0 {
			return "is not allowed here", "it works in " + group.where
		} else {
			return "", ""
		}
	}
	return "is not a known placeholder", keys.Suggest(path, known, "for two plain braces, write {{literal_open}}")
}

// checkPresence says why a required path would lack a value in some run.
func (h *Harness) checkPresence(path string) string {
	fromSource := path == "run.source" || strings.HasPrefix(path, "event.")
	switch {
	case (path == "run.id" || path == "run.trigger") && !h.IsJob():
		return "has a value only in a job"
	case fromSource && len(h.Triggers) == 0:
		return "has no value without triggers"
	case fromSource && h.Schedule != nil:
		return "has no value when the schedule fires"
	case path == "model" && h.Model == "":
		return "has no value without the model key"
	case path == "package.dir" && h.Source == "":
		return "has no value without source"
	}
	return ""
}
