package cli

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"harness/internal/api"
	"harness/internal/config"
	"harness/internal/config/tomldoc"
	"harness/internal/problem"
	"harness/internal/ui"
)

const promptExits = `The answer goes to stdout and progress to stderr; --json prints the run's events, one to a line.
Exit codes: 0 done, 1 failed, 3 the agent was refused a permission, 6 cancelled, 124 timed out,
130 Ctrl-C, which cancels the run.`

// promptOptions are the flags that prompt and continue share.
type promptOptions struct {
	request         api.RunRequest
	schema, timeout string
	sandbox         bool
	dryRun, quiet   bool
}

func (o *promptOptions) bind(cmd *cobra.Command) {
	flags, r := cmd.Flags(), &o.request
	flags.StringVar(&r.Model, "model", "", "ask the agent to use `MODEL`")
	flags.StringVar(&r.SystemPrompt, "system-prompt", "", "add `TEXT` to the agent's system prompt")
	flags.StringVar(&o.schema, "output-schema", "", "print only JSON that meets this `SCHEMA`: a file, or JSON itself")
	flags.IntVar(&r.MaxTurns, "max-turns", 0, "fail after `N` turns")
	flags.Float64Var(&r.MaxCostUSD, "max-cost", 0, "fail past this many `DOLLARS`")
	flags.Int64Var(&r.MaxTokens, "max-tokens", 0, "fail past `N` tokens")
	flags.StringVar(&o.timeout, "timeout", "", "stop it after `DURATION` (default the harness's timeout, or 1h)")
	flags.BoolVar(&o.sandbox, "sandbox", false, "make all but its directory read-only, and hide your keys from it")
	flags.BoolVar(&r.AutoAccept, "auto-accept", false, "skip the agent's permission prompts")
	flags.BoolVar(&r.OverBudget, "over-budget", false, "run although a daily cap is spent")
	flags.BoolVar(&o.dryRun, "dry-run", false, "print what would be executed, and run nothing")
	flags.BoolVarP(&o.quiet, "quiet", "q", false, "print no progress")
}

func promptCommand(a *app) *cobra.Command {
	var o promptOptions
	cmd := &cobra.Command{
		Use:   "prompt TEXT... | -",
		Short: "Ask an agent now, and print its answer",
		Long: `Run an agent once on a prompt. A lone - among the words stands for what is on stdin.

With --harness the run is that harness as it is configured, beside whatever it is doing, and counts
toward its budget. Otherwise it gets this shell's directory and environment, and --kind or the first
agent on PATH.

` + promptExits,
		Example: `  harness prompt "why does make test fail?"
  git diff | harness prompt --harness review "Review this:" -
  harness prompt --kind codex --sandbox --output-schema verdict.json "is the build green?" | jq .`,
		Args:              needs("TEXT..."),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			r := &o.request
			if r.Workdir != "" || r.Harness == "" {
				if r.Workdir, err = a.workdir(cmd.Context(), r.Workdir); err != nil {
					return err
				}
			}
			if r.Harness != "" {
				if r.Harness, err = a.qualify(cmd.Context(), r.Harness); err != nil {
					return err
				}
			}
			return o.run(cmd, a, args)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&o.request.Harness, "harness", "", "run as the harness `NAME` is configured")
	flags.StringVar(&o.request.Kind, "kind", "", "run this `KIND` of agent")
	flags.StringVar(&o.request.Workdir, "workdir", "", "work in `DIR`")
	o.bind(cmd)
	cmd.MarkFlagsMutuallyExclusive("harness", "kind")
	completeFlag(cmd, "kind", slices.DeleteFunc(scratchKinds(), func(kind string) bool { return kind == string(config.KindGeneric) })...)
	_ = cmd.RegisterFlagCompletionFunc("harness", a.completeNames(nil)) // it fails only for a flag that does not exist
	return cmd
}

func continueCommand(a *app) *cobra.Command {
	var o promptOptions
	cmd := &cobra.Command{
		Use:   "continue RUN TEXT... | -",
		Short: "Go on with the conversation of a run",
		Long: `Ask a follow-up in the conversation of a run that has ended, as a new run. It keeps that run's
harness or kind, directory, model, system prompt and sandbox.

` + promptExits,
		Example:           `  harness continue prompt:12 "now fix it"`,
		Args:              needs("RUN", "TEXT..."),
		ValidArgsFunction: a.completeRun(func(run api.Run) bool { return !run.Open() && len(run.Sessions) > 0 }),
		RunE: func(cmd *cobra.Command, args []string) error {
			ref, err := parseRun(args[0])
			if err != nil {
				return err
			}
			o.request.Continue = &ref
			return o.run(cmd, a, args[1:])
		},
	}
	o.bind(cmd)
	return cmd
}

func (o *promptOptions) run(cmd *cobra.Command, a *app, words []string) (err error) {
	ctx, r := cmd.Context(), o.request
	for name, value := range map[string]float64{"max-turns": float64(r.MaxTurns), "max-cost": r.MaxCostUSD, "max-tokens": float64(r.MaxTokens)} {
		if cmd.Flags().Changed(name) && !(value > 0 && value < 1e15) {
			return usagef("--%s must be a number above 0", name)
		}
	}
	if o.timeout != "" {
		if r.Timeout, err = config.ParseDuration(o.timeout); err != nil || r.Timeout <= 0 {
			return usagef("--timeout %q is not a duration above 0, such as 90s or 10m", o.timeout)
		}
	}
	if r.OutputSchema = o.schema; o.schema != "" && !strings.HasPrefix(strings.TrimSpace(o.schema), "{") {
		if r.OutputSchema, err = config.ReadText(o.schema); err != nil {
			return problem.Newf(api.CodeBadRequest, "--output-schema: %v", err).Fix("name a file that holds a JSON Schema")
		}
	}
	if o.sandbox {
		r.Sandbox = &api.RunSandbox{}
	}
	if r.Text, err = a.readPrompt(ctx, words); err != nil {
		return err
	}
	if r.Env, err = a.environ(ctx); err != nil {
		return err
	} else if o.dryRun {
		return previewRun(ctx, a, r)
	}
	return ask(ctx, a, r, o.quiet)
}

// readPrompt joins the words, and puts stdin in place of a lone dash as a paragraph of its own.
func (a *app) readPrompt(ctx context.Context, words []string) (string, error) {
	dash := slices.Index(words, "-")
	if dash < 0 {
		return strings.Join(words, " "), nil
	}
	piped, err := a.readInput(ctx, "-", api.MaxPromptBytes)
	parts := []string{strings.Join(words[:dash], " "), tomldoc.DecodeText(piped), strings.Join(words[dash+1:], " ")}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "\n\n"), err
}

func previewRun(ctx context.Context, a *app, request api.RunRequest) error {
	preview, err := call(ctx, a, api.PreviewRun, request)
	if err != nil {
		return err
	} else if a.json {
		return printJSON(a, preview)
	}
	var f ui.Fields
	f.Add("harness", preview.Harness)
	f.Add("command", config.ShellLine(preview.Argv))
	f.Add("workdir", preview.Workdir)
	f.Add("sandbox", ui.YesNo(preview.Sandbox))
	if preview.TimeoutMS > 0 {
		f.Add("timeout", ui.Millis(preview.TimeoutMS))
	}
	if preview.MaxCostUSD > 0 {
		f.Add("max cost", ui.Dollars(preview.MaxCostUSD))
	}
	if preview.MaxTokens > 0 {
		f.Add("max tokens", strconv.FormatInt(preview.MaxTokens, 10))
	}
	if err := a.out.Fields(&f); err != nil {
		return err
	}
	return a.printSection("stdin", preview.Stdin)
}
