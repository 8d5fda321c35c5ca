package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"harness/internal/api"
	"harness/internal/ui"
)

func profilesCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:               "profiles",
		Short:             "Show the profiles; * marks the active one",
		Example:           "  harness profiles",
		Args:              needs(),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			profiles, err := call(cmd.Context(), a, api.Profiles, api.None{})
			switch {
			case err != nil:
				return err
			case a.json:
				return printJSON(a, profiles)
			case len(profiles) == 0:
				return a.nothing("no profiles", "add a [profile.NAME] table to harness.toml")
			}
			table := ui.NewTable(ui.Column{Title: "NAME"}, ui.Column{Title: "AUTOSTART"},
				ui.Column{Title: "HARNESSES", Min: 20}, ui.Column{Title: "DESCRIPTION", Min: 14, Drop: 1})
			for _, profile := range profiles {
				name := ui.Strong.Of(profile.Name)
				if profile.Active {
					name = ui.Good.Of(profile.Name + " *")
				}
				table.Row(name, ui.Plain.Of(ui.YesNo(profile.Autostart)), ui.Plain.Of(strings.Join(profile.Harnesses, ", ")), ui.Faint.Of(profile.Description))
			}
			return a.out.Table(table)
		},
	}
}

func useProfileCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:     "use-profile NAME",
		Short:   "Make a profile active and start its members",
		Long:    "Make a profile the active one, and start its members. Other harnesses keep running.",
		Example: "  harness use-profile night",
		Args:    needs("NAME"),
		ValidArgsFunction: firstOnly(completeWith(func(ctx context.Context) (names []cobra.Completion) {
			profiles, _ := call(ctx, a, api.Profiles, api.None{}) // no daemon, no names
			for _, profile := range profiles {
				names = append(names, cobra.CompletionWithDesc(ui.Clean(profile.Name), ui.Clean(profile.Description)))
			}
			return names
		})),
		RunE: func(cmd *cobra.Command, args []string) error {
			profiles, err := callStarting(cmd.Context(), a, api.UseProfile, api.NameRequest{Name: args[0]})
			switch {
			case err != nil:
				return err
			case a.json:
				return printJSON(a, profiles)
			}
			var members []string
			for _, profile := range profiles {
				if profile.Active {
					members = profile.Harnesses
				}
			}
			return a.done("activated profile "+args[0], strings.Join(members, ", "))
		},
	}
}
