package tui

import (
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"harness/internal/api"
	"harness/internal/ui"
)

// scroll is a window over rows. While it follows, it keeps to their end.
type scroll struct {
	top, last, height int
	follow            bool
}

// window is the range of total rows to show.
func (s *scroll) window(total, height int) (from, to int) {
	s.height, s.last = max(0, height), max(0, total-max(0, height))
	if s.top = min(s.top, s.last); s.follow {
		s.top = s.last
	}
	return s.top, min(s.top+s.height, total)
}

func (s *scroll) move(key string) bool { return move(key, &s.top, s.last+1, s.height) }

// pager is a page of text.
type pager struct {
	name   string
	rows   func(m *model, width int) []string
	reload func(m *model) tea.Cmd // nil for text that needs no asking
	tails  bool                   // its end is followed
	scroll
}

func (p *pager) title() string { return p.name }

func (p *pager) hints() []hint {
	return []hint{{"↑↓", "scroll"}, {"g G", "top, end"}, {"esc", "back"}}
}

func (p *pager) body(m *model, width, height int) []string {
	all := p.rows(m, width-2)
	from, to := p.window(len(all), height)
	rows := make([]string, 0, to-from)
	for _, text := range all[from:to] {
		rows = append(rows, " "+ui.Truncate(text, width-1))
	}
	return rows
}

func (p *pager) input(m *model, msg tea.Msg) tea.Cmd {
	if key := keyOf(msg); p.move(key) {
		p.follow = p.tails && p.top == p.last
	} else if key == "q" || key == "esc" || key == "?" && p.name == "help" {
		m.closePage()
	}
	return nil
}

func (p *pager) refresh(m *model, _ news) tea.Cmd {
	if p.reload == nil {
		return nil
	}
	return p.reload(m)
}

// openReport shows the reply to an operation, and asks again as things change, at most once a second.
func openReport[In, Out any](m *model, name string, op api.Op[In, Out], in In, render func(reply *Out, width int) string) tea.Cmd {
	var reply *Out
	var failure error
	var asked time.Time
	p := &pager{name: name}
	p.rows = func(m *model, width int) []string {
		switch {
		case failure != nil:
			return m.paragraph(ui.Bad.Of(explain(failure)), width, m.height)
		case reply == nil:
			return nil
		}
		return strings.Split(strings.TrimRight(render(reply, width), "\n"), "\n")
	}
	p.reload = func(m *model) tea.Cmd {
		if m.now.Sub(asked) < time.Second {
			return nil
		}
		asked = m.now
		return try(m, op, in, func(out Out, err error) tea.Cmd {
			reply, failure = &out, err
			return nil
		})
	}
	m.open(p)
	return p.reload(m)
}

func (m *model) describe(r *row) tea.Cmd {
	return openReport(m, r.Name, api.Describe, api.NameRequest{Name: r.Name}, func(h *api.Harness, width int) string {
		return ui.Describe(h, m.now).Render(m.theme, width)
	})
}

func (m *model) openSources() tea.Cmd {
	return openReport(m, "sources", api.Sources, api.None{}, func(sources *[]api.Source, width int) string {
		if len(*sources) == 0 {
			return m.theme.Hang(ui.Faint.Of("No trigger sources. Add a [webhook.NAME], [channel.NAME] or [queue.NAME] table to the config."), 0, width)
		}
		return string(ui.SourceTable(*sources, m.now).Render(m.theme, width)) + "\n" + ui.SourceDetails(*sources).Render(m.theme, width)
	})
}

func (m *model) openLog(name string, request api.LogsRequest) tea.Cmd {
	p := &pager{name: name, tails: true, follow: true}
	request.Lines = keptLogLines
	tail := followLog(m.open(p), m.client, request)
	var rows []string
	p.rows = func(m *model, width int) []string {
		if p.follow { // once the user scrolls, the text holds still
			rows = tail.Rows(width, keptLogLines)
		}
		if err := tail.Err(); err != nil && len(rows) == 0 {
			return m.paragraph(ui.Faint.Of(explain(err)), width, m.height)
		}
		return rows
	}
	go m.redrawOn(tail.Changed())
	return nil
}

func (m *model) openHelp() tea.Cmd {
	var keys ui.Fields
	keys.Add("↑ ↓ j k", "move; also PgUp, PgDn, g and G, the wheel and a click")
	keys.Add("! tab", "jump to the next harness that needs you (▲)")
	keys.Add("/", "filter by name, description, kind or state")
	keys.Add(": ctrl+k", "the palette: any verb on any harness")
	keys.Add("a", "all harnesses, or the profile's")
	for _, v := range verbs() {
		if v.key != "" && (!v.changes || !m.client.IsReadOnly()) {
			keys.Add(v.key, v.does)
		}
	}
	keys.Add("esc", "close, or clear the filter")
	keys.Add("q ctrl+c", "quit; the harnesses keep running")
	m.open(&pager{name: "help", rows: func(m *model, width int) []string {
		return strings.Split(strings.TrimRight(keys.Render(m.theme, width), "\n"), "\n")
	}})
	return nil
}
