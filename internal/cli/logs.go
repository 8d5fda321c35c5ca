package cli

import (
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"harness/internal/api"
	"harness/internal/history"
	"harness/internal/problem"
	"harness/internal/reconnect"
	"harness/internal/ui"
	"harness/internal/wait"
)

func logsCommand(a *app) *cobra.Command {
	var request api.LogsRequest
	var following bool
	cmd := &cobra.Command{
		Use:   "logs NAME",
		Short: "Show what a harness did or printed",
		Long: `For an agent, show its newest run as activity: prompts, tool calls, errors and the result, one to a
line. For any other program, and with --raw, show the end of its log, with the lines that are
still on its screen. Secrets are masked, and nothing printed can control your terminal.

--since and --grep look through earlier runs and rotated logs too. --follow carries on across
rotation and a daemon restart; with --run it ends when the run does. With no daemon the files are read.`,
		Example: `  harness logs reviewer --follow
  harness logs nightly --run 3 --raw
  harness logs web --since 2h --grep '(?i)error|panic'`,
		Args:              needs("NAME"),
		ValidArgsFunction: a.completeName(nil),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			ctx := cmd.Context()
			switch {
			case request.Lines < 1:
				return usagef("--lines must be 1 or more")
			case cmd.Flags().Changed("run") && request.Run < 1:
				return usagef("--run must be a run's id, from: harness runs %s", args[0])
			case !request.Since.IsZero() && !cmd.Flags().Changed("lines"):
				request.Lines = api.AllLines
			}
			if request.Name, err = a.qualify(ctx, args[0]); err != nil {
				return err
			}
			if following && !a.json {
				err = followLogs(ctx, a, request)
			} else {
				_, err = showLogs(ctx, a, request)
			}
			if problem.Is(err, api.CodeBadRequest) {
				return usageError{err}
			}
			return err
		},
	}
	flags := cmd.Flags()
	flags.IntVarP(&request.Lines, "lines", "n", api.DefaultLines, "show the last `N` lines or entries; with --since, all")
	flags.BoolVarP(&following, "follow", "f", false, "keep printing what is new")
	flags.Int64Var(&request.Run, "run", 0, "show only the run with this `ID`")
	flags.BoolVar(&request.Raw, "raw", false, "show an agent's log instead of its activity")
	flags.Var((*instant)(&request.Since), "since", "show what came since `WHEN`: 10m, 2d, 2026-03-01 or an RFC 3339 time")
	flags.StringVar(&request.Grep, "grep", "", "show only lines that match `REGEXP`")
	flags.BoolVar(&request.IncludeAmbiguous, "include-ambiguous", false, "include sessions that another harness may have written")
	return cmd
}

func showLogs(ctx context.Context, a *app, request api.LogsRequest) (api.LogsReply, error) {
	reply, _, err := recall(ctx, a, api.Logs, (*history.History).Logs, request)
	switch {
	case err != nil:
		return reply, err
	case a.json:
		return reply, printJSON(a, reply)
	}
	return reply, a.printLogs(reply)
}

func (a *app) printLogs(reply api.LogsReply) error {
	text := reply.Text
	if a.out.Terminal && len(reply.Entries) > 0 {
		text = paintEntries(a.out.Theme, reply.Entries)
	}
	err := a.out.Print(text)
	for _, notice := range reply.Notices {
		a.note(notice)
	}
	return err
}

func paintEntries(theme *ui.Theme, entries []api.LogEntry) string {
	var painted strings.Builder
	for _, e := range entries {
		tone := ui.Plain
		switch {
		case e.Error:
			tone = ui.Bad
		case e.Action == "result":
			tone = ui.Good
		case e.Action == "waiting" || e.Action == "denied" || e.Action == "flapping":
			tone = ui.Warn
		case e.Kind == "lifecycle" || e.Kind == "session":
			tone = ui.Faint
		}
		line, rest, _ := strings.Cut(history.Render(e), "\n")
		stamp := min(len(line), len(time.Stamp))
		painted.WriteString(theme.Line(ui.Faint.Of(line[:stamp]), tone.Of(line[stamp:])) + "\n" + rest)
	}
	return painted.String()
}

// followLogs waits for a daemon that is away, however long: nothing is logged meanwhile.
func followLogs(ctx context.Context, a *app, request api.LogsRequest) error {
	const (
		retry   = 250 * time.Millisecond
		overlap = 10_000 // lines asked of a new daemon, to find the place among them
	)
	var seen recent
	for resumed := false; ; resumed = true {
		first := true
		err := follow(ctx, a, api.FollowLogs, request, func(reply api.LogsReply) error {
			if first && resumed {
				reply = api.LogsReply{Text: seen.after(reply.Text)}
			}
			first = false
			seen.add(reply.Text)
			return a.printLogs(reply)
		})
		if !reconnect.Away(err) {
			return err
		}
		if problem.Is(err, api.CodeDaemonDown) && !resumed {
			reply, err := showLogs(ctx, a, request)
			if seen.add(reply.Text); err != nil || request.Run != 0 {
				return err
			}
		}
		if !first || !resumed {
			a.note("waiting for the daemon")
		}
		request.Lines = max(request.Lines, overlap)
		if !wait.Sleep(ctx, retry) {
			return ctx.Err()
		}
	}
}

// recent is the last whole lines printed, by which to find the place again in a fresh tail.
type recent string

func (r *recent) add(text string) {
	const enough = 4 << 10
	all := string(*r) + text
	*r = recent(all[strings.LastIndexByte(all[:max(0, len(all)-enough)], '\n')+1:])
}

// after returns what tail holds beyond the recent lines.
func (r recent) after(tail string) string {
	lined := "\n" + tail
	// The tail may begin among them, or a new run's view may have replaced most of them.
	for known := string(r); known != ""; _, known, _ = strings.Cut(known, "\n") {
		if at := strings.LastIndex(lined, "\n"+known); at >= 0 {
			return tail[at+len(known):]
		}
	}
	// Or the last of them were on the screen, and were redrawn before they were logged.
	for known := string(r); known != ""; known = known[:strings.LastIndexByte(known[:len(known)-1], '\n')+1] {
		if at := strings.LastIndex(lined, "\n"+known); at >= 0 {
			return tail[at+len(known):]
		}
	}
	return tail
}
