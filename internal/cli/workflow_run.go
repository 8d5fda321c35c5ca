package cli

import (
	"context"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"harness/internal/config"
	"harness/internal/problem"
	"harness/internal/runner"
	"harness/internal/workflow"
	"harness/systemd"
)

// exitNotClean is for a flow that ran, and failed or was cancelled.
const exitNotClean = 2

type flowRunOptions struct {
	flowFlags
	settings                    workflow.Settings
	hooks, prices, instructions string
	scope                       []string
	announce, resume            string
	maxCostUSD                  float64
	stepTimeout                 time.Duration
	quiet                       bool
}

func workflowRunCommand(a *app) *cobra.Command {
	var o flowRunOptions
	cmd := &cobra.Command{
		Use:   "run --flow FILE --input TEXT",
		Short: "Run a workflow, or resume one",
		Long: `Walk a workflow, one step at a time. Progress goes to stderr; --json prints events on stdout.

A flow that paused at an operator step, was interrupted or crashed goes on with --resume ID. No
finished step runs again, and one that is still running is rejoined.

Exit status: 0 clean or paused; 1 refused or aborted; 2 not clean, or a step's run was cancelled;
130 Ctrl-C, which cancels the step under way.`,
		Example: `  harness workflow run --flow improve.yaml --input "Fix the flaky test" --yes
  harness workflow run --flow release.yaml --harness coder --input v2.1 --max-cost 5
  harness workflow run --resume latest`,
		Args: needs(),
		RunE: func(cmd *cobra.Command, _ []string) error { return runFlow(cmd.Context(), a, &o, cmd.LocalFlags()) },
	}
	o.add(cmd)
	flags, s := cmd.Flags(), &o.settings
	flags.SortFlags = false
	flags.StringVar(&s.Input, "input", "", "the task: `TEXT` that every step gets beside its own prompt")
	flags.StringVar(&o.resume, "resume", "", "go on with the flow run `ID`, or latest")
	flags.StringVar(&s.Workspace, "workspace", ".", "the `DIR` that the steps work in")
	flags.StringVar(&s.Harness, "harness", "", "run each step as the harness `NAME` is configured")
	flags.StringVar(&s.Kind, "kind", "", "the `KIND` of agent (default the first on PATH)")
	flags.StringVar(&s.Model, "model", "", "the model `ID`")
	flags.StringArrayVar(&s.Context, "context", nil, "give every llm step this `FILE` of the workspace; may repeat")
	flags.StringVar(&o.instructions, "instructions-file", "", "add `FILE` to the agent's system prompt")
	flags.BoolVar(&s.AutoAccept, "yes", false, "skip the agent's permission prompts")
	flags.BoolVar(&s.Sandbox, "sandbox", false, "let the steps write only to the workspace")
	flags.StringArrayVar(&o.scope, "write-scope", nil, "a `RULE` such as 'vendor/**=denied'; may repeat, and the first match decides")
	flags.StringVar(&o.announce, "scope-announce", "stated", "tell the agent its write scope, or not: `MODE` is stated or silent")
	flags.StringVar(&o.hooks, "hooks", "", "ask the programs in `FILE` before each section is entered and left")
	flags.IntVar(&s.MaxTurns, "max-turns", 0, "stop a step after `N` model calls")
	flags.Int64Var(&s.MaxOutputTokens, "max-output-tokens", 0, "stop a step after `N` output tokens")
	flags.DurationVar(&o.stepTimeout, "step-timeout", 0, "stop a step after `DURATION` (default the harness's timeout, or 1h)")
	flags.Int64Var(&s.MaxDurationMS, "max-duration-ms", 0, "give the whole flow `N` milliseconds of work")
	flags.Float64Var(&o.maxCostUSD, "max-cost", 0, "give the whole flow `USD` dollars")
	flags.Int64Var(&s.MaxCostMicros, "max-cost-microunits", 0, "the same as `N` millionths of a dollar; needs --prices")
	flags.StringVar(&o.prices, "prices", "", "reckon cost by the price card in `FILE`, not by what the agent reports")
	flags.BoolVarP(&o.quiet, "quiet", "q", false, "show no progress; warnings remain")
	cmd.MarkFlagsMutuallyExclusive("max-cost", "max-cost-microunits")
	completeFlag(cmd, "scope-announce", "stated", "silent")
	_ = cmd.RegisterFlagCompletionFunc("harness", a.completeNames(nil)) // fails only for a flag that does not exist
	return cmd
}

func runFlow(ctx context.Context, a *app, o *flowRunOptions, flags *pflag.FlagSet) error {
	walk := &workflow.Walk{Env: os.Environ(), Report: &flowReporter{app: a, quiet: o.quiet}}
	err := o.prepare(ctx, a, flags, walk)
	if walk.State != nil {
		defer walk.State.Close()
	}
	if err != nil {
		return refuseFlow(a, err)
	}
	switch ok, err := walk.Run(ctx); {
	case err == nil && ok:
		return nil
	case err == nil:
		return exitError{code: exitNotClean}
	default:
		failure, code := problem.From(err), exitFailure
		if failure.Hint != "" {
			failure.Hint += "; then "
		}
		failure.Hint += "go on with: " + resumeFlowCommand(walk.State.ID)
		if ctx.Err() != nil {
			failure.Code, failure.Message, code = workflow.CodeCancelled, "interrupted", exitInterrupted
		} else if failure.Code == workflow.CodeCancelled {
			code = exitNotClean
		}
		return exitError{code, failure}
	}
}

func resumeFlowCommand(id string) string { return "harness workflow run --resume " + id }

// prepare does all that can refuse a flow before it starts.
func (o *flowRunOptions) prepare(ctx context.Context, a *app, flags *pflag.FlagSet, walk *workflow.Walk) error {
	layout, err := a.layout()
	if err != nil {
		return err
	}
	if flags.Changed("resume") {
		if walk.State, err = workflow.Open(layout.Flows(), o.resume); err != nil {
			return err
		}
		if err := restoreFlags(flags, walk.State.Flags()); err != nil {
			return err
		}
	}
	if err := o.settle(ctx, a, flags); err != nil {
		return err
	}
	walk.Settings = o.settings
	if walk.Scoped() && systemd.Within(layout.Home, walk.Workspace) {
		return problem.Newf(workflow.CodeUnenforceable, "a write scope cannot be enforced in %s: the sandbox keeps the whole home directory read-only", walk.Workspace).
			Fix("give --workspace a directory of its own")
	}
	if walk.State != nil {
		if err := walk.State.Same(walk.Settings); err != nil {
			return err
		}
	}
	client, err := a.client()
	if err != nil {
		return err
	}
	walk.Daemon = runner.Over(client)
	if walk.State != nil {
		return a.withDaemon(ctx, func() (err error) {
			walk.Agent, err = walk.VetResume(ctx, walk.Daemon, walk.Env, walk.State)
			return err
		})
	}
	if err := a.withDaemon(ctx, func() (err error) {
		walk.Agent, err = walk.Vet(ctx, walk.Daemon, walk.Env)
		return err
	}); err != nil {
		return err
	}
	walk.State, err = workflow.Create(layout.Flows(), walk.Settings, walk.Agent, o.typed(flags))
	return err
}

// settle turns the flags into settings, reading the files that they name.
func (o *flowRunOptions) settle(ctx context.Context, a *app, flags *pflag.FlagSet) (err error) {
	s := &o.settings
	if s.Flow, err = o.load(a, flags); err != nil {
		return err
	}
	for name, value := range map[string]float64{
		"max-turns": float64(s.MaxTurns), "max-output-tokens": float64(s.MaxOutputTokens), "step-timeout": float64(o.stepTimeout.Milliseconds()),
		"max-duration-ms": float64(s.MaxDurationMS), "max-cost": o.maxCostUSD * 1e6, "max-cost-microunits": float64(s.MaxCostMicros),
	} {
		if valid := value >= 1 && value <= 1e12; flags.Changed(name) && !valid {
			return usagef("--%s cannot be %s; leave it out for no limit", name, flags.Lookup(name).Value)
		}
	}
	switch {
	case !flags.Changed("input"):
		return usagef("--input TEXT is needed")
	case s.MaxCostMicros > 0 && o.prices == "":
		return usagef("--max-cost-microunits needs --prices; --max-cost goes by what the agent reports")
	case o.announce != "stated" && o.announce != "silent":
		return usagef("--scope-announce must be stated or silent")
	case o.maxCostUSD > 0:
		s.MaxCostMicros = int64(math.Round(o.maxCostUSD * 1e6))
	}
	s.SilentScope, s.StepTimeoutMS = o.announce == "silent", o.stepTimeout.Milliseconds()
	if s.Scope, err = workflow.ParseScope(o.scope); err != nil {
		return err
	}
	if s.Workspace, err = realDirectory(s.Workspace); err != nil {
		return problem.Newf(workflow.CodeInvalid, "--workspace: %v", err)
	}
	if o.hooks != "" {
		s.Hooks, err = workflow.LoadHooks(o.hooks)
	}
	if o.prices != "" && err == nil {
		s.Card, err = workflow.LoadCard(o.prices)
	}
	if o.instructions != "" && err == nil {
		s.Instructions, err = config.ReadText(o.instructions)
	}
	if s.Harness != "" && err == nil {
		s.Harness, err = a.qualify(ctx, s.Harness)
	}
	return err
}

func realDirectory(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	if info, err := os.Stat(path); err == nil && !info.IsDir() {
		return "", fmt.Errorf("%s is not a directory", path)
	}
	return filepath.EvalSymlinks(path)
}

// typed is the flags in a form that means the same from any directory.
func (o *flowRunOptions) typed(flags *pflag.FlagSet) map[string][]string {
	typed := map[string][]string{"workspace": {o.settings.Workspace}}
	flags.VisitAll(func(flag *pflag.Flag) {
		switch list, isList := flag.Value.(pflag.SliceValue); {
		case !flag.Changed, flag.Name == "quiet", flag.Name == "workspace":
		case isList:
			typed[flag.Name] = list.GetSlice()
		case flag.Name == "harness" && o.settings.Harness != "":
			typed[flag.Name] = []string{"/" + o.settings.Harness}
		case slices.Contains([]string{"flow", "hooks", "prices", "instructions-file"}, flag.Name) && flag.Value.String() != "":
			path, _ := filepath.Abs(flag.Value.String()) // the file has just been read
			typed[flag.Name] = []string{path}
		default:
			typed[flag.Name] = []string{flag.Value.String()}
		}
	})
	return typed
}

// restoreFlags sets those of a stored command line that were not typed again.
func restoreFlags(flags *pflag.FlagSet, stored map[string][]string) error {
	for name, values := range stored {
		if flags.Changed(name) {
			continue
		}
		for _, value := range values {
			if err := flags.Set(name, value); err != nil {
				return err
			}
		}
	}
	return nil
}
