package tui

import (
	"slices"
	"strconv"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"harness/internal/api"
	"harness/internal/ui"
)

const (
	keptSentences = 2000
	// The view opens with the last lines of the agents that started last.
	recalledAgents = 20
	recalledLines  = 40
	speakerKeys    = 9
)

// sentence is one thing that an agent did.
type sentence struct {
	at         time.Time
	name, text string
}

// hear keeps sentences in the order of their times. One that was both recalled and heard is kept once.
func (m *model) hear(sentences []sentence) {
	for _, s := range sentences {
		s.text, _, _ = strings.Cut(s.text, "\n")
		at, known := len(m.sentences), false
		for at > 0 && m.sentences[at-1].at.After(s.at) {
			at--
		}
		for i := at - 1; i >= 0 && m.sentences[i].at.Equal(s.at); i-- {
			// A recalled line may be cut short.
			known = known || m.sentences[i].name == s.name && strings.HasPrefix(m.sentences[i].text, strings.TrimSuffix(s.text, "…"))
		}
		if !known {
			m.sentences = keepLast(slices.Insert(m.sentences, at, s), keptSentences)
		}
	}
}

// activity is every agent's events as one stream.
type activity struct {
	scroll
	frozen   []sentence // what is on show while it does not follow
	speakers []string   // in the order of their keys
	only     map[string]bool
}

func (m *model) openActivity() tea.Cmd {
	m.open(&activity{follow: true, only: map[string]bool{}})
	agents := slices.DeleteFunc(slices.Clone(m.rows), func(r *row) bool { return r.LastStarted.IsZero() || r.Agent == "" })
	slices.SortFunc(agents, func(a, b *row) int { return a.LastStarted.Compare(b.LastStarted) })
	var recalls []tea.Cmd
	for _, name := range namesOf(keepLast(agents, recalledAgents)) {
		recalls = append(recalls, try(m, api.Logs, api.LogsRequest{Name: name, Lines: recalledLines}, func(reply api.LogsReply, _ error) tea.Cmd {
			for _, entry := range reply.Entries { // after an error there are none, and the stream begins now
				if entry.Kind != "lifecycle" {
					m.hear([]sentence{{entry.Time, name, entry.Text}})
				}
			}
			return nil
		}))
	}
	return tea.Sequence(recalls...)
}

func (a *activity) title() string {
	if a.follow {
		return "activity"
	}
	return "activity (paused)"
}

func (a *activity) hints() []hint {
	pause := hint{"space", "follow"}
	if a.follow {
		pause.does = "pause"
	}
	return []hint{pause, {"1-9", "filter"}, {"a", "all"}, {"↑↓", "scroll"}, {"esc", "back"}}
}

func (a *activity) input(m *model, msg tea.Msg) tea.Cmd {
	key, followed := keyOf(msg), a.follow
	switch number, _ := strconv.Atoi(key); {
	case a.move(key):
		a.follow = a.top == a.last && (a.follow || key == "G" || key == "end")
	case key == "space", key == "p":
		a.follow = !a.follow
	case key == "0", key == "a":
		clear(a.only)
	case number > 0 && number <= len(a.speakers):
		if name := a.speakers[number-1]; a.only[name] {
			delete(a.only, name)
		} else {
			a.only[name] = true
		}
	case key == "q", key == "esc":
		m.closePage()
	}
	if followed && !a.follow {
		a.frozen = slices.Clone(m.sentences)
	}
	return nil
}

func (a *activity) body(m *model, width, height int) []string {
	all, nameWidth := m.sentences, 0
	if !a.follow {
		all = a.frozen
	}
	if len(all) == 0 {
		return m.centred(width, height, ui.Strong.Of("No agent has done anything yet."), ui.Faint.Of("Tool calls and messages appear here as they happen."))
	}
	var chosen []sentence
	for _, s := range all {
		if len(a.speakers) < speakerKeys && !slices.Contains(a.speakers, s.name) {
			a.speakers = append(a.speakers, s.name)
		}
		if len(a.only) == 0 || a.only[s.name] {
			chosen, nameWidth = append(chosen, s), max(nameWidth, ui.Width(s.name))
		}
	}
	rows, layout := []string{m.line(width, a.legend()...)}, time.TimeOnly
	if width < narrowestSplit {
		layout = "15:04"
	}
	from, to := a.window(len(chosen), height-1)
	for _, s := range chosen[from:to] {
		label, rest, _ := strings.Cut(s.text, " ")
		tone := ui.Faint
		if label == "failed" || label == "error" {
			tone = ui.Bad
		}
		rows = append(rows, m.line(width, ui.Faint.Of(" "+s.at.Local().Format(layout)+" "),
			a.toneOf(s.name).Of(cell(s.name, min(nameWidth, width/4))), tone.Of(" "+label+" "), ui.Plain.Of(rest)))
	}
	return rows
}

func (a *activity) legend() (out spans) {
	for i, name := range a.speakers {
		box := "□"
		if len(a.only) == 0 || a.only[name] {
			box = "■"
		}
		out = append(out, ui.Faint.Of(" "+strconv.Itoa(i+1)), a.toneOf(name).Of(" "+box+" "+ui.Truncate(name, 20)+" "))
	}
	return out
}

func (a *activity) toneOf(name string) ui.Tone {
	tones := [...]ui.Tone{ui.Strong, ui.Accent, ui.Busy, ui.Good, ui.Off, ui.Warn}
	return tones[(slices.Index(a.speakers, name)+1)%len(tones)]
}
