package history

import (
	"fmt"
	"hash/crc32"
	"strconv"
	"strings"
	"time"

	"harness/internal/agent"
	"harness/internal/api"
	"harness/ledger"
)

const (
	kindLifecycle = "lifecycle"
	maxDetail     = 160 // characters of one entry's line
	labelWidth    = 8   // as in agent.Format
	stampLayout   = "Jan 02 15:04:05"
)

func eventEntry(e agent.Event) api.LogEntry {
	text := safe(agent.Format(e))
	if runes := []rune(text); len(runes) > labelWidth+1+maxDetail {
		text = string(runes[:labelWidth+maxDetail]) + "…"
	}
	if e.Action == agent.ActionResult && !strings.HasSuffix(text, strings.TrimSpace(safe(e.Text))) { // unless its line has all of it
		for line := range strings.Lines(strings.TrimSpace(safe(e.Text))) {
			text += "\n" + strings.TrimSuffix(line, "\n")
		}
	}
	kind := e.Kind
	if kind == agent.KindToolResult {
		kind = agent.KindTool
	}
	return api.LogEntry{
		ID: safe(e.ID), Time: e.Time, Kind: safe(string(kind)), Action: safe(string(e.Action)), Tool: safe(e.Tool), Target: safe(e.Target),
		Summary: safe(e.Summary), Session: safe(e.Session), Error: e.Error, ErrorExcerpt: safe(e.Excerpt), Ambiguous: e.Ambiguous, Text: text,
	}
}

func lifecycleEntry(id string, at time.Time, action, summary string) api.LogEntry {
	summary = strings.Join(strings.Fields(safe(summary)), " ")
	return api.LogEntry{ID: id, Time: at, Kind: kindLifecycle, Action: action, Summary: summary, Text: fmt.Sprintf("%-*s %s", labelWidth, action, summary)}
}

func startEntry(run ledger.Run) api.LogEntry {
	cause := strings.TrimSpace(string(run.Trigger) + " " + run.Source)
	return lifecycleEntry(fmt.Sprintf("run-%d-start", run.ID), run.StartedAt, "state", fmt.Sprintf("run %d started (%s)", run.ID, cause))
}

// endEntry is dated last if the time of the end is not known.
func endEntry(run ledger.Run, last time.Time) api.LogEntry {
	if !run.EndedAt.IsZero() {
		last = run.EndedAt
	}
	e := lifecycleEntry(fmt.Sprintf("run-%d-end", run.ID), last, "exited", describeEnd(run))
	e.Error = run.Outcome.Failure()
	return e
}

func describeEnd(run ledger.Run) string {
	text := fmt.Sprintf("run %d %s", run.ID, run.Outcome)
	if run.Reason != "" {
		text += " (" + run.Reason + ")"
	}
	if run.Detail != "" {
		text += ": " + run.Detail
	} else if run.ExitCode != nil && *run.ExitCode >= 0 {
		text += ": exit " + strconv.Itoa(*run.ExitCode)
	}
	return safe(text)
}

// note is a lifecycle line of a log, as logs.Note writes it.
type note struct {
	at   time.Time
	text string
	run  int64 // if the line says that this run started or ended
	ends bool
}

const notePrefix = "[harness "

func parseNote(line string) (n note, ok bool) {
	rest, ok := strings.CutPrefix(line, notePrefix)
	if !ok {
		return n, false
	}
	stamp, text, _ := strings.Cut(rest, "] ")
	at, err := time.Parse(time.RFC3339, stamp)
	if err != nil {
		return n, false
	}
	n = note{at: at, text: strings.TrimSpace(text)}
	if words := strings.Fields(text); len(words) > 2 && words[0] == "run" && (words[2] == "started" || words[2] == "ended:") {
		// A skip ends without having begun, in the middle of another run.
		if len(words) < 4 || (ledger.Run{Outcome: ledger.Outcome(strings.TrimSuffix(words[3], ","))}).Ran() {
			n.run, _ = strconv.ParseInt(words[1], 10, 64) // else it is an ordinary note
			n.ends = words[2] != "started"
		}
	}
	return n, true
}

// noteEntries picks the holds, closes and crash loops out of a log. The ledger knows starts and ends better.
func noteEntries(text string) (entries []api.LogEntry) {
	for line := range strings.Lines(text) {
		if n, ok := parseNote(line); ok && n.run == 0 {
			action := "state"
			if strings.HasPrefix(n.text, "flapping") {
				action = "flapping"
			}
			entries = append(entries, lifecycleEntry(fmt.Sprintf("note-%08x", crc32.ChecksumIEEE([]byte(line))), n.at, action, n.text))
		}
	}
	return entries
}

// Render returns an entry as the activity view prints it, in whole lines.
func Render(e api.LogEntry) string {
	indent := "\n" + strings.Repeat(" ", len(stampLayout)+labelWidth+2)
	return e.Time.Local().Format(stampLayout) + " " + strings.ReplaceAll(e.Text, "\n", indent) + "\n"
}
