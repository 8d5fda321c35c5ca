package history

import (
	"bytes"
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

func runName(harness string, id int64) string { return harness + ":" + strconv.FormatInt(id, 10) }

// skim turns down only what matches would.
func (s search) skim(harness string, id int64, line []byte) bool {
	if strings.Contains(strings.ToLower(runName(harness, id)), s.lower) || bytes.Contains(bytes.ToLower(line), []byte(s.lower)) {
		return true
	}
	kept, err := s.hasFiles(harness, id)
	return kept || err != nil
}

func (s search) hasFiles(harness string, id int64) (kept bool, err error) {
	if s.files[harness] == nil {
		s.files[harness], err = s.runFiles(harness)
	}
	return len(s.files[harness][id]) > 0, err
}

func (s search) matches(run ledger.Run) (found bool, err error) {
	if s.lower == "" || s.in(runName(run.Harness, run.ID), run.Source, run.EventID, run.TodoID, run.Reason, run.Detail, run.MainModel()) ||
		slices.ContainsFunc(run.Sessions, func(session ledger.Session) bool { return s.in(session.ID, session.TraceID) }) {
		return true, nil
	}
	if kept, err := s.hasFiles(run.Harness, run.ID); !kept || err != nil {
		return false, err
	}
	if err := agent.ScanActivity(s.path(run, paths.RunActivity), 0, func(e agent.Event) bool {
		found = s.in(e.Text, e.Summary, e.Target, e.Excerpt)
		return !found
	}); err != nil || found {
		return found, err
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
