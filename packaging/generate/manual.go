package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/cpuguy83/go-md2man/v2/md2man"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// writeManual writes a page for cmd and for each verb below it.
func writeManual(cmd *cobra.Command, dir string) error {
	for _, verb := range verbsOf(cmd) {
		if err := writeManual(verb, dir); err != nil {
			return err
		}
	}
	return os.WriteFile(filepath.Join(dir, pageName(cmd)+".1"), md2man.Render([]byte(page(cmd))), 0o644)
}

func verbsOf(cmd *cobra.Command) (verbs []*cobra.Command) {
	for _, verb := range cmd.Commands() {
		if verb.IsAvailableCommand() {
			verbs = append(verbs, verb)
		}
	}
	return verbs
}

func pageName(cmd *cobra.Command) string { return strings.ReplaceAll(cmd.CommandPath(), " ", "-") }

// page is a verb's help as Markdown.
func page(cmd *cobra.Command) string {
	var b strings.Builder
	section := func(title, body string) {
		if body != "" {
			fmt.Fprintf(&b, "# %s\n\n%s\n\n", title, body)
		}
	}
	fmt.Fprintf(&b, "%% %q 1 \"\" harness \"harness manual\"\n\n", strings.ToUpper(pageName(cmd)))
	section("NAME", pageName(cmd)+" - "+literal(cmd.Short))
	section("SYNOPSIS", "**"+cmd.CommandPath()+"**"+literal(strings.TrimPrefix(cmd.UseLine(), cmd.CommandPath())))
	section("DESCRIPTION", prose(cmd.Long))
	var verbs strings.Builder
	for _, verb := range verbsOf(cmd) {
		verbs.WriteString(entry("**"+pageName(verb)+"**(1)", verb.Short))
	}
	section("COMMANDS", verbs.String())
	section("OPTIONS", options(cmd.NonInheritedFlags())+options(cmd.InheritedFlags()))
	section("EXAMPLES", prose(cmd.Example))
	if cmd.HasParent() {
		section("SEE ALSO", "**"+pageName(cmd.Parent())+"**(1)")
	} else {
		section("SEE ALSO", "The full manual is in /usr/share/doc/harness, or under the prefix that harness was installed to.")
	}
	return b.String()
}

func options(flags *pflag.FlagSet) string {
	var b strings.Builder
	flags.VisitAll(func(flag *pflag.Flag) {
		if flag.Hidden {
			return
		}
		term := "**--" + flag.Name + "**"
		if flag.Shorthand != "" {
			term = "**-" + flag.Shorthand + "**, " + term
		}
		value, usage := pflag.UnquoteUsage(flag)
		if value != "" {
			term += " *" + literal(value) + "*"
		}
		switch flag.DefValue {
		case "", "0", "0s", "false", "[]":
		default:
			usage += " (default " + flag.DefValue + ")"
		}
		b.WriteString(entry(term, usage))
	})
	return b.String()
}

func entry(term, meaning string) string { return term + "\n: " + literal(meaning) + "\n\n" }

// prose lets paragraphs flow, and keeps indented lines as they are.
func prose(text string) string {
	var b strings.Builder
	wasIndented := false
	for line := range strings.Lines(text) {
		indented := line[0] == ' ' || line[0] == '\t'
		if indented != wasIndented {
			b.WriteByte('\n')
		}
		if wasIndented = indented; indented {
			b.WriteString("\t" + strings.TrimPrefix(line, "  "))
		} else {
			b.WriteString(literal(line))
		}
	}
	return b.String()
}

func literal(text string) string {
	return strings.NewReplacer(`\`, `\\`, "*", `\*`, "_", `\_`, "<", `\<`, "[", `\[`, "|", `\|`).Replace(text)
}
