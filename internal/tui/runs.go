package tui

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"
	"time"

	tea "charm.land/bubbletea/v2"

	"harness/internal/api"
	"harness/internal/ui"
)

const (
	runsSpan  = 24 * time.Hour
	mostRuns  = 10 * api.MaxRuns
	reloadGap = 500 * time.Millisecond
)

// runs is the last day's runs: a timeline over a table.
type runs struct {
	all, shown  []api.Run // newest first
	only        string    // a harness, or empty for all
	cursor, top int
	timeline    timeline

	loaded, loading bool
	stale           map[string]bool // harnesses whose runs have changed since
	allStale        bool
}

func (m *model) openRuns() tea.Cmd {
	p := &runs{stale: map[string]bool{}, allStale: true}
	m.open(p)
	return p.load(m)
}

func (p *runs) refresh(m *model, n news) tea.Cmd {
	p.allStale = p.allStale || n.relist
	for name, deeply := range n.changed {
		if deeply {
			p.stale[name] = true
		}
	}
	return p.load(m)
}

func (p *runs) load(m *model) tea.Cmd {
	if p.loading || !p.allStale && len(p.stale) == 0 {
		return nil
	}
	var names []string
	if !p.allStale {
		names = slices.Collect(maps.Keys(p.stale))
	}
	p.loading, p.allStale, p.stale = true, false, map[string]bool{}
	return func() tea.Msg {
		fresh, err := fetchRuns(m.ctx, m.client, names, time.Now().Add(-runsSpan))
		return update(func(m *model) tea.Cmd {
			if err == nil {
				p.replace(names, fresh)
			}
			return tea.Batch(m.complain(err), after(reloadGap, func(m *model) tea.Cmd {
				p.loading = false
				return p.load(m)
			}))
		})
	}
}

// fetchRuns gets the runs that began since a time, and those from before it that lasted past it.
func fetchRuns(ctx context.Context, client *api.Client, names []string, since time.Time) (all []api.Run, err error) {
	for request := (api.RunsRequest{Names: names, Since: since, Limit: api.MaxRuns}); len(all) < mostRuns; {
		page, err := api.Runs.Call(ctx, client, request)
		if err != nil {
			return nil, err
		}
		if all, request.BeforeSeq = append(all, page.Runs...), page.OldestSeq; len(page.Runs) < api.MaxRuns {
			break
		}
	}
	older, err := api.Runs.Call(ctx, client, api.RunsRequest{Names: names, Until: since, Limit: api.MaxRuns})
	if err != nil {
		return nil, err
	}
	open, err := api.Runs.Call(ctx, client, api.RunsRequest{Names: names, Until: since, Outcomes: []string{"running"}, Limit: api.MaxRuns})
	return slices.Concat(all, slices.DeleteFunc(older.Runs, func(run api.Run) bool { return run.EndedAt.Before(since) }), open.Runs), err
}

func (p *runs) replace(names []string, fresh []api.Run) {
	for _, run := range p.all {
		if len(names) > 0 && !slices.Contains(names, run.Harness) {
			fresh = append(fresh, run)
		}
	}
	slices.SortFunc(fresh, func(a, b api.Run) int { return cmp.Or(b.StartedAt.Compare(a.StartedAt), cmp.Compare(b.Seq, a.Seq)) })
	p.all, p.loaded = fresh[:min(len(fresh), mostRuns)], true
	p.narrow()
}

// narrow keeps the cursor on its run.
func (p *runs) narrow() {
	var was api.Run
	if p.cursor < len(p.shown) {
		was = p.shown[p.cursor]
	}
	if p.shown = p.all; p.only != "" {
		p.shown = slices.DeleteFunc(slices.Clone(p.all), func(run api.Run) bool { return run.Harness != p.only })
	}
	p.cursor = max(0, slices.IndexFunc(p.shown, func(run api.Run) bool { return run.Harness == was.Harness && run.ID == was.ID }))
	p.timeline.lanes = nil
}

func (p *runs) title() string {
	if p.only != "" {
		return "runs of " + p.only
	}
	return "runs"
}

func (p *runs) hints() []hint {
	scope := hint{"a", "this harness"}
	if p.only != "" {
		scope.does = "all"
	}
	return []hint{{"↵", "log"}, scope, {"!", "next failure"}, {"↑↓", "move"}, {"esc", "back"}}
}

func (p *runs) input(m *model, msg tea.Msg) tea.Cmd {
	switch key := keyOf(msg); {
	case key == "q", key == "esc":
		m.closePage()
	case key == "a" && p.only != "":
		p.only = ""
		p.narrow()
	case len(p.shown) == 0, move(key, &p.cursor, len(p.shown), m.bodyHeight/2):
	case key == "a":
		p.only = p.shown[p.cursor].Harness
		p.narrow()
	case key == "!", key == "tab":
		for i := range p.shown {
			if at := (p.cursor + 1 + i) % len(p.shown); p.shown[at].Outcome.Failure() {
				p.cursor = at
				return nil
			}
		}
		return m.say(ui.Good.Of("no run has failed"))
	case key == "enter", key == "l":
		run := p.shown[p.cursor]
		return m.openLog(run.Harness+" run "+strconv.FormatInt(run.ID, 10), api.LogsRequest{Name: run.Harness, Run: run.ID})
	}
	return nil
}

func (p *runs) body(m *model, width, height int) []string {
	if !p.loaded {
		return nil
	}
	if len(p.shown) == 0 {
		return m.centred(width, height, ui.Strong.Of("Nothing has run in the last 24 hours."))
	}
	rows := p.timeline.draw(m, p.shown, &p.shown[p.cursor], width, height*2/5)
	columns := runColumns{name: max(p.timeline.nameWidth, len("HARNESS")), wide: width >= 76}
	if height >= roomyRows-4 {
		rows = append(rows, "", m.line(width, columns.row(false, "STARTED", ui.Faint.Of("HARNESS"), "RUN", ui.Faint.Of("OUTCOME"), "TOOK", "COST", "TRIGGER")...))
	}
	height = max(1, height-len(rows))
	p.top = reveal(p.top, p.cursor, height, len(p.shown))
	for i := p.top; i < min(p.top+height, len(p.shown)); i++ {
		run, name, took, cost := &p.shown[i], ui.Strong, "", ""
		if i == p.cursor {
			name = ui.Accent
		}
		if !run.EndedAt.IsZero() && run.Ran() {
			took = ui.Duration(run.Duration())
		}
		if usd, known := run.KnownCost(); known {
			cost = ui.Dollars(usd)
		}
		rows = append(rows, m.line(width, columns.row(i == p.cursor, ui.Clock(run.StartedAt, m.now), name.Of(run.Harness), strconv.FormatInt(run.ID, 10),
			ui.Outcome(run), took, cost, ui.Join(cmp.Or(run.Source, string(run.Trigger)), cmp.Or(run.Detail, run.Reason)))...))
	}
	return rows
}

// runColumns have fixed widths, so that they hold still while the table scrolls.
type runColumns struct {
	name int
	wide bool
}

func (c runColumns) row(selected bool, started string, name ui.Span, id string, outcome ui.Span, took, cost, why string) spans {
	out := spans{marker(selected), name.Tone.Of(cell(name.Text, c.name)), ui.Faint.Of(" " + cell(started, 9))}
	if !c.wide {
		return append(out, outcome.Tone.Of(" "+outcome.Text), ui.Faint.Of(" "+took))
	}
	return append(out, ui.Faint.Of(padLeft(id, 5)+"  "), outcome.Tone.Of(cell(outcome.Text, 15)), ui.Faint.Of(padLeft(took, 7)+padLeft(cost, 8)+"  "+why))
}
