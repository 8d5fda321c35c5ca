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
	lower    string
	numbered bool // it could reach the id in NAME:ID
	pattern  *regexp.Regexp
	files    map[string]map[int64][]string // by harness: one listing serves all its runs
}

func (h *History) newSearch(text string) search {
	if text == "" {
		return search{}
	}
	text = strings.ToValidUTF8(text, "\uFFFD")
	return search{
		History: h, lower: strings.ToLower(text), numbered: strings.ContainsAny(text[len(text)-1:], ":0123456789"),
		pattern: regexp.MustCompile("(?i)" + regexp.QuoteMeta(text)), files: map[string]map[int64][]string{},
	}
}

func (s search) in(texts ...string) bool {
	return slices.ContainsFunc(texts, func(text string) bool {
		return strings.Contains(strings.ToLower(text), s.lower) && strings.Contains(strings.ToLower(safe(text)), s.lower)
	})
}

// named reports whether the text is in the run's name.
func (s search) named(harness string, id int64) bool {
	if !s.numbered {
		return strings.Contains(strings.ToLower(harness), s.lower)
	}
	return strings.Contains(strings.ToLower(harness)+":"+strconv.FormatInt(id, 10), s.lower)
}

// skim turns down only what matches would.
func (s search) skim(harness string, id int64, words string) bool {
	if strings.Contains(words, s.lower) || s.named(harness, id) {
		return true
	}
	kept, err := s.hasFiles(harness, id)
	return kept || err != nil
}

func (s search) hasFiles(harness string, id int64) (kept bool, err error) {
	files := s.files[harness]
	if files == nil {
		files, err = s.runFiles(harness)
		s.files[harness] = files
	}
	return len(files[id]) > 0, err
}

func (s search) matches(run ledger.Run) (found bool, err error) {
	if s.lower == "" || s.named(run.Harness, run.ID) || s.in(run.Texts()...) {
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
		if text, _, err := logs.Tail(s.path(run, file), logs.Query{Lines: 1, Grep: s.pattern, OneRun: true}); err != nil || text != "" {
			return err == nil, err
		}
	}
	return false, nil
}
