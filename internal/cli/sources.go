package cli

import (
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"harness/internal/api"
	"harness/internal/ui"
)

func triggersCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "triggers",
		Short: "Show webhooks, channels and queues",
		Long:  "Show each trigger source: its state, when it last fired, its last error, and the deliveries it dropped.",
		Example: `  harness triggers
  harness triggers --json | jq '.[].counters'`,
		Args:              needs(),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			sources, err := call(cmd.Context(), a, api.Sources, api.None{})
			switch {
			case err != nil:
				return err
			case a.json:
				return printJSON(a, sources)
			case len(sources) == 0:
				return a.nothing("no trigger sources", "add a [webhook.NAME], [channel.NAME] or [queue.NAME] table")
			}
			if err := a.out.Table(ui.SourceTable(sources, time.Now())); err != nil {
				return err
			}
			return a.out.Print("\n" + ui.SourceDetails(sources).Render(a.out.Theme, a.out.Width))
		},
	}
}

func enqueueCommand(a *app) *cobra.Command {
	var request api.EnqueueRequest
	cmd := &cobra.Command{
		Use:   "enqueue QUEUE (TEXT... | -)",
		Short: "Publish a message on a queue",
		Long:  "Publish a message on a [queue.NAME]. One of the hosts that share the queue runs it. With -, the text is stdin.",
		Example: `  harness enqueue reviews "Review pull request 41"
  harness enqueue reviews --id pr-41 - < task.json`,
		Args: needs("QUEUE", "TEXT..."),
		ValidArgsFunction: firstOnly(completeWith(func(ctx context.Context) (names []cobra.Completion) {
			sources, _ := call(ctx, a, api.Sources, api.None{}) // no daemon, no names
			for _, source := range sources {
				if name, ok := strings.CutPrefix(source.Source, "queue."); ok {
					names = append(names, name)
				}
			}
			return names
		})),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			request.Name = strings.TrimPrefix(args[0], "queue.")
			if request.Text, err = a.text(cmd.Context(), args[1:]); err != nil {
				return err
			} else if request.Text == "" {
				return usagef("the message is empty")
			}
			enqueued, err := call(cmd.Context(), a, api.Enqueue, request)
			switch {
			case err != nil:
				return err
			case a.json:
				return printJSON(a, enqueued)
			case enqueued.Duplicate:
				return a.done("queue."+request.Name+" has already had "+request.ID+", so nothing was enqueued", "")
			}
			return a.done("enqueued on queue."+request.Name, "")
		},
	}
	cmd.Flags().StringVar(&request.ID, "id", "", "a message `ID`; the queue drops a repeat of it")
	return cmd
}
