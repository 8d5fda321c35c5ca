package cli

import (
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"harness/internal/problem"
	"harness/internal/ui"
	"harness/internal/workflow"
)

func workflowCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "workflow",
		Short: "Chain agent runs, commands and people",
		Long: `A workflow is a YAML or JSON document of sections and steps. A step asks an agent, runs a
command or waits for you; a section that fails can be tried again. Each step is one run in the ledger.`,
		Example: `  harness workflow plan --flow improve.yaml
  harness workflow run --flow improve.yaml --input "Make the parser accept CRLF"
  harness workflow run --resume latest`,
		Annotations: map[string]string{usageExitsOne: "yes"},
		Args:        needs(),
		RunE:        func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.SetFlagErrorFunc(func(_ *cobra.Command, err error) error {
		if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok {
			if fix := loopFlagFix(unknown.GetSpecifiedName()); fix != "" {
				err = problem.Newf(codeUsage, "--%s needs a say in the model loop, and the agent CLI runs that", unknown.GetSpecifiedName()).Fix(fix)
			}
		}
		a.json = a.json || slices.Contains(a.args, "--json")
		return refuseFlow(a, err)
	})
	cmd.AddCommand(workflowPlanCommand(a), workflowRunCommand(a))
	return cmd
}

// loopFlagFix knows the flags of workflow runners that have a model loop of their own.
func loopFlagFix(flag string) string {
	for _, family := range [][2]string{
		{"approve approve-up-to allow-program", "use --yes, or allowed_tools in the harness that --harness names"},
		{"base-url wire api-key-file api-key-env oauth-token-file oauth-token-env oauth-token-pointer profile", "set the agent's endpoint and key in the env_file of the harness that --harness names"},
		{"substrate substrate-embedded workspace-id cgroup-root driver process-write-subtree toolchain toolchain-spec", "use --sandbox and --write-scope"},
		{"max-output-tokens-per-turn", "use --max-output-tokens"},
		{"session-dir no-session", "the agent keeps its own sessions"},
		{"context-window temperature top-p reasoning-effort surface no-project-instructions execution-path mcp-profile mcp-registry " +
			"skills-dir agents-dir plugin-dir delegate delegate-turns delegate-parallel", "use the agent's own settings, or those of the harness that --harness names"},
	} {
		if slices.Contains(strings.Fields(family[0]), flag) {
			return family[1]
		}
	}
	return ""
}

// refuseFlow gives an event reader its one line for a flow that never starts.
func refuseFlow(a *app, err error) error {
	if a.json {
		_ = printJSONLine(a, struct { // the error itself follows on stderr
			Kind   string `json:"kind"`
			Reason string `json:"reason"`
		}{"refused", err.Error()})
	}
	return err
}

// flowFlags are those of both plan and run.
type flowFlags struct {
	file     string
	attempts int
}

func (f *flowFlags) add(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.file, "flow", "", "the workflow `FILE`: .yaml, .yml or .json")
	cmd.Flags().IntVar(&f.attempts, "max-attempts", 0, "give every section `N` attempts, whatever its repeat.max")
	_ = cmd.MarkFlagFilename("flow", "yaml", "yml", "json") // fails only for a flag that does not exist
}

func (f *flowFlags) load(a *app, flags *pflag.FlagSet) (*workflow.Flow, error) {
	if f.file == "" {
		return nil, usagef("--flow FILE is needed")
	}
	if flags.Changed("max-attempts") && (f.attempts < 1 || f.attempts > workflow.MaxAttempts) {
		return nil, usagef("--max-attempts must be from 1 to %d", workflow.MaxAttempts)
	}
	flow, err := workflow.Load(f.file)
	if err != nil {
		return nil, err
	}
	for _, warning := range flow.Warnings {
		a.warn(f.file + ": " + warning)
	}
	if f.attempts > 0 {
		flow.SetAttempts(f.attempts)
	}
	return flow, nil
}

func workflowPlanCommand(a *app) *cobra.Command {
	var source flowFlags
	var mermaid bool
	cmd := &cobra.Command{
		Use:   "plan --flow FILE",
		Short: "Validate a workflow, and print what runs in what order",
		Example: `  harness workflow plan --flow release.yaml
  harness workflow plan --flow release.yaml --mermaid > release.mmd`,
		Args: needs(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			switch flow, err := source.load(a, cmd.Flags()); {
			case err != nil:
				return refuseFlow(a, err)
			case mermaid:
				return a.out.Print(flow.Mermaid())
			case a.json:
				return printJSONLine(a, struct {
					Kind string        `json:"kind"`
					Flow string        `json:"flow"`
					Plan workflow.Plan `json:"plan"`
				}{"plan", flow.ID, flow.Root.Plan()})
			default:
				return a.out.Print(ui.CleanLines(flow.Outline()))
			}
		},
	}
	source.add(cmd)
	cmd.Flags().BoolVar(&mermaid, "mermaid", false, "print a Mermaid flowchart")
	return cmd
}
