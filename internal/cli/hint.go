package cli

import (
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"harness/internal/config"
)

// typedHost is --host as the user typed it, also for a command line that runs on that host.
func (a *app) typedHost() string {
	if a.order != nil {
		return a.order.Host
	}
	return a.hostFlag
}

// hint makes the commands in a text act on the machine that this one does.
func (a *app) hint(text string) string { return onHost(a.typedHost(), text) }

// onHost adds --host to the commands in a text, which would otherwise act on this machine.
func onHost(host, text string) string {
	if host == "" {
		return text
	}
	verbs := Command().Commands()
	return regexp.MustCompile("(^|: |&& |[,;] (or|then) |`)harness [a-z][a-z-]*").ReplaceAllStringFunc(text, func(found string) string {
		before, verb, _ := strings.Cut(found, "harness ")
		if !slices.ContainsFunc(verbs, func(cmd *cobra.Command) bool { return cmd.Name() == verb }) {
			return found
		}
		return before + "harness -H " + config.ShellLine([]string{host}) + " " + verb
	})
}
