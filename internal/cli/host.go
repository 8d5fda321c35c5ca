package cli

import (
	"cmp"
	"context"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"harness/internal/api"
	"harness/internal/config"
	"harness/internal/paths"
	"harness/internal/problem"
	"harness/internal/remote"
)

// bridged are the verbs that run here under --host, because the daemon is all they need. Any other
// verb runs on the host, so that none can act on this machine by mistake.
const bridged = `harness, list, ps, describe, logs, events, start, stop, restart, pause, unpause, drain, undrain, up, down, rm,
run, attach, capture, send, wait, prompt, continue, show, cancel, jobs, runs, stats, trigger, triggers, enqueue,
reload, profiles, use-profile, metrics, mcp, daemon status, help, completion bash, completion zsh, completion fish`

func isBridged(cmd *cobra.Command) bool {
	verb := strings.TrimPrefix(cmd.CommandPath(), "harness ")
	return slices.ContainsFunc(strings.Split(bridged, ","), func(listed string) bool { return strings.TrimSpace(listed) == verb })
}

func hostFlag(a *app, root *cobra.Command) {
	root.PersistentFlags().StringVarP(&a.hostFlag, "host", "H", "", "act on another machine, over ssh: `[USER@]HOST`, or the NAME of a [host.NAME]")
	// This fails only for a flag that does not exist.
	_ = root.RegisterFlagCompletionFunc("host", completeWith(func(context.Context) (names []cobra.Completion) {
		if c, err := a.ownConfig(); err == nil {
			for _, host := range c.Hosts {
				names = append(names, host.Name)
			}
		}
		return names
	}))
}

// bridgeCommand is the far end of --host.
func bridgeCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use: remote.Verb + " ORDER", Hidden: true, Args: needs("ORDER"),
		RunE: func(cmd *cobra.Command, args []string) error {
			order, err := remote.ParseOrder(args[0])
			if err != nil {
				return usageError{err}
			} else if order.Args != nil {
				there := newApp()
				there.order = &order
				return exitError{code: there.execute(cmd.Context(), order.Args)}
			}
			a.socketFlag = order.Socket
			socket, err := a.socket()
			if err != nil {
				return err
			}
			return remote.Bridge(cmd.Context(), api.SocketDialer(socket), a.in, os.Stdout)
		},
	}
}

// route decides where a verb runs. An error ends the command, also when it has run elsewhere.
func (a *app) route(cmd *cobra.Command) error {
	switch {
	case a.order != nil: // the command line is as typed on another machine, whose flags these were
		a.hostFlag, a.configFlag, a.socketFlag, a.json = "", "", a.order.Socket, a.order.JSON
		return nil
	case !cmd.Flags().Changed("host"):
		return nil
	case a.hostFlag == "":
		return usagef("--host is empty") // as from a variable that is not set
	case cmd.Flags().Changed(allHostsFlag):
		return usagef("give --host or --all-hosts, not both")
	case !isBridged(cmd):
		return a.runThere(cmd.Context())
	case cmd.Name() == "mcp", cmd.Name() == "help": // an MCP server outlives a host that is down
		return nil
	}
	_, err := a.caller(cmd.Context())
	return err
}

// layout locates this machine's files, which are not those of --host.
func (a *app) layout() (paths.Layout, error) {
	if a.hostFlag != "" {
		return paths.Layout{}, problem.New(codeUsage, "this needs the files of the machine it runs on, so it does not take --host").
			Fix("log in to " + a.hostFlag + ", and run it there")
	}
	return a.ownLayout()
}

// ownConfig is this machine's config, whatever --host says.
func (a *app) ownConfig() (*config.Config, error) {
	layout, err := a.ownLayout()
	if err != nil {
		return nil, err
	}
	return config.Load(config.ConfigPath(a.globalFlags(), os.Getenv, layout), layout)
}

// hostLink is the link to --host. It does not connect yet.
func (a *app) hostLink() (*remote.Link, error) {
	if a.link != nil {
		return a.link, nil
	}
	host, err := a.findHost()
	if err != nil {
		return nil, err
	}
	host.Socket = cmp.Or(a.socketFlag, host.Socket)
	a.link = remote.NewLink(host)
	return a.link, nil
}

func (a *app) findHost() (config.Host, error) {
	if config.CheckName(a.hostFlag) != nil {
		return remote.Find(a.hostFlag, nil), nil
	}
	if layout, err := a.ownLayout(); err == nil {
		if host, found := config.LoadHost(config.ConfigPath(a.globalFlags(), os.Getenv, layout), a.hostFlag, layout); found {
			return host, nil
		}
	}
	// Were a broken file ignored, a table's name would be taken for another machine's.
	c, err := a.ownConfig()
	if err != nil {
		return config.Host{}, problem.Newf(remote.CodeUnreachable, "cannot look for [host.%s], as the config here does not load: %v", a.hostFlag, err).
			Fix("mend it, or write USER@HOST")
	}
	return remote.Find(a.hostFlag, c.Hosts), nil
}

// runThere runs this command line on --host. It always returns an error, which holds the exit code.
func (a *app) runThere(ctx context.Context) error {
	return exitOf(a.runOnHost(ctx, a.args, a.interactive() && a.errs.Terminal, a.in, os.Stdout))
}

// startDaemonThere reports on stderr, which keeps the verb's own result apart.
func (a *app) startDaemonThere(ctx context.Context) error {
	var report io.Writer = os.Stderr
	if a.json {
		report = io.Discard
	}
	if code, err := a.runOnHost(ctx, []string{"daemon", "start"}, false, nil, report); err != nil || code != 0 {
		return exitOf(code, err)
	}
	return nil
}

func (a *app) runOnHost(ctx context.Context, args []string, terminal bool, in io.Reader, out io.Writer) (int, error) {
	link, err := a.hostLink()
	if err != nil {
		return 0, err
	}
	return remote.Run(ctx, link.Host(), remote.Order{Args: args, Host: a.hostFlag, JSON: a.json}, terminal, in, out)
}

func exitOf(code int, err error) error { return cmp.Or(err, error(exitError{code: code})) }

// caller is the shell that work on demand takes after: this one, or under --host a login there.
// This machine's environment never goes to another.
func (a *app) caller(ctx context.Context) (remote.Login, error) {
	if a.hostFlag == "" {
		return remote.Login{Env: os.Environ()}, nil
	}
	link, err := a.hostLink()
	if err != nil {
		return remote.Login{}, err
	}
	return link.Connect(ctx)
}

// environ is the caller's environment.
func (a *app) environ(ctx context.Context) ([]string, error) {
	caller, err := a.caller(ctx)
	return caller.Env, err
}

// workdir makes a directory absolute on the daemon's machine.
func (a *app) workdir(ctx context.Context, dir string) (string, error) {
	caller, err := a.caller(ctx)
	if err != nil || caller.Dir == "" || filepath.IsAbs(dir) {
		absolute, absErr := filepath.Abs(dir)
		return absolute, cmp.Or(err, absErr)
	}
	return filepath.Join(caller.Dir, strings.TrimPrefix(dir, "~/")), nil
}
