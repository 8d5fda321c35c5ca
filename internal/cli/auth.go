package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"harness/internal/api"
	"harness/internal/config"
	"harness/internal/problem"
	"harness/internal/runapi"
	"harness/internal/ui"
)

func authCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "auth",
		Short: "Manage the keys of the HTTP run API",
		Long:  "Manage the keys of [server] api_listen. They need no daemon, and a change holds at once.",
		Example: `  KEY=$(harness auth create ci --scope runs:write)
  harness auth list
  harness auth revoke ci`,
		Args: needs(),
		RunE: func(*cobra.Command, []string) error { return listKeys(a) },
	}
	cmd.AddCommand(authCreateCommand(a), &cobra.Command{
		Use: "list", Short: "List the keys", Example: "  harness auth list --json", Args: needs(),
		RunE: func(*cobra.Command, []string) error { return listKeys(a) },
	}, authRevokeCommand(a))
	return cmd
}

func (a *app) apiKeys() (runapi.Keys, error) {
	layout, err := a.layout()
	return runapi.KeysIn(layout), err
}

func authCreateCommand(a *app) *cobra.Command {
	var key runapi.Key
	var expires string
	cmd := &cobra.Command{
		Use:   "create NAME --scope SCOPE",
		Short: "Make a key, and show it once",
		Long: `Make a key and print it. Only its hash is stored, so it cannot be shown again.

runs:read lists and streams runs. runs:write and admin also start and cancel them. Keys of one tenant
see the same runs, and no others.`,
		Example: "  harness auth create ci --scope runs:write --expires 90d",
		Args:    needs("NAME"),
		RunE: func(_ *cobra.Command, args []string) error {
			key.Name, key.Created = args[0], time.Now().UTC().Truncate(time.Second)
			if expires != "" {
				life, err := config.ParseDuration(expires)
				if err != nil || life < time.Second {
					return usagef("--expires %q is not a duration such as 12h or 90d", expires)
				}
				key.Expires = key.Created.Add(life)
			}
			return createKey(a, key)
		},
	}
	flags := cmd.Flags()
	flags.StringVar((*string)(&key.Scope), "scope", "", "what it may do: `SCOPE` is runs:read, runs:write or admin")
	flags.StringVar(&key.Tenant, "tenant", runapi.DefaultTenant, "the `TENANT` whose runs it sees")
	flags.StringVar(&expires, "expires", "", "refuse it after `DURATION`")
	_ = cmd.MarkFlagRequired("scope") // it fails only for a flag that does not exist
	completeFlag(cmd, "scope", untyped(runapi.Scopes())...)
	return cmd
}

func createKey(a *app, key runapi.Key) error {
	keys, err := a.apiKeys()
	if err != nil {
		return err
	}
	secret, err := keys.Create(key)
	switch {
	case problem.Is(err, api.CodeBadRequest):
		return usageError{err}
	case err != nil:
		return err
	case a.json:
		return printJSON(a, struct {
			runapi.Key
			Secret string `json:"key"`
		}{key, secret})
	}
	a.note("store this key now: it is not shown again")
	return a.out.Line(ui.Plain.Of(secret))
}

func listKeys(a *app) error {
	keys, err := a.apiKeys()
	if err != nil {
		return err
	}
	list, err := keys.List()
	switch {
	case err != nil:
		return err
	case a.json:
		return printJSON(a, list)
	case len(list) == 0:
		return a.nothing("no keys", "harness auth create NAME --scope runs:write")
	}
	table := ui.NewTable(ui.Column{Title: "NAME"}, ui.Column{Title: "SCOPE"}, ui.Column{Title: "TENANT"}, ui.Column{Title: "CREATED", Drop: 1}, ui.Column{Title: "EXPIRES"})
	for _, key := range list {
		expires := ui.Plain.Of("never")
		if key.Expired(time.Now()) {
			expires = ui.Warn.Of("expired")
		} else if !key.Expires.IsZero() {
			expires.Text = key.Expires.Local().Format(time.DateTime)
		}
		table.Row(ui.Strong.Of(key.Name), ui.Plain.Of(string(key.Scope)), ui.Plain.Of(key.Tenant), ui.Plain.Of(key.Created.Local().Format(time.DateTime)), expires)
	}
	return a.out.Table(table)
}

func authRevokeCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:     "revoke NAME",
		Short:   "Refuse a key from now on",
		Long:    "Refuse a key from now on. Its open streams end within 15 seconds, and its runs carry on.",
		Example: "  harness auth revoke ci",
		Args:    needs("NAME"),
		ValidArgsFunction: firstOnly(completeWith(func(context.Context) (names []cobra.Completion) {
			keys, _ := a.apiKeys() // no keys, no names
			list, _ := keys.List()
			for _, key := range list {
				names = append(names, ui.Clean(key.Name))
			}
			return names
		})),
		RunE: func(_ *cobra.Command, args []string) error {
			keys, err := a.apiKeys()
			if err == nil {
				err = keys.Revoke(args[0])
			}
			if err != nil {
				return err
			} else if a.json {
				return printJSON(a, map[string]string{"revoked": args[0]})
			}
			return a.done("revoked "+args[0], "")
		},
	}
}
