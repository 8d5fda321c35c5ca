package tui

import (
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"
	"github.com/sahilm/fuzzy"

	"harness/internal/api"
	"harness/internal/ui"
)

const (
	pickerWidth = 72
	pickerRows  = 12
)

// picker is a box of choices that typing narrows.
type picker struct {
	title       string
	query       *textField
	all, found  choices
	cursor, top int
}

type choice struct {
	text, note string
	pick       func() tea.Cmd
}

type choices []choice

func (c choices) String(i int) string { return c[i].text }
func (c choices) Len() int            { return len(c) }

func (m *model) openPicker(title string, all choices) {
	m.picker = &picker{title: title, query: newTextField(""), all: all, found: all}
}

func (p *picker) input(m *model, msg tea.Msg) tea.Cmd {
	switch key := keyOf(msg); key {
	case "esc":
		m.picker = nil
	case "enter":
		if len(p.found) > 0 {
			m.picker = nil
			return p.found[p.cursor].pick()
		}
	case "up", "down", "pgup", "pgdown":
		move(key, &p.cursor, len(p.found), pickerRows)
	default:
		p.query.input(msg)
		p.search(strings.Join(strings.Fields(p.query.value()), " "))
	}
	return nil
}

func (p *picker) search(query string) {
	if p.cursor, p.found = 0, p.all; query == "" {
		return
	}
	matches := fuzzy.FindFromNoSort(query, p.all)
	// What is typed in full comes first, then what it begins; equals keep their order.
	rank := func(match fuzzy.Match) int {
		const bonus = 1 << 20
		switch {
		case match.Str == query:
			return 2 * bonus
		case strings.HasPrefix(match.Str, query):
			return bonus
		}
		return min(match.Score, bonus-1)
	}
	slices.SortStableFunc(matches, func(a, b fuzzy.Match) int { return rank(b) - rank(a) })
	p.found = make(choices, len(matches))
	for i, match := range matches {
		p.found[i] = p.all[match.Index]
	}
}

func (p *picker) draw(m *model, body []string) {
	width := min(pickerWidth, m.width)
	inner, height := max(0, width-2), clamp(len(body)-3, 1, pickerRows)
	p.top = reveal(p.top, p.cursor, height, len(p.found))
	query := ansi.Truncate(m.theme.Paint(ui.Accent, " › ")+p.query.view(inner-4), inner, "")
	rows := []string{query + blank(inner-ansi.StringWidth(query))}
	for i, c := range p.found[p.top:min(p.top+height, len(p.found))] {
		tone, selected := ui.Plain, p.top+i == p.cursor
		if selected {
			tone = ui.Accent
		}
		left, right := spans{marker(selected), tone.Of("  " + c.text)}, spans{ui.Faint.Of(c.note + " ")}
		if left.width()+right.width() >= inner {
			right = nil
		}
		rows = append(rows, m.ends(inner, left, right))
	}
	if len(p.found) == 0 {
		rows = append(rows, m.line(inner, ui.Faint.Of("   nothing matches")))
	}
	edge := func(text string) string { return m.theme.Paint(ui.Accent, text) }
	box := []string{edge("╭" + ansi.Truncate("─ "+p.title+" "+strings.Repeat("─", inner), inner, "") + "╮")}
	for _, text := range rows {
		box = append(box, edge("│")+text+edge("│"))
	}
	overlay(body, append(box, edge("╰"+strings.Repeat("─", inner)+"╯")), m.width, width)
}

// openPalette offers the selected harness's verbs, then the fleet's, then every other harness's.
func (m *model) openPalette() {
	var selected, whole, others choices
	for _, v := range verbs() {
		if v.changes && m.client.IsReadOnly() {
			continue
		}
		if v.onFleet != nil {
			whole = append(whole, choice{v.name, v.does, func() tea.Cmd { return v.run(m, nil) }})
			continue
		}
		for _, r := range m.rows {
			c := choice{v.name + " " + r.Name, r.state().Text, func() tea.Cmd {
				m.selectName(r.Name)
				return v.run(m, r)
			}}
			if r == m.selected() {
				selected = append(selected, c)
			} else {
				others = append(others, c)
			}
		}
	}
	m.openPicker("palette", slices.Concat(selected, whole, m.profileChoices("profile "), others))
}

func (m *model) openProfiles() tea.Cmd {
	if len(m.profiles) == 0 {
		return m.say(ui.Plain.Of("the config has no [profile.NAME] tables"))
	}
	m.openPicker("profiles", m.profileChoices(""))
	return nil
}

func (m *model) profileChoices(prefix string) (all choices) {
	for _, profile := range m.profiles {
		note := ui.Join(ui.Truncate(ui.Clean(profile.Description), 30), ui.Count(len(profile.Harnesses), "harness"))
		if profile.Active {
			note = ui.Join("active", note)
		}
		all = append(all, choice{prefix + profile.Name, note, func() tea.Cmd { return m.pickProfile(profile) }})
	}
	return all
}

// pickProfile shows a profile. Making it the active one starts its members, so that is asked first.
func (m *model) pickProfile(profile api.Profile) tea.Cmd {
	show := func() tea.Cmd {
		m.profile, m.showAll, m.filter = profile.Name, false, ""
		m.narrow()
		return nil
	}
	use := func() tea.Cmd {
		return tea.Batch(show(), ask(m, api.UseProfile, api.NameRequest{Name: profile.Name}, func([]api.Profile) tea.Cmd {
			return m.say(ui.Good.Of("profile " + profile.Name + " is active"))
		}))
	}
	stopped := 0
	for _, name := range profile.Harnesses {
		if r := m.byName[name]; r != nil && r.PID == 0 {
			stopped++
		}
	}
	switch {
	case m.client.IsReadOnly():
		return show()
	case stopped == 0:
		return use()
	}
	m.question = &question{text: "Start " + ui.Count(stopped, "stopped member") + " of " + profile.Name + "?", yes: use, no: show, refusal: "only show it"}
	return nil
}
