package config

import (
	"fmt"
	"slices"
	"strings"

	"harness/internal/config/keys"
	"harness/internal/config/tomldoc"
)

func (t harnessTable) checkTemplates() {
	h := t.h
	t.refuseIf(!t.isOneShot() && len(h.PreRun) > 0, "works only on a one-shot", "add a prompt, schedule or triggers", "pre_run")
	t.refuseIf(!t.isOneShot() && len(h.PostRun) > 0, "works only on a one-shot", "add a prompt, schedule or triggers", "post_run")
	t.refuseIf(len(h.PreRun) > 0 && strings.TrimSpace(h.PreRun[0]) == "", "starts with a blank program", "name the program first", "pre_run")
	t.refuseIf(len(h.PostRun) > 0 && strings.TrimSpace(h.PostRun[0]) == "", "starts with a blank program", "name the program first", "post_run")
	t.templates(inPreRun, items(t.node, "pre_run")...)
	t.templates(inPostRun, items(t.node, "post_run")...)
	t.checkWorkdir()

	used := t.templates(inPrompt, t.node.Get("prompt_template"))
	parts, faults := h.checkTemplate(t.readFile("prompt_template_file", h.PromptTemplateFile), inPrompt)
	for _, fault := range faults {
		t.failOutside(t.node.Get("prompt_template_file"), fmt.Sprintf("%s:%d:%d: %s", h.PromptTemplateFile, fault.line, fault.column, fault.message), fault.hint)
	}
	used = append(used, parts...)
	if argv := items(t.node, "argv"); h.Kind == KindCommand && len(argv) > 0 {
		inArguments := t.templates(inArgv, argv[1:]...)
		t.refuseIf(h.Model != "" && !append(used, inArguments...).uses("model") && !t.restoring,
			"is not used by this command", "put {{model}} in argv, or remove the key", "model")
		t.checkDelivery(inArguments)
	}
}

func (parts template) uses(path string) bool {
	return slices.ContainsFunc(parts, func(p part) bool { return p.path == path })
}

// templates checks each string, and returns the parts of all.
func (t harnessTable) templates(at place, nodes ...*tomldoc.Node) (all template) {
	for _, n := range nodes {
		if n == nil || !strings.Contains(n.Text, "{{") {
			continue
		}
		parts, faults := t.h.checkTemplate(n.Text, at)
		all = append(all, parts...)
		for _, fault := range faults {
			f := keys.Fault{Node: n, Message: fault.message, Hint: fault.hint}
			if f.Line, f.Column = n.Locate(fault.offset); f.Column == 0 {
				f.Message = fault.Error()
			}
			t.report(f)
		}
	}
	return all
}

func (t harnessTable) checkDelivery(argv template) {
	h := t.h
	inArgv, inFile := argv.uses("prompt"), argv.uses("prompt_file")
	if !t.has("prompt_delivery") && inArgv {
		h.PromptDelivery = DeliveryArgv
	}
	switch {
	case !t.hasPrompt():
		t.refuseIf(inArgv || inFile, "has a placeholder for the prompt, and there is no prompt", "add a prompt", "argv")
	case h.PromptDelivery == "":
		t.refuseIf(!t.has("prompt_delivery"), "would never reach the command", `put {{prompt}} in argv, or set prompt_delivery to "stdin" or "file"`, promptKeys...)
	case h.PromptDelivery == DeliveryArgv && !inArgv:
		t.refuse(t.node, "needs {{prompt}} in argv", `add it, or use "stdin" or "file"`, "prompt_delivery")
	case h.PromptDelivery != DeliveryArgv && inArgv:
		t.refuse(t.node, `uses {{prompt}}, which needs prompt_delivery = "argv"`, "change one of them", "argv")
	case h.PromptDelivery != DeliveryFile && inFile:
		t.refuse(t.node, `uses {{prompt_file}}, which needs prompt_delivery = "file"`, "change one of them", "argv")
	}
}

func (t harnessTable) checkWorkdir() {
	h := t.h
	t.refuseIf(h.WorkdirTemplated && !t.isOneShot(), "can be a template only on a one-shot", "write a plain path", "workdir")
	before := len(t.errors)
	if t.templates(inWorkdir, t.node.Get("workdir")); len(t.errors) > before || !t.has("workdir_retain") {
		return
	}
	var varying template
	if h.WorkdirTemplated {
		_, varying = h.splitWorkdir()
	}
	r := renderer{h: h}
	spans := slices.ContainsFunc(varying, func(p part) bool {
		return !strings.HasPrefix(p.path, "run.") && strings.Contains(p.text+r.lookup(p.path), "/")
	})
	t.refuseIf(len(varying) == 0 || spans, "needs a workdir in which only the last element changes between runs",
		`write it like workdir = "~/runs/{{run.id}}"`, "workdir_retain")
}
