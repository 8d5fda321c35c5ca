package cli

import (
	"context"

	"github.com/spf13/cobra"

	"harness/internal/api"
	"harness/internal/config"
	"harness/internal/ui"
)

func runCommand(a *app) *cobra.Command {
	var request api.ScratchRequest
	var detach bool
	cmd := &cobra.Command{
		Use:   "run [flags] KIND [ARG...] | COMMAND...",
		Short: "Start a throw-away harness and attach to it",
		Long: `Start a scratchpad: a harness that is in no config, is never restarted, and stays listed until
harness rm. It gets this shell's directory and environment.

If the first word is a kind (claude, codex, crush, ...), the rest are that agent's arguments.
Otherwise several words are a command and its arguments, exactly as typed, and one word is a
line for sh. Flags for run itself come before the first word.`,
		Example: `  harness run claude
  harness run --sandbox --workdir ../api codex
  name=$(harness run --detach 'make && make watch')`,
		DisableFlagsInUseLine: true,
		Args: func(cmd *cobra.Command, args []string) error {
			if request.Kind != "" {
				return nil
			}
			return needs("a kind or a command...")(cmd, args)
		},
		ValidArgsFunction: firstOnly(completeWith(func(context.Context) []cobra.Completion { return scratchKinds() })),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			request.Words = args
			if request.Env, err = a.environ(cmd.Context()); err != nil {
				return err
			}
			if request.Workdir, err = a.workdir(cmd.Context(), request.Workdir); err != nil {
				return err
			}
			attaching := a.interactive() && !detach && !a.json
			if attaching && a.out.Height > 1 {
				request.Cols, request.Rows = a.out.Width, a.out.Height-1 // the status bar takes a row
			}
			pad, err := callStarting(cmd.Context(), a, api.Scratch, request)
			switch {
			case err != nil:
				return err
			case a.json:
				return printJSON(a, pad)
			case !a.out.Terminal:
				return a.out.Line(ui.Plain.Of(pad.Name))
			}
			if err := a.printTransition(api.Transition{Harness: pad.Harness}, "scratchpad"); err != nil {
				return err
			} else if attaching {
				return a.attach(cmd.Context(), pad.Name, false)
			}
			return a.out.Line(ui.Accent.Of("  → " + a.hint("harness attach "+pad.Name)))
		},
	}
	flags := cmd.Flags()
	flags.SetInterspersed(false)
	flags.StringVar(&request.Kind, "kind", "", "run this `KIND`, with every word as its arguments")
	flags.StringVar(&request.Slug, "name", "", "start the name with this `SLUG`")
	flags.StringVar(&request.Workdir, "workdir", "", "start in `DIR`")
	flags.StringVar(&request.Model, "model", "", "pass --model `MODEL` to the agent")
	flags.BoolVar(&request.Sandbox, "sandbox", false, "make all but its directory read-only, and hide your keys from it")
	flags.BoolVarP(&detach, "detach", "d", false, "print the name and leave it running")
	completeFlag(cmd, "kind", scratchKinds()...)
	return cmd
}

func scratchKinds() []string {
	kinds := []string{"claude"}
	for _, kind := range config.Kinds() {
		if kind != config.KindCommand {
			kinds = append(kinds, string(kind))
		}
	}
	return kinds
}
