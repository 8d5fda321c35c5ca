package agent

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"harness/internal/config"
	"harness/internal/problem"
)

func commandLine(t *testing.T, h config.Harness, in Input) (Invocation, string) {
	in.Dir = t.TempDir()
	c := must(Command(&h, in))
	line := strings.ReplaceAll(strings.Join(append(c.Env, c.Argv...), " "), in.Dir, "DIR")
	if c.Session != "" && c.Session != in.Resume {
		line = strings.ReplaceAll(line, c.Session, "ID")
	}
	return c, line
}

func TestOneShotCommands(t *testing.T) {
	for kind, want := range map[config.Kind][2]string{
		config.KindClaudeCode: {
			"claude -p --verbose --output-format stream-json --session-id ID",
			"claude -p --verbose --output-format stream-json --resume old --model m --dangerously-skip-permissions --max-turns 3 --max-budget-usd 0.5 --json-schema {} --append-system-prompt-file DIR/system-prompt --allowedTools Read Bash(ls)",
		},
		config.KindCodex: {
			"codex exec --json --skip-git-repo-check -",
			`codex exec --json --skip-git-repo-check --model m --sandbox workspace-write -c approval_policy="never" -c developer_instructions="be \"brief\"" --output-schema DIR/schema.json resume old -`,
		},
		config.KindCrush:    {"crush run", "crush run --quiet --session old --model m"},
		config.KindOpencode: {"opencode run --format json", "opencode run --format json --session old --model m --auto"},
		config.KindPi:       {"pi --session-id ID --print --mode json", "pi --session-id old --print --mode json --model m --append-system-prompt DIR/system-prompt"},
		config.KindOmp:      {"omp --print --mode json", "omp --resume old --auto-approve --print --mode json --model m --append-system-prompt DIR/system-prompt"},
		config.KindGemini: {
			"gemini -o stream-json --skip-trust --session-id ID",
			"gemini -o stream-json --skip-trust --resume old --model m --yolo",
		},
	} {
		prompt := config.Rendered{Prompt: "--help @file"}
		c, line := commandLine(t, config.Harness{Kind: kind}, Input{Rendered: prompt})
		equal(t, "plain", line, want[0])
		equal(t, "stdin", string(c.Stdin), prompt.Prompt)
		equal(t, "piped and streamed", [2]bool{c.Piped, c.Streamed}, [2]bool{true, kind != config.KindCrush})

		full := config.Harness{Kind: kind, Model: "m", AutoAccept: true, Quiet: true, MaxTurns: 3, MaxCostUSD: 0.5, AllowedTools: []string{"Read", "Bash(ls)"}}
		c, line = commandLine(t, full, Input{Rendered: prompt, Resume: "old", SystemPrompt: `be "brief"`, OutputSchema: "{}"})
		equal(t, "full", line, want[1])
		equal(t, "the schema goes by flag or by prompt", strings.Contains(line, "schema"), !strings.Contains(string(c.Stdin), "JSON Schema"))
	}
}

func TestResidentCommands(t *testing.T) {
	for _, c := range []struct {
		kind               config.Kind
		args, resume, want string
	}{
		{config.KindClaudeCode, "--verbose", "", "claude --session-id ID --verbose"},
		{config.KindClaudeCode, "--verbose", "old", "claude --resume old --verbose"},
		{config.KindClaudeCode, "--continue", "old", "claude --continue"},
		{config.KindClaudeCode, "remote-control", "", "claude remote-control"},
		{config.KindCodex, "-m x", "", "codex --no-daemon -m x"},
		{config.KindCodex, "-m x", "old", "codex resume old --no-daemon -m x"},
		{config.KindCodex, "resume --last", "old", "codex resume --no-daemon --last"},
		{config.KindCodex, "--no-daemon", "", "codex --no-daemon"},
		{config.KindCodex, "app-server", "", "codex app-server"},
		{config.KindOpencode, "", "old", "opencode --session old"},
		{config.KindGeneric, "-c true", "old", "sh -c true"},
	} {
		invocation, line := commandLine(t, config.Harness{Kind: c.kind}, Input{Rendered: config.Rendered{Argv: strings.Fields(c.args)}, Resume: c.resume})
		equal(t, c.args, line, c.want)
		equal(t, "has a terminal", invocation.Piped || invocation.Stdin != nil, false)
	}

	_, line := commandLine(t, config.Harness{
		Kind: config.KindClaudeCode, Adapter: config.Adapter{Executable: "npx", Args: []string{"claude"}},
		ModelPin: &config.ModelPin{Model: "m", GatewayModel: "g", GatewayURL: "https://gateway.example"},
	}, Input{})
	equal(t, "adapter and pin", line, "ANTHROPIC_MODEL=g CLAUDE_CODE_SUBAGENT_MODEL=g ANTHROPIC_BASE_URL=https://gateway.example npx claude --model g --session-id ID")

	_, err := Command(&config.Harness{Kind: config.KindCodex}, Input{Resume: "--yolo"})
	equal(t, "a flag is no session id", problem.Is(err, "bad_request"), true)
}

func TestPromptDelivery(t *testing.T) {
	h := config.Harness{Kind: config.KindCommand, Prompt: "hello", Argv: []string{"cat"}, PromptDelivery: config.DeliveryStdin}
	c, _ := commandLine(t, h, Input{Rendered: must(h.Render(config.Values{}))})
	equal(t, "stdin", string(c.Stdin), "hello")

	h.Argv, h.PromptDelivery = []string{"cat", "{{prompt_file}}"}, config.DeliveryFile
	c, line := commandLine(t, h, Input{Rendered: must(h.Render(config.Values{}))})
	equal(t, "file", line, "HARNESS_PROMPT_FILE=DIR/prompt cat DIR/prompt")
	equal(t, "content", string(must(os.ReadFile(c.Argv[1]))), "hello")
	equal(t, "mode", must(os.Stat(c.Argv[1])).Mode(), 0o600)
}

func TestEnforceable(t *testing.T) {
	priced, fleetCap := config.Budget{Prices: map[string]config.Price{"m": {}}}, config.Budget{DailyCostUSD: 5}
	for _, c := range []struct {
		h       config.Harness
		budget  config.Budget
		refused string
	}{
		{config.Harness{Kind: "claude-code", Prompt: "go", MaxCostUSD: 1, DailyCostUSD: 5, MaxTokens: 9}, fleetCap, ""},
		{config.Harness{Kind: "claude-code", DailyCostUSD: 5}, config.Budget{}, "daily_cost_usd"},
		{config.Harness{Kind: "claude-code", DailyCostUSD: 5}, priced, ""},
		{config.Harness{Kind: "codex", Prompt: "go"}, fleetCap, "[budget] daily_cost_usd"},
		{config.Harness{Kind: "codex", Model: "other", MaxCostUSD: 1}, priced, "max_cost_usd"},
		{config.Harness{Kind: "gemini", Model: "m", MaxCostUSD: 1}, priced, ""},
		{config.Harness{Kind: "crush", MaxCostUSD: 1}, fleetCap, ""},
		{config.Harness{Kind: "crush", MaxTokens: 9}, priced, "max_tokens"},
		{config.Harness{Kind: "generic"}, fleetCap, ""},
		{config.Harness{Kind: "command", DailyCostUSD: 1}, priced, "daily_cost_usd"},
		{config.Harness{Kind: "command", Transcripts: "pi", DailyCostUSD: 1}, priced, ""},
		{config.Harness{Kind: "claude-code", ModelPin: &config.ModelPin{Route: "anthropic"}}, priced, ""},
		{config.Harness{Kind: "claude-code", ModelPin: &config.ModelPin{Route: "litellm", DataPolicy: "zdr"}}, priced, "model_pin"},
		{config.Harness{Kind: "pi", ModelPin: &config.ModelPin{Route: "openrouter", Attest: "full"}}, priced, "model_pin"},
		{config.Harness{Kind: "pi", ModelPin: &config.ModelPin{Route: "openrouter", Providers: []string{"a"}}}, priced, ""},
		{config.Harness{Kind: "pi", ModelPin: &config.ModelPin{Route: "litellm", DataPolicy: "zdr"}}, priced, "model_pin"},
		{config.Harness{Kind: "command", Transcripts: "pi", ModelPin: &config.ModelPin{Route: "openrouter"}}, priced, "model_pin"},
		{config.Harness{Kind: "crush", ModelPin: &config.ModelPin{Route: "litellm"}}, priced, "model_pin"},
		{config.Harness{Kind: "codex", Model: "a/b/m-2027-01-02", MaxCostUSD: 1}, priced, ""},
	} {
		refused := ""
		if err := Enforceable(&c.h, c.budget); err != nil {
			refused, _, _ = strings.Cut(err.Error(), " cannot be enforced")
			equal(t, "has a fix", problem.From(err).Hint != "", true)
		}
		equal(t, string(c.h.Kind), refused, c.refused)
	}
}

func TestArchiveSessions(t *testing.T) {
	workdir := t.TempDir()
	appendTo(filepath.Join(workdir, "data/crush.db"), "sessions")
	check(ArchiveSessions(&config.Harness{Kind: config.KindCrush, Args: []string{"-D", "{workdir}/data"}}, workdir))
	left := glob(workdir, "data/*")
	equal(t, "archived", len(left) == 1 && strings.Contains(left[0], "crush.db.archived-"), true)
	equal(t, "content", string(must(os.ReadFile(left[0]))), "sessions")
}
