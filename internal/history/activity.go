package history

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"harness/internal/agent"
	"harness/internal/api"
	"harness/internal/logs"
	"harness/internal/paths"
	"harness/ledger"
)

// activity is the readable view of what an agent did. It remembers how far it has read each run.
type activity struct {
	*reading
	progress  map[int64]*progress // of the runs that may have more to say
	logCursor logs.Cursor
	excluded  []api.ExcludedSession
	found     bool  // any event of the agent's
	dropped   int64 // events that a long run's file no longer has
}

type progress struct {
	seq  int64
	last time.Time
}

func (r *reading) newActivity() *activity {
	return &activity{reading: r, progress: map[int64]*progress{}}
}

// advance returns the entries of run that are new. The record is read before the
// file, so one that says the run has ended comes with all of the run's events.
func (a *activity) advance(run ledger.Run) (entries []api.LogEntry, err error) {
	p := a.progress[run.ID]
	if p == nil {
		p = &progress{last: run.StartedAt}
		a.progress[run.ID], entries = p, append(entries, startEntry(run))
	}
	events, err := agent.ReadActivity(a.path(run, paths.RunActivity), p.seq)
	if err != nil {
		return nil, err
	}
	if len(events) > 0 {
		a.dropped += events[0].Seq - p.seq - 1
	}
	for _, e := range events {
		p.seq, p.last = e.Seq, e.Time
		switch {
		case e.Ambiguous && !a.in.IncludeAmbiguous:
			a.exclude(e)
		case e.Listed():
			entries, a.found = append(entries, eventEntry(e)), true
		}
	}
	if run.Open() {
		return entries, nil
	}
	delete(a.progress, run.ID)
	if _, streamed := a.stored(run, paths.RunStream); streamed && p.seq == 0 {
		lines, err := a.renderStream(run)
		if err != nil {
			return nil, err
		}
		for i, line := range lines {
			line, a.found = strings.TrimSuffix(line, "\n"), true
			entries = append(entries, api.LogEntry{
				ID: fmt.Sprintf("run-%d-%d", run.ID, i), Time: run.StartedAt, Kind: string(agent.KindMark), Action: "output", Summary: line, Text: line,
			})
		}
	}
	return append(entries, endEntry(run, p.last)), nil
}

func (a *activity) exclude(e agent.Event) {
	session := safe(e.Session)
	if slices.ContainsFunc(a.excluded, func(x api.ExcludedSession) bool { return x.Session == session }) {
		return
	}
	claimants := []string{}
	for _, name := range e.Claimants {
		claimants = append(claimants, safe(name))
	}
	a.excluded = append(a.excluded, api.ExcludedSession{Session: session, StartedAt: e.Time, Claimants: claimants})
}

func (a *activity) wanted(entries []api.LogEntry) []api.LogEntry {
	return slices.DeleteFunc(entries, func(e api.LogEntry) bool { return e.Time.Before(a.in.Since) || !a.greps(e.Text) })
}

// snapshot shows one run. Asked for a period or a pattern, it also looks through the earlier ones.
func (a *activity) snapshot(withNotes bool) (api.LogsReply, error) {
	entries, err := a.advance(a.run)
	if err == nil && withNotes {
		entries, err = a.addNotes(entries)
	}
	if entries = a.wanted(entries); err == nil && a.in.Run == 0 && (!a.in.Since.IsZero() || a.query.Grep != nil) {
		entries, err = a.addEarlierRuns(entries)
	}
	if err != nil {
		return api.LogsReply{}, err
	}
	reply := a.reply(entries[max(0, len(entries)-a.query.Lines):])
	reply.Run = &api.LogsRun{
		ID: a.run.ID, Start: a.run.StartedAt, End: a.run.EndedAt, ExitCode: a.run.ExitCode, Adapter: safe(agentOf(a.run)), Workdir: safe(a.run.Workdir),
	}
	reply.Excluded, reply.NoAgentActivity = a.excluded, !a.found
	if len(a.excluded) > 0 {
		reply.Notices = append(reply.Notices, "sessions that another harness may have written are left out; add --include-ambiguous to see them")
	}
	if a.dropped > 0 && len(entries) < a.query.Lines {
		reply.Notices = append(reply.Notices, fmt.Sprintf("%d earlier events were rotated out; the agent's own transcript has them", a.dropped))
	}
	if !a.found {
		reply.Notices = append(reply.Notices, a.idleNotice())
	}
	return reply, nil
}

func (a *activity) idleNotice() string {
	command := "harness logs " + a.in.Name
	if a.in.Run != 0 {
		if _, kept := a.stored(a.run, paths.RunLog); !kept && !a.run.Open() && a.hasOwnLog(a.run) {
			return prunedNotice(a.run)
		}
		command += fmt.Sprint(" --run ", a.run.ID)
	}
	return fmt.Sprintf("run %d shows no agent activity; for its output: %s --raw", a.run.ID, command)
}

// addNotes merges in the lifecycle lines near the end of the log, which say why a harness is held or closing.
func (a *activity) addNotes(entries []api.LogEntry) ([]api.LogEntry, error) {
	path := a.layout.Log(a.in.Name)
	if a.in.Run != 0 {
		path = a.path(a.run, paths.RunLog)
	}
	text, cursor, err := logs.Tail(path, logs.Query{Lines: 1000, Since: a.run.StartedAt})
	a.logCursor = cursor
	// A note has whole seconds, so only the log can tell that it came before the run's end.
	before, _, ended := strings.Cut(text, fmt.Sprintf("] run %d ended: ", a.run.ID))
	early := 0
	if ended {
		early = len(noteEntries(before[:strings.LastIndexByte(before, '\n')+1]))
	}
	at := 1 // never before the start
	for i, n := range noteEntries(text) {
		for at < len(entries) && !entries[at].Time.Truncate(time.Second).After(n.Time) && (i >= early || entries[at].Action != "exited") {
			at++
		}
		entries = slices.Insert(entries, at, n)
	}
	return entries, err
}

func (a *activity) addEarlierRuns(entries []api.LogEntry) (_ []api.LogEntry, failed error) {
	files, err := a.runFiles(a.in.Name)
	if err != nil {
		return nil, err
	}
	delete(files, a.run.ID)
	err = a.scanRuns(func(run ledger.Run) bool {
		if run.ID >= a.run.ID {
			return true
		}
		if len(entries) >= a.query.Lines || !run.EndedAt.IsZero() && run.EndedAt.Before(a.in.Since) || a.in.Since.IsZero() && len(files) == 0 {
			return false
		}
		delete(files, run.ID)
		var earlier []api.LogEntry
		earlier, failed = a.advance(run)
		entries = append(a.wanted(earlier), entries...)
		return failed == nil
	})
	if failed != nil {
		return nil, failed
	}
	return entries, err
}

func (a *activity) reply(entries []api.LogEntry) api.LogsReply {
	var text strings.Builder
	for _, e := range entries {
		text.WriteString(Render(e))
	}
	return api.LogsReply{Name: a.in.Name, Source: api.SourceActivity, Entries: entries, Text: text.String()}
}
