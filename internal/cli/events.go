package cli

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"harness/internal/api"
	"harness/internal/reconnect"
	"harness/internal/ui"
)

func eventKinds() []string {
	var kinds []string
	for _, kind := range []api.EventKind{
		api.EventStateChanged, api.EventExited, api.EventFlapping, api.EventHoursChanged, api.EventHoldChanged,
		api.EventActivityChanged, api.EventUpdated, api.EventRemoved, api.EventRunStarted, api.EventRunFinished,
		api.EventScheduleChanged, api.EventSourceChanged, api.EventAgent, api.EventConfigReloaded,
		api.EventReloadFailed, api.EventProfileChanged,
	} {
		kinds = append(kinds, string(kind))
	}
	return kinds
}

func eventsCommand(a *app) *cobra.Command {
	var kinds []string
	cmd := &cobra.Command{
		Use:   "events [NAME...]",
		Short: "Follow the fleet's changes as they happen",
		Long: `Print each change as it happens: in a pipe or with --json, as one line of JSON. The feed opens with
a "subscribed" event, and again after a daemon restart; "lagged" means that a slow reader lost some.`,
		Example: `  harness events
  harness events --kind job_run_finished | jq --unbuffered 'select(.outcome == "failed")'`,
		ValidArgsFunction: a.completeNames(nil),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			ctx := cmd.Context()
			var request api.EventsRequest
			for _, kind := range kinds {
				if !slices.Contains(eventKinds(), kind) {
					return usagef("no event kind %q; the kinds are %s", kind, strings.Join(eventKinds(), ", "))
				}
				request.Kinds = append(request.Kinds, api.EventKind(kind))
			}
			if request.Names, err = a.qualifyAll(ctx, args); err != nil {
				return err
			}
			client, err := a.client()
			if err != nil {
				return err
			}
			return reconnect.Through(ctx, client, func() error {
				return api.Events.Follow(ctx, client, request, func(event api.Event) error {
					if a.json || !a.out.Terminal {
						return printJSONLine(a, event)
					}
					return a.out.Line(eventLine(event, time.Now())...)
				})
			})
		},
	}
	cmd.Flags().StringSliceVar(&kinds, "kind", nil, "only these `KINDS` of event")
	completeFlag(cmd, "kind", eventKinds()...)
	return cmd
}

func eventLine(e api.Event, now time.Time) []ui.Span {
	facts, tone := []string{e.Source, e.Profile}, ui.Plain
	switch e.Kind {
	case api.EventStateChanged:
		facts, tone = append(facts, string(e.From)+" → "+string(e.To)), ui.LabelTone(string(e.To))
	case api.EventExited:
		facts = append(facts, "code "+strconv.Itoa(e.Code))
	case api.EventFlapping:
		facts, tone = append(facts, ui.Count(e.Restarts, "restart"), "retry in "+ui.Millis(e.NextRetryInMS)), ui.Warn
	case api.EventHoursChanged:
		facts = append(facts, "in hours: "+ui.YesNo(e.InHours))
	case api.EventRunStarted, api.EventRunFinished:
		facts = append(facts, runNumber(e.RunID), e.Trigger, e.Outcome)
	}
	for _, reason := range e.HoldReasons {
		facts = append(facts, string(reason))
	}
	if e.Error != "" {
		tone = ui.Bad
	}
	at := now
	if !e.At.IsZero() {
		at = e.At.In(now.Location())
	}
	if e.Name != "" {
		e.Name += "  "
	}
	return []ui.Span{
		ui.Faint.Of(at.Format(time.TimeOnly) + "  "), ui.Strong.Of(e.Name), ui.Faint.Of(string(e.Kind) + "  "),
		tone.Of(ui.Join(append(facts, e.State, e.Activity, ui.Relative(e.NextRunAt, now), e.Text, e.Error)...)),
	}
}
