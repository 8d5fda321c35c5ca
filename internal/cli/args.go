package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"harness/internal/api"
	"harness/internal/ui"
)

// needs checks the arguments against their names in the help: NAME, an optional [NAME], a last NAME... or [NAME...].
func needs(names ...string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		repeats := len(names) > 0 && strings.Contains(names[len(names)-1], "...")
		switch {
		case len(args) < len(names) && !strings.HasPrefix(names[len(args)], "["):
			return fmt.Errorf("%s needs %s", cmd.CommandPath(), strings.TrimSuffix(names[len(args)], "..."))
		case len(args) > len(names) && !repeats:
			return fmt.Errorf("%s does not take %q", cmd.CommandPath(), args[len(names)])
		}
		return nil
	}
}

// A completion that stalls is worse than none.
const completionTimeout = 2 * time.Second

// completeName completes a first argument with the harnesses that keep accepts; nil accepts all.
func (a *app) completeName(keep func(*api.Harness) bool) cobra.CompletionFunc {
	return firstOnly(a.completeNames(keep))
}

// completeNames is completeName for every argument.
func (a *app) completeNames(keep func(*api.Harness) bool) cobra.CompletionFunc {
	return completeWith(func(ctx context.Context) (names []cobra.Completion) {
		harnesses, _ := call(ctx, a, api.List, api.ListRequest{Brief: true}) // no daemon, no names
		project, _ := a.project()                                            // nor does a broken project file matter here
		for i := range harnesses {
			if h := &harnesses[i]; keep == nil || keep(h) {
				names = append(names, cobra.CompletionWithDesc(ui.Clean(typedName(h, project)), ui.Clean(ui.Join(h.Label(), h.Description))))
			}
		}
		return names
	})
}

// completeWith offers what choices returns, less what is already on the line.
func completeWith(choices func(context.Context) []cobra.Completion) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
		defer cancel()
		return slices.DeleteFunc(choices(ctx), func(choice cobra.Completion) bool {
			word, _, _ := strings.Cut(choice, "\t")
			return !strings.HasPrefix(word, typed) || slices.Contains(args, word)
		}), cobra.ShellCompDirectiveNoFileComp
	}
}

func firstOnly(complete cobra.CompletionFunc) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return complete(cmd, args, typed)
	}
}

// completeFlag offers fixed values for a flag.
func completeFlag(cmd *cobra.Command, flag string, values ...string) {
	// This fails only for a flag that does not exist.
	_ = cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp))
}
