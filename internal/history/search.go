package history

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"harness/internal/agent"
	"harness/internal/logs"
	"harness/internal/paths"
	"harness/ledger"
)

// search looks for text, in any case, in a record and in the files that its run still has.
// Files are matched as they would be shown, so a search cannot confirm a masked secret.
type search struct {
	*History
	lower   string
	pattern *regexp.Regexp
	files   map[string]map[int64][]string // by harness: one listing serves all its runs
}

func (h *History) newSearch(text string) search {
	if text == "" {
		return search{}
	}
	text = strings.ToValidUTF8(text, "\uFFFD")
	return search{h, strings.ToLower(text), regexp.MustCompile("(?i)" + regexp.QuoteMeta(text)), map[string]map[int64][]string{}}
}

func (s search) in(texts ...string) bool {
	return slices.ContainsFunc(texts, func(text string) bool {
		return strings.Contains(strings.ToLower(text), s.lower) && strings.Contains(strings.ToLower(safe(text)), s.lower)
	})
}

func (s search) matches(run ledger.Run) (found bool, err error) {
	if s.lower == "" || s.in(run.Harness+":"+strconv.FormatInt(run.ID, 10),
		run.Source, run.EventID, run.TodoID, run.Reason, run.Detail, run.MainModel()) ||
		slices.ContainsFunc(run.Sessions, func(session ledger.Session) bool { return s.in(session.ID, session.TraceID) }) {
		return true, nil
	}
	if s.files[run.Harness] == nil {
		if s.files[run.Harness], err = s.runFiles(run.Harness); err != nil {
			return false, err
		}
	}
	if len(s.files[run.Harness][run.ID]) == 0 {
		return false, nil
	}
	events, err := agent.ReadActivity(s.path(run, paths.RunActivity))
	if err != nil || slices.ContainsFunc(events, func(e agent.Event) bool { return s.in(e.Text, e.Summary, e.Target, e.Excerpt) }) {
		return err == nil, err
	}
	for _, file := range []paths.RunFile{paths.RunPrompt, paths.RunLog, paths.RunEvent} {
		if _, ok := s.stored(run, file); !ok {
			continue
		}
		if text, _, err := logs.Tail(s.path(run, file), logs.Query{Lines: 1, Grep: s.pattern}); err != nil || text != "" {
			return err == nil, err
		}
	}
	return false, nil
}
