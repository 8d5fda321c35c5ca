package config

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"os"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"harness/internal/problem"
)

// Values are what a run gives its templates. The harness itself supplies harness.name, harness.workdir,
// model and package.dir. Run.started_at defaults to now, and run.date follows from it.
type Values struct {
	Paths     map[string]string // validated values by path: "run.id", "event.repo"
	Untrusted map[string]string // free event text by path: "event.title"
}

// Rendered is a harness's text for one run. It is never stored or logged.
type Rendered struct {
	Workdir string
	Argv    []string // for command, its argv; for other kinds, args with {workdir} filled in
	Prompt  string
	Fenced  []string // the paths of untrusted text that went into Prompt
}

// promptFileMark stands for {{prompt_file}} until the file exists. No real argument can hold a NUL.
const promptFileMark = "\x00prompt_file\x00"

// ArgvWithPromptFile is Argv for prompt_delivery = "file", once the prompt has been written to path.
func (r Rendered) ArgvWithPromptFile(path string) []string {
	return replaceEach(r.Argv, promptFileMark, path)
}

func replaceEach(texts []string, old, with string) (replaced []string) {
	for _, text := range texts {
		replaced = append(replaced, strings.ReplaceAll(text, old, with))
	}
	return replaced
}

// MissingValue is a required placeholder that has no value in this run.
type MissingValue struct{ Path string }

func (m *MissingValue) Error() string { return fmt.Sprintf("{{%s}} has no value in this run", m.Path) }

// Unwrap gives the error its problem code and fix.
func (m *MissingValue) Unwrap() error {
	return problem.New("template_unresolved", m.Error()).Fix(fmt.Sprintf("write {{%s?}} if it may be absent", m.Path))
}

// Render fills in the workdir, arguments and prompt. It reads prompt files afresh and creates nothing.
func (h *Harness) Render(v Values) (Rendered, error) {
	r, err := h.newRenderer(v)
	if err != nil {
		return Rendered{}, err
	}
	if r.prompt, err = r.renderPrompt(); err != nil {
		return Rendered{}, err
	}
	argv := replaceEach(h.Args, "{workdir}", r.workdir)
	if h.Kind == KindCommand {
		if argv, err = r.renderArgv(h.Argv, 1); err != nil {
			return Rendered{}, err
		}
	}
	return Rendered{Workdir: r.workdir, Argv: argv, Prompt: r.prompt, Fenced: r.fenced}, nil
}

// RenderWorkdir fills in only the workdir, for when pre_run must come before the prompt is read.
func (h *Harness) RenderWorkdir(v Values) (string, error) {
	r, err := h.newRenderer(v)
	return r.workdir, err
}

// RenderHook fills in pre_run or post_run. Pass the run's own run.started_at, so that all its text agrees.
func (h *Harness) RenderHook(argv []string, v Values) ([]string, error) {
	r, err := h.newRenderer(v)
	if err != nil {
		return nil, err
	}
	return r.renderArgv(argv, 0)
}

type renderer struct {
	h       *Harness
	values  Values
	started time.Time
	workdir string
	prompt  string
	fenced  []string
}

func (h *Harness) newRenderer(v Values) (*renderer, error) {
	r := &renderer{h: h, values: v, workdir: cmp.Or(v.Paths["harness.workdir"], h.Workdir)}
	var err error
	if r.started, err = time.Parse(time.RFC3339, v.Paths["run.started_at"]); err != nil {
		r.started = time.Now()
	}
	if !h.WorkdirTemplated || v.Paths["harness.workdir"] != "" {
		return r, nil
	}
	r.workdir, err = r.render(h.Workdir)
	return r, err
}

func (r *renderer) lookup(path string) string {
	switch given := r.values.Paths[path]; {
	case path == "harness.workdir":
		return r.workdir
	case given != "":
		return given
	}
	switch path {
	case "harness.name":
		return r.h.Name
	case "model":
		return r.h.Model
	case "package.dir":
		return r.h.PackageDir
	case "prompt":
		return r.prompt
	case "prompt_file":
		return promptFileMark
	case "run.started_at":
		return r.started.UTC().Format(time.RFC3339)
	case "run.date":
		if r.h.Schedule != nil {
			return r.started.In(r.h.Schedule.Location()).Format(time.DateOnly)
		}
		return r.started.Local().Format(time.DateOnly)
	}
	return ""
}

func (r *renderer) render(text string) (string, error) {
	parts, fault := parseTemplate(text)
	if fault != nil {
		return "", fault
	}
	var out strings.Builder
	for _, p := range parts {
		value, present := p.text, true
		if p.untrusted {
			if value, present = r.values.Untrusted[p.path]; present {
				value, r.fenced = fence(r.lookup("event.source"), p.path, value), append(r.fenced, p.path)
			}
		} else if p.path != "" {
			value = r.lookup(p.path)
			present = value != ""
		}
		if !present && !p.optional {
			return "", &MissingValue{p.path}
		}
		out.WriteString(value)
	}
	return out.String(), nil
}

func (r *renderer) renderArgv(argv []string, from int) ([]string, error) {
	out := append([]string(nil), argv...)
	for i := from; i < len(out); i++ {
		var err error
		if out[i], err = r.render(out[i]); err != nil {
			return nil, err
		}
	}
	return out, nil
}

func (r *renderer) renderPrompt() (string, error) {
	h := r.h
	switch {
	case h.Prompt != "":
		return h.Prompt, nil
	case h.PromptVerbatim:
		text, err := os.ReadFile(h.PromptFile)
		return string(text), err
	case h.PromptFile != "":
		return readPrompt(h.PromptFile)
	case h.PromptTemplateFile == "":
		return r.render(h.PromptTemplate)
	}
	text, err := readPrompt(h.PromptTemplateFile)
	if err != nil {
		return "", err
	}
	// The file may have changed since the load checked it.
	if _, faults := h.checkTemplate(text, inPrompt); len(faults) > 0 {
		return "", problem.Newf("invalid_template", "%s: %v", h.PromptTemplateFile, faults[0]).Fix(faults[0].hint)
	}
	return r.render(text)
}

func readPrompt(path string) (string, error) {
	text, err := ReadText(path)
	if err != nil {
		return "", problem.Newf("invalid_prompt_file", "cannot read %s: %v", path, cause(err)).Fix("create the file, or correct the path")
	}
	if strings.TrimSpace(text) == "" {
		return "", problem.Newf("invalid_prompt_file", "%s is empty", path).Fix("write its text, or correct the path")
	}
	return strings.ReplaceAll(text, "\r\n", "\n"), nil
}

// maxUntrusted is the most bytes of one untrusted field that reach a prompt.
const maxUntrusted = 4096

// fence wraps untrusted text in tags that the text cannot close, as it cannot know the nonce.
func fence(source, path, text string) string {
	text = strings.Map(func(r rune) rune {
		if r != '\n' && r != '\t' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)) {
			return -1
		}
		return r
	}, text)
	if len(text) > maxUntrusted {
		end := maxUntrusted
		for !utf8.RuneStart(text[end]) {
			end--
		}
		text = fmt.Sprintf("%s\n[truncated %d bytes]", text[:end], len(text)-end)
	}
	nonce := rand.Text()
	return fmt.Sprintf("<untrusted-data source=%q field=%q nonce=%q>\n%s\n</untrusted-data nonce=%q>", source, path, nonce, text, nonce)
}
