package history

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"harness/internal/api"
	"harness/internal/logs"
	"harness/internal/paths"
	"harness/internal/problem"
	"harness/ledger"
)

// reading is one LogsRequest, checked.
type reading struct {
	*History
	in    api.LogsRequest
	query logs.Query
	run   ledger.Run // the one asked for, else the newest that ran; zero if there is none
}

func (h *History) newReading(in api.LogsRequest) (*reading, error) {
	r := &reading{History: h, in: in, query: logs.Query{Lines: cmp.Or(in.Lines, api.DefaultLines), Since: in.Since}}
	if in.Lines < 0 {
		return nil, problem.Newf(api.CodeBadRequest, "cannot show %d lines", in.Lines).Fix("ask for 1 or more")
	}
	err := h.checkName(in.Name)
	if err != nil {
		return nil, err
	}
	if in.Grep != "" {
		if r.query.Grep, err = regexp.Compile(in.Grep); err != nil {
			return nil, problem.Newf(api.CodeBadRequest, "grep: %v", err).Fix(`write a regular expression, with \ before a literal ( [ * or .`)
		}
	}
	if in.Run != 0 {
		r.run, err = h.find(in.Name, in.Run)
		return r, err
	}
	return r, r.scanRuns(func(run ledger.Run) bool {
		r.run = run
		return false
	})
}

// scanRuns yields the harness's runs, newest first, without its skips and misses.
func (r *reading) scanRuns(yield func(ledger.Run) bool) error {
	ran := slices.DeleteFunc(ledger.Outcomes(), func(o ledger.Outcome) bool { return !ledger.Run{Outcome: o}.Ran() })
	return r.ledger.Scan(ledger.Query{Harnesses: []string{r.in.Name}, Outcomes: ran}, yield)
}

// wantsActivity is false for a program that is no agent: its log is its only record.
func (r *reading) wantsActivity() bool {
	if r.in.Raw || r.run.ID == 0 || !r.run.Ran() {
		return false
	}
	_, observed := r.stored(r.run, paths.RunActivity)
	_, streamed := r.stored(r.run, paths.RunStream)
	return agentOf(r.run) != "" || observed || streamed
}

// Logs returns what an agent did, or the tail of a log.
func (h *History) Logs(_ context.Context, in api.LogsRequest) (api.LogsReply, error) {
	r, err := h.newReading(in)
	switch {
	case err != nil:
		return api.LogsReply{}, err
	case r.wantsActivity():
		return r.newActivity().snapshot(true)
	case in.Run != 0:
		return r.runOutput()
	}
	t, err := r.tail(h.layout.Log(in.Name), true)
	return r.harnessOutput(t), err
}

// tailed is the end of a log.
type tailed struct {
	text     string
	cursor   logs.Cursor
	unlogged []string // the lines of text that are only on the screen so far
}

// tail reads the end of a log, and with onScreen the lines that have yet to reach it.
func (r *reading) tail(path string, onScreen bool) (t tailed, err error) {
	// A line may scroll off between the two looks. A log too busy to hold still is recent enough alone.
	for range 3 {
		if t.text, t.cursor, err = logs.Tail(path, r.query); err != nil || !onScreen || r.live == nil {
			return t, err
		}
		screen := r.live.Unlogged(r.in.Name)
		if len(screen) == 0 {
			return t, nil
		}
		if _, now, err := logs.Tail(path, logs.Query{Lines: 1}); err != nil {
			return t, err
		} else if now == t.cursor {
			t.unlogged = r.keep(slices.Collect(strings.Lines(safe(strings.Join(screen, "\n") + "\n"))))
			t.text = lastLines(t.text+strings.Join(t.unlogged, ""), r.query.Lines)
			return t, nil
		}
	}
	return t, nil
}

func (r *reading) greps(text string) bool {
	return r.query.Grep == nil || r.query.Grep.MatchString(strings.TrimSuffix(text, "\n"))
}

func (r *reading) keep(lines []string) []string {
	return slices.DeleteFunc(lines, func(line string) bool { return !r.greps(line) })
}

func lastLines(text string, n int) string {
	start := len(text)
	for ; n > 0 && start > 0; n-- {
		start = strings.LastIndexByte(text[:start-1], '\n') + 1
	}
	return text[start:]
}

func (r *reading) harnessOutput(t tailed) api.LogsReply {
	reply := api.LogsReply{Name: r.in.Name, Text: t.text}
	if path, ok := r.stored(r.run, paths.RunStream); ok {
		reply.Notices = []string{fmt.Sprintf("the agent's stdout is in %s; read it with: harness logs %s --run %d --raw", path, r.in.Name, r.run.ID)}
	}
	return reply
}

// runOutput is what one run printed.
func (r *reading) runOutput() (reply api.LogsReply, err error) {
	reply.Name = r.in.Name
	logPath, logged := r.stored(r.run, paths.RunLog)
	streamPath, streamed := r.stored(r.run, paths.RunStream)
	switch {
	case !r.run.Ran():
		reply.Notices = []string{describeEnd(r.run) + "; nothing ran"}
	case logged || streamed:
		var t tailed
		if t, err = r.tail(r.path(r.run, paths.RunLog), r.ownsScreen()); err != nil || !streamed {
			reply.Text = t.text
			return reply, err
		}
		var stream []string
		stream, err = r.renderStream(r.run)
		reply.Text = "==> " + safe(streamPath) + " <==\n" + lastLines(strings.Join(r.keep(stream), ""), r.query.Lines)
		if logged {
			reply.Text += "\n==> " + safe(logPath) + " <==\n" + t.text
		}
	case r.hasOwnLog(r.run) && !r.run.Open():
		reply.Notices = []string{prunedNotice(r.run)}
	default:
		if reply.Text, err = r.shareOfLog(); reply.Text == "" && r.query.Grep == nil && !r.run.Open() {
			reply.Notices = []string{fmt.Sprintf("the log of %s no longer holds run %d", r.in.Name, r.run.ID)}
		}
	}
	return reply, err
}

// ownsScreen is false beside another open run, because on-demand runs have terminals of their own.
func (r *reading) ownsScreen() bool {
	return r.run.Open() && !slices.ContainsFunc(r.ledger.OpenRuns(), func(other ledger.Run) bool {
		return other.Harness == r.run.Harness && other.ID != r.run.ID
	})
}

func prunedNotice(run ledger.Run) string {
	if run.Trigger.OnDemand() {
		return fmt.Sprintf("the files of run %d are gone; only the newest on-demand runs keep theirs", run.ID)
	}
	return fmt.Sprintf("the files of run %d are gone; keep_runs sets how many runs keep theirs", run.ID)
}

// shareOfLog cuts a resident's run out of its harness's log, at the lifecycle lines around it.
func (r *reading) shareOfLog() (string, error) {
	whole := *r
	whole.query = logs.Query{Lines: api.AllLines, Since: r.run.StartedAt}
	if r.query.Since.After(r.run.StartedAt) {
		whole.query.Since = r.query.Since
	}
	t, err := whole.tail(r.layout.Log(r.in.Name), r.run.Open())
	var lines []string
	for line := range strings.Lines(t.text) {
		n, _ := parseNote(line)
		if n.run > r.run.ID || !r.run.EndedAt.IsZero() && n.run != r.run.ID && n.at.After(r.run.EndedAt) {
			break
		}
		if lines = append(lines, line); n.run > 0 && n.run < r.run.ID && n.ends {
			lines = nil // times are kept to the second, which may hold the end of an earlier run
		}
		if n.run == r.run.ID && n.ends {
			break
		}
	}
	return lastLines(strings.Join(r.keep(lines), ""), r.query.Lines), err
}
