package ui

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"harness/internal/api"
)

// SourceTable has a row for each trigger source.
func SourceTable(sources []api.Source, now time.Time) *Table {
	table := NewTable(Column{Title: "SOURCE"}, Column{Title: "STATE"}, Column{Title: "FOR"},
		Column{Title: "LAST EVENT"}, Column{Title: "FIRED", Right: true}, Column{Title: "HARNESSES", Min: 12})
	for _, source := range sources {
		var held string
		if !source.DownSince.IsZero() {
			held = "down " + Since(source.DownSince, now)
		} else if !source.Since.IsZero() {
			held = Since(source.Since, now)
		}
		table.Row(Strong.Of(source.Source), sourceTone(source.State).Of(source.State), Plain.Of(held), Plain.Of(Relative(source.LastEvent, now)),
			Plain.Of(strconv.FormatInt(source.Counters["fired"], 10)), Plain.Of(strings.Join(source.Harnesses, ", ")))
	}
	return table
}

func sourceTone(state string) Tone {
	switch state {
	case "connected", "listening":
		return Good
	case "connecting":
		return Busy
	case "disabled", "unbound":
		return Faint
	case "error":
		return Bad
	}
	return Warn
}

// SourceDetails is each source's endpoint, last error, dropped deliveries and, for a queue, what became of its messages.
func SourceDetails(sources []api.Source) *Fields {
	var fields Fields
	for _, source := range sources {
		endpoint := source.URL
		if source.Path != "" {
			endpoint = "POST " + source.Path
		}
		fields.Add(source.Source, Join(endpoint, Labelled("verify", strings.Fields(source.Verify)),
			Labelled("events", source.Events), Labelled("headers", source.Headers), source.Description))
		fields.AddSpan("  last error", Bad.Of(source.Error))
		var messages, dropped []string
		for _, outcome := range slices.Sorted(maps.Keys(source.Counters)) {
			n := source.Counters[outcome]
			switch count := strconv.FormatInt(n, 10) + " " + outcome; {
			case n == 0 || outcome == "fired":
			case outcome == "enqueued" || outcome == "succeeded" || outcome == "retried" || outcome == "returned":
				messages = append(messages, count)
			default:
				dropped = append(dropped, count)
			}
		}
		fields.Add("  messages", strings.Join(messages, ", "))
		fields.AddSpan("  dropped", Warn.Of(strings.Join(dropped, ", ")))
	}
	return &fields
}
