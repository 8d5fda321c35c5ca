package cli

import (
	"context"
	"maps"
	"slices"
	"strconv"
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
			if err := a.out.Table(sourceTable(sources, time.Now())); err != nil {
				return err
			}
			return a.out.Print("\n" + sourceDetails(sources).Render(a.out.Theme, a.out.Width))
		},
	}
}

func sourceTable(sources []api.Source, now time.Time) *ui.Table {
	table := ui.NewTable(ui.Column{Title: "SOURCE"}, ui.Column{Title: "STATE"}, ui.Column{Title: "FOR"},
		ui.Column{Title: "LAST EVENT"}, ui.Column{Title: "FIRED", Right: true}, ui.Column{Title: "HARNESSES", Min: 12})
	for _, source := range sources {
		var held string
		if !source.DownSince.IsZero() {
			held = "down " + ui.Since(source.DownSince, now)
		} else if !source.Since.IsZero() {
			held = ui.Since(source.Since, now)
		}
		table.Row(ui.Strong.Of(source.Source), sourceTone(source.State).Of(source.State), ui.Plain.Of(held), ui.Plain.Of(ui.Relative(source.LastEvent, now)),
			ui.Plain.Of(strconv.FormatInt(source.Counters["fired"], 10)), ui.Plain.Of(strings.Join(source.Harnesses, ", ")))
	}
	return table
}

func sourceTone(state string) ui.Tone {
	switch state {
	case "connected", "listening":
		return ui.Good
	case "connecting":
		return ui.Busy
	case "disabled", "unbound":
		return ui.Faint
	case "error":
		return ui.Bad
	}
	return ui.Warn
}

func sourceDetails(sources []api.Source) *ui.Fields {
	var fields ui.Fields
	for _, source := range sources {
		endpoint := source.URL
		if source.Path != "" {
			endpoint = "POST " + source.Path
		}
		fields.Add(source.Source, ui.Join(endpoint, labelled("verify", strings.Fields(source.Verify)),
			labelled("events", source.Events), labelled("headers", source.Headers), source.Description))
		fields.AddSpan("  last error", ui.Bad.Of(source.Error))
		var dropped []string
		for _, outcome := range slices.Sorted(maps.Keys(source.Counters)) {
			if n := source.Counters[outcome]; n > 0 && outcome != "fired" {
				dropped = append(dropped, strconv.FormatInt(n, 10)+" "+outcome)
			}
		}
		fields.AddSpan("  dropped", ui.Warn.Of(strings.Join(dropped, ", ")))
	}
	return &fields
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
			_, err = call(cmd.Context(), a, api.Enqueue, request)
			switch {
			case err != nil:
				return err
			case a.json:
				return printJSON(a, api.NameRequest{Name: request.Name})
			}
			return a.done("enqueued on queue."+request.Name, "")
		},
	}
	cmd.Flags().StringVar(&request.ID, "id", "", "a message `ID`; the queue drops a repeat of it")
	return cmd
}
