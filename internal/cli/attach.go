package cli

import (
	"context"
	"errors"
	"os"

	"github.com/spf13/cobra"

	"harness/internal/attach"
	"harness/internal/problem"
	"harness/internal/ui"
)

const codeNoTerminal = "no_terminal"

func attachCommand(a *app) *cobra.Command {
	var readOnly bool
	cmd := &cobra.Command{
		Use:   "attach NAME",
		Short: "Use a harness's terminal",
		Long: `Show a harness's live screen and type into it. Ctrl-b d detaches and leaves it running;
Ctrl-b ? lists the other keys. A one-shot that has no terminal shows its output as lines.`,
		Example: `  harness attach reviewer
  harness attach reviewer --ro   # watch without typing or resizing`,
		Args:              needs("NAME"),
		ValidArgsFunction: a.completeName(nil),
		RunE: func(cmd *cobra.Command, args []string) error {
			name, err := a.qualify(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			return a.attach(cmd.Context(), name, readOnly)
		},
	}
	cmd.Flags().BoolVar(&readOnly, "ro", false, "read-only: watch, scroll and detach, but send no keys")
	return cmd
}

// attach takes the daemon's name of a harness.
func (a *app) attach(ctx context.Context, name string, readOnly bool) error {
	if !a.interactive() {
		return problem.New(codeNoTerminal, "attach needs a terminal on stdin and stdout").
			Fix("in a script, use harness capture, send and wait; over ssh, add -t")
	}
	client, err := a.client()
	if err != nil {
		return err
	}
	err = attach.RunLocal(ctx, client, attach.Options{Name: name, ReadOnly: readOnly, Theme: a.out.Theme}, a.in, os.Stdout)
	if closed, ok := errors.AsType[attach.Closed](err); ok {
		a.note("detached: " + ui.Clean(string(closed)))
		return nil
	}
	if signalled, ok := errors.AsType[attach.Signalled](err); ok {
		return exitError{code: 128 + int(signalled.Signal)}
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return err
}
