package ondemand

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"harness/internal/agent"
	"harness/internal/api"
	"harness/internal/config"
	"harness/internal/problem"
	"harness/reconcile"
)

func refuse(message, fix string) error { return problem.New(api.CodeBadRequest, message).Fix(fix) }

// check refuses what is wrong with a request whatever the config says.
func check(in api.RunRequest) error {
	switch {
	case !in.Trigger.OnDemand():
		return refuse(fmt.Sprintf("%q is no trigger of an on-demand run", in.Trigger), "use prompt, workflow or suite")
	case len(in.Argv) > 0 && (in.Text+in.Kind+in.SystemPrompt+in.OutputSchema != "" || in.Continue != nil):
		return refuse("a command takes no prompt, kind, schema or conversation", "ask for an agent or for a command")
	case len(in.Argv) == 0 && strings.TrimSpace(in.Text) == "":
		return refuse("the prompt is empty", "say what the agent should do")
	case max(len(in.Text), len(in.SystemPrompt), len(in.OutputSchema)) > api.MaxPromptBytes:
		return refuse(fmt.Sprintf("the prompt is longer than %d MiB", api.MaxPromptBytes>>20), "put the text in a file, and ask the agent to read it")
	case in.Harness != "" && in.Kind != "":
		return refuse("both a harness and a kind are named", "keep one: a harness has its own kind")
	case in.MaxTurns < 0 || in.MaxTokens < 0 || in.Timeout < 0 || in.MaxCostUSD < 0:
		return refuse("a cap is negative", "leave it out for no cap")
	case len(in.Model) > 256 || strings.HasPrefix(in.Model, "-") || strings.ContainsFunc(in.Model, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }):
		return refuse(fmt.Sprintf("%.60q is not a model", in.Model), "give the model's id, as one word")
	}
	box := cmp.Or(in.Sandbox, &api.RunSandbox{})
	for _, path := range slices.Concat([]string{cmp.Or(in.Workdir, "/")}, box.Write, box.Read, box.Hide) {
		if !filepath.IsAbs(path) {
			return refuse(fmt.Sprintf("%q is not an absolute path", path), "start it with a slash")
		}
	}
	if in.OutputSchema != "" {
		if _, err := compileSchema(in.OutputSchema); err != nil {
			return refuse("the output schema is not a JSON Schema: "+err.Error(), `write one such as {"type":"object","required":["ok"]}`)
		}
	}
	return nil
}

// define makes the definition of the one run that a request asks for.
func (s *Service) define(in api.RunRequest) (*config.Harness, error) {
	cfg := s.Config()
	def, err := s.baseOf(in, cfg)
	if err != nil {
		return nil, err
	}
	// What belongs to a harness's own life is no part of one run.
	def.Schedule, def.Triggers, def.Enqueue, def.Hours, def.Restart = nil, nil, "", nil, config.RestartNo
	def.Resume, def.StallTimeout, def.HealthCmd, def.Args = false, 0, "", nil
	def.Prompt, def.PromptFile, def.PromptTemplate, def.PromptTemplateFile = in.Text, "", "", ""
	def.Timeout = cmp.Or(in.Timeout, def.Timeout)
	if in.Workdir != "" {
		def.Workdir, def.WorkdirTemplated, def.WorkdirRetain = filepath.Clean(in.Workdir), false, 0
	}
	if len(in.ExtraEnv) > 0 {
		env := map[string]string{}
		maps.Copy(env, def.Env)
		maps.Copy(env, in.ExtraEnv)
		def.Env = env
	}
	if asked := in.Sandbox; asked != nil {
		box := *cmp.Or(def.Sandbox, cfg.NewSandbox())
		box.Write, box.Hide = slices.Concat(box.Write, asked.Write), slices.Concat(box.Hide, asked.Hide)
		box.Read, box.ReadOnlyWorkdir, def.Sandbox = asked.Read, asked.ReadOnlyWorkdir, &box
	}
	if len(in.Argv) > 0 {
		makeCommand(def, in.Argv)
	} else if err := makeAgent(def, in); err != nil {
		return nil, err
	}
	return def, agent.Enforceable(def, cfg.Budget)
}

// baseOf is a copy of the named harness, or else a new one of the kind.
func (s *Service) baseOf(in api.RunRequest, cfg *config.Config) (*config.Harness, error) {
	if in.Harness != "" {
		def, err := s.Fleet.Definition(in.Harness)
		if err != nil {
			return nil, err
		}
		return new(*def), nil
	}
	kind := in.Kind
	if len(in.Argv) > 0 {
		kind = string(config.KindCommand)
	} else if adapter, known := cfg.AdapterNamed(kind); kind != "" && (!known || !adapter.Base.IsAgent()) {
		return nil, refuse(fmt.Sprintf("%q is not a kind of agent", kind), "use claude-code, codex, crush, opencode, pi, omp, gemini or one of your adapters")
	} else if kind = cmp.Or(kind, installedAgent(cfg, in.Env)); kind == "" {
		return nil, problem.New(api.CodeStartFailed, "no agent CLI is on PATH="+pathOf(in.Env)).Fix("install one, or name a harness with --harness")
	}
	return cfg.NewHarness(string(in.Trigger), config.Kind(kind), s.Layout), nil
}

func pathOf(env []string) string {
	for _, variable := range slices.Backward(env) {
		if path, ok := strings.CutPrefix(variable, "PATH="); ok {
			return path
		}
	}
	return os.Getenv("PATH")
}

// installedAgent is the first kind of agent whose program the caller has.
func installedAgent(cfg *config.Config, env []string) string {
	for _, kind := range config.Kinds() {
		adapter, _ := cfg.AdapterNamed(string(kind))
		if _, err := reconcile.LookPath(adapter.Executable, pathOf(env), "/"); err == nil && kind.IsAgent() {
			return string(kind)
		}
	}
	return ""
}

// makeCommand keeps only the surroundings of def. Its stdin is empty and it has no terminal, so it waits for nobody.
func makeCommand(def *config.Harness, argv []string) {
	def.Kind, def.Adapter = config.KindCommand, config.Adapter{Name: string(config.KindCommand), Base: config.KindCommand}
	def.Argv, def.PromptDelivery = []string{argv[0]}, config.DeliveryStdin
	for _, arg := range argv[1:] {
		def.Argv = append(def.Argv, config.EscapeTemplate(arg))
	}
	def.Transcripts, def.Model, def.ModelPin, def.PreRun, def.PostRun = "", "", nil, nil, nil
	def.MaxTokens, def.MaxCostUSD, def.DailyCostUSD = 0, 0, 0
}

func makeAgent(def *config.Harness, in api.RunRequest) error {
	switch pin := def.ModelPin; {
	case !def.Kind.IsAgent() && def.PromptDelivery == "":
		return refuse(def.Name+" runs no agent, and takes no prompt", "name a harness of an agent's kind, or a command with prompt_delivery")
	case !def.Kind.IsAgent() && in.SystemPrompt+in.OutputSchema != "":
		return refuse(def.Name+" is a command, which takes no system prompt or schema", "say it in the prompt")
	case pin != nil && in.Model != "" && in.Model != pin.Model:
		return refuse(def.Name+" is pinned to the model "+pin.Model, "leave the model out")
	case in.MaxTurns > 0 && def.Agent() == "":
		return problem.Newf(agent.CodeUnenforceable, "%s has no cap on turns", def.Kind).Fix("cap its cost or its time instead")
	}
	def.Model, def.AutoAccept = cmp.Or(in.Model, def.Model), def.AutoAccept || in.AutoAccept
	def.MaxTurns, def.MaxTokens = tighter(def.MaxTurns, in.MaxTurns), tighter(def.MaxTokens, in.MaxTokens)
	def.MaxCostUSD = tighter(def.MaxCostUSD, in.MaxCostUSD)
	return nil
}

// tighter is the lower of two caps, of which zero is none.
func tighter[Cap int | int64 | float64](a, b Cap) Cap {
	if a == 0 || b == 0 {
		return a + b
	}
	return min(a, b)
}
