package reconcile

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"
	"strings"

	"harness/internal/api"
	"harness/internal/config"
	"harness/internal/problem"
)

const maxSlug = 40

// Scratch starts a throw-away harness in its caller's environment.
func (f *Fleet) Scratch(ctx context.Context, in api.ScratchRequest) (api.Scratchpad, error) {
	by := verbBy(ctx, "run")
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.draining {
		return api.Scratchpad{}, fleetDrained()
	}
	def, err := f.scratchDefinition(in)
	if err != nil {
		return api.Scratchpad{}, err
	}
	m := f.add(def.Name, def, scopeScratch)
	// The caller's TERM describes the caller's terminal, not ours.
	m.Env = append(slices.Clone(in.Env), "TERM=xterm-256color")
	m.session.SetSize(in.Cols, in.Rows)
	started, err := f.settle(ctx, f.begin(m, api.VerbStart, api.LifecycleRequest{}, by))
	if err != nil && m.Run == nil {
		f.remove(m)
		f.touch(m)
	}
	return api.Scratchpad{Name: m.name, Harness: started.Harness}, err
}

func (f *Fleet) scratchDefinition(in api.ScratchRequest) (*config.Harness, error) {
	kind, args := in.Kind, in.Words
	if kind == "" && len(args) == 0 {
		return nil, problem.New(api.CodeBadRequest, "nothing to run").Fix("name an agent or a command: harness run claude")
	}
	adapter, known := f.config.AdapterNamed(cmp.Or(kind, firstOf(args)))
	known = known && adapter.Base != config.KindCommand
	switch {
	case kind != "" && !known:
		return nil, problem.Newf(api.CodeBadRequest, "%q is not a kind", kind).Fix("use claude-code, codex, crush, opencode, pi, omp, gemini or generic")
	case kind == "" && known:
		args = args[1:]
	}
	words := args
	if !known {
		adapter, _ = f.config.AdapterNamed(string(config.KindGeneric))
		line := args[0] // one word is a shell line, as in tmux
		if len(args) > 1 {
			line = config.ShellLine(args)
		}
		args = []string{"-c", line}
	}
	if in.Model != "" {
		if !adapter.Base.IsAgent() {
			return nil, problem.New(api.CodeBadRequest, "--model needs an agent").Fix("name one first: harness run --model M claude")
		}
		args = append([]string{"--model", in.Model}, args...)
	}
	def := f.config.NewHarness(f.scratchName(cmp.Or(in.Slug, adapter.Name+" "+strings.Join(words, " "))), config.Kind(adapter.Name), f.Layout)
	def.Args, def.Workdir, def.Restart = args, in.Workdir, config.RestartNo
	if in.Sandbox {
		def.Sandbox = f.config.NewSandbox()
	}
	return def, nil
}

func firstOf(words []string) string {
	if len(words) == 0 {
		return ""
	}
	return words[0]
}

// scratchName is a slug of text and four random characters.
func (f *Fleet) scratchName(text string) string {
	slug := config.Slug(text)
	slug = cmp.Or(strings.TrimRight(slug[:min(len(slug), maxSlug)], "-"), "scratch")
	for {
		if name := slug + "-" + strings.ToLower(rand.Text()[:4]); f.members[name] == nil {
			return name
		}
	}
}
