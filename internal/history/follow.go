package history

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/fsnotify/fsnotify"

	"harness/internal/api"
	"harness/internal/logs"
	"harness/internal/paths"
	"harness/ledger"
)

const (
	// briefRun is how long a run may take to end before it is worth watching:
	// closing an inotify instance takes longer than a quick job does.
	briefRun = 100 * time.Millisecond
	// activityPace spaces out the readings of a busy agent's file.
	activityPace = 50 * time.Millisecond
)

// FollowLogs sends what Logs would, even if that is empty, and then what is new: until ctx
// ends or, for one run, until the run does. A run's text is the same each time it is followed.
func (h *History) FollowLogs(ctx context.Context, in api.LogsRequest, send func(api.LogsReply) error) error {
	r, err := h.newReading(in)
	if err != nil {
		return err
	}
	if in.Run != 0 && r.run.Open() {
		brief, cancel := context.WithTimeout(ctx, briefRun)
		defer cancel()
		if ended, err := h.ledger.Await(brief, in.Name, in.Run); err == nil {
			r.run = ended
		}
	}
	switch {
	case r.wantsActivity():
		err = r.newActivity().follow(ctx, send)
	case in.Run != 0:
		err = r.followRun(ctx, send)
	default:
		err = r.followLog(ctx, h.layout.Log(in.Name), true, send)
	}
	return cmp.Or(err, ctx.Err())
}

func (r *reading) followRun(ctx context.Context, send func(api.LogsReply) error) error {
	path, own := r.path(r.run, paths.RunLog), r.hasOwnLog(r.run)
	if !r.run.Open() {
		reply, err := r.runOutput()
		if err != nil {
			return err
		}
		if !own || r.query.Lines < api.AllLines || len(reply.Text) < logs.MaxTail {
			return send(reply)
		}
	}
	if !own {
		if path = r.layout.Log(r.in.Name); r.query.Since.Before(r.run.StartedAt) {
			r.query.Since = r.run.StartedAt
		}
	}
	running, ended := context.WithCancel(ctx)
	defer ended()
	go func() {
		defer ended()
		_, _ = r.ledger.Await(running, r.in.Name, r.run.ID) // whatever the reason, there is no more to wait for
	}()
	if r.query.Lines >= api.AllLines && r.query.Since.IsZero() { // from the first line, however long the log
		return logs.Follow(running, path, logs.Cursor{}, r.query, func(text []byte) error {
			return send(api.LogsReply{Name: r.in.Name, Text: string(text)})
		})
	}
	return r.followLog(running, path, false, send)
}

func (r *reading) followLog(ctx context.Context, path string, onScreen bool, send func(api.LogsReply) error) error {
	t, err := r.tail(path, onScreen)
	if err == nil {
		err = send(r.harnessOutput(t))
	}
	if err != nil {
		return err
	}
	return logs.Follow(ctx, path, t.cursor, r.query, func(text []byte) error {
		if fresh := t.unseen(string(text)); fresh != "" {
			return send(api.LogsReply{Name: r.in.Name, Text: fresh})
		}
		return nil
	})
}

// unseen drops the lines that were sent from the screen, now that they have reached the log.
func (t *tailed) unseen(text string) string {
	var fresh strings.Builder
	for len(t.unlogged) > 0 && text != "" {
		line := text[:strings.IndexByte(text, '\n')+1]
		text = text[len(line):]
		at := slices.Index(t.unlogged, line)
		if at < 0 {
			fresh.WriteString(line)
			if _, isNote := parseNote(line); !isNote {
				at = 0 // that row was redrawn before it left
			}
		}
		t.unlogged = t.unlogged[at+1:]
	}
	return fresh.String() + text
}

func (a *activity) follow(ctx context.Context, send func(api.LogsReply) error) error {
	oneRun := a.in.Run != 0
	reply, err := a.snapshot(!oneRun)
	if err != nil {
		return err
	}
	if a.run.Open() && reply.NoAgentActivity { // it may only be starting
		reply.Notices = reply.Notices[:len(reply.Notices)-1]
	}
	if err := send(reply); err != nil || oneRun && !a.run.Open() {
		return err
	}

	watcher, err := fsnotify.NewWatcher()
	if err != nil {
		return fmt.Errorf("follow %s: %w (raise fs.inotify.max_user_instances)", a.in.Name, err)
	}
	defer watcher.Close()
	dir := a.layout.RunDir(a.in.Name)
	if err := errors.Join(os.MkdirAll(dir, 0o700), watcher.Add(dir)); err != nil {
		return fmt.Errorf("follow %s: %w", a.in.Name, err)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	notes := make(chan []api.LogEntry)
	if !oneRun {
		go a.followNotes(ctx, notes)
	}

	var noted []api.LogEntry
	for pace := time.After(0); ; {
		changed := a.ledger.Changed()
		entries, err := a.news()
		if entries = a.wanted(append(entries, noted...)); err == nil && len(entries) > 0 {
			err = send(a.reply(entries))
		}
		if err != nil || oneRun && len(a.progress) == 0 {
			return err
		}
		<-pace
		pace, noted = time.After(activityPace), nil
		for cued := false; !cued; {
			cued = true
			select {
			case event := <-watcher.Events:
				cued = strings.HasSuffix(event.Name, string(paths.RunActivity))
			case _, cued = <-watcher.Errors: // an overflow is as good a cue as any
			case <-changed:
			case noted = <-notes:
			case <-ctx.Done():
				return nil
			}
		}
	}
}

// followNotes gives up quietly: without notes the view still has every start, event and end.
func (a *activity) followNotes(ctx context.Context, notes chan<- []api.LogEntry) {
	only := logs.Query{Grep: regexp.MustCompile("^" + regexp.QuoteMeta(notePrefix))}
	_ = logs.Follow(ctx, a.layout.Log(a.in.Name), a.logCursor, only, func(text []byte) error {
		select {
		case notes <- noteEntries(string(text)):
		case <-ctx.Done():
		}
		return nil
	})
}

// news advances the runs that were open and, when following a harness, those that have begun since.
func (a *activity) news() (entries []api.LogEntry, err error) {
	var runs []ledger.Run
	if a.in.Run == 0 {
		err = a.ledger.Scan(ledger.Query{Harnesses: []string{a.in.Name}}, func(run ledger.Run) bool {
			if run.ID > a.run.ID && run.Ran() {
				runs = append(runs, run)
			}
			return run.ID > a.run.ID
		})
		if err != nil {
			return nil, err
		}
	}
	if len(runs) > 0 {
		a.run = runs[0]
	}
	for _, id := range slices.Backward(slices.Sorted(maps.Keys(a.progress))) {
		run, err := a.find(a.in.Name, id)
		if err != nil {
			return nil, err
		}
		runs = append(runs, run)
	}
	for _, run := range slices.Backward(runs) {
		more, err := a.advance(run)
		if err != nil {
			return nil, err
		}
		entries = append(entries, more...)
	}
	return entries, nil
}
