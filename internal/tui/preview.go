package tui

import (
	"context"
	"slices"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"harness/internal/api"
	"harness/internal/attach"
	"harness/internal/ui"
)

const (
	// previewRest keeps a held arrow key from opening a session on every row that it passes.
	previewRest = 80 * time.Millisecond
	// redrawGap paces a picture that changes all the time.
	redrawGap = 50 * time.Millisecond
	costDays  = 14
)

// picture is something live that fills a pane: a terminal, or a log.
type picture interface {
	Rows(width, height int) []string
	Changed() <-chan struct{}
	Err() error
}

// subject is what the preview shows. The zero one is nothing.
type subject struct {
	name   string
	daemon int // its pid: one that stops ends its sessions for good
	log    bool
	ended  time.Time // of the run whose log it is
}

type preview struct {
	subject subject
	logOf   string // the harness whose log the user asked for
	picture picture
	costs   []float64 // of each of the last days, or nil if those before today had none
	close   context.CancelFunc
}

func (m *model) wantedSubject() subject {
	r := m.selected()
	if !m.split() || m.attached {
		return subject{}
	}
	if m.preview.logOf != r.Name {
		m.preview.logOf = ""
	}
	oneShot := r.IsJob() || r.Prompt+r.PromptFile+r.PromptTemplate+r.PromptTemplateFile != ""
	if m.preview.logOf != "" || r.PID == 0 && (oneShot || r.State == api.Failed) {
		return subject{r.Name, m.daemon.PID, true, r.LastExitAt}
	}
	return subject{name: r.Name, daemon: m.daemon.PID}
}

// aimPreview closes a preview of the wrong thing, and opens the right one once the selection rests.
func (m *model) aimPreview() tea.Cmd {
	p, wanted := &m.preview, m.wantedSubject()
	if wanted == p.subject {
		return nil
	}
	wait := time.Duration(0)
	if p.close != nil {
		p.close()
		wait = previewRest
	}
	if *p = (preview{subject: wanted, logOf: p.logOf}); wanted.name == "" {
		return nil
	}
	ctx, cancel := context.WithCancel(m.ctx)
	p.close = cancel
	return after(wait, func(m *model) tea.Cmd {
		if ctx.Err() != nil {
			return nil
		}
		return m.openPreview(ctx)
	})
}

func (m *model) openPreview(ctx context.Context) tea.Cmd {
	p, r := &m.preview, m.selected()
	if p.subject.log {
		p.picture = followLog(ctx, m.client, api.LogsRequest{Name: r.Name})
	} else {
		p.picture = attach.Watch(ctx, m.client, r.Harness)
	}
	go m.redrawOn(p.picture.Changed())
	if r.Agent == "" {
		return nil
	}
	first := m.now.AddDate(0, 0, 1-costDays)
	request := api.StatsRequest{Names: []string{r.Name}, By: api.ByDay, Since: first.AddDate(0, 0, -1)}
	return try(m, api.Stats, request, func(days []api.StatsRow, _ error) tea.Cmd { // without them there is no sparkline
		if ctx.Err() == nil {
			p.costs = dailyCosts(days, first)
		}
		return nil
	})
}

func dailyCosts(days []api.StatsRow, first time.Time) []float64 {
	costs := make([]float64, costDays)
	for i := range costs {
		date := first.AddDate(0, 0, i).Format(time.DateOnly)
		if at := slices.IndexFunc(days, func(day api.StatsRow) bool { return day.Key == date && day.Cost != nil }); at >= 0 {
			costs[i] = *days[at].Cost
		}
	}
	if slices.Max(costs[:costDays-1]) == 0 {
		return nil
	}
	return costs
}

func (m *model) redrawOn(changed <-chan struct{}) {
	for range changed {
		m.send(func(*model) tea.Cmd { return nil })
		time.Sleep(redrawGap)
	}
}

func (m *model) previewPane(width, height int) []string {
	r, p := m.selected(), &m.preview
	rows := m.previewHead(r, width-1, height)
	left := height - len(rows)
	if p.picture == nil || left <= 0 {
		return exactly(rows, height)
	}
	content := p.picture.Rows(width, left)
	empty := !slices.ContainsFunc(content, func(text string) bool { return ansi.Strip(text) != "" })
	switch err := p.picture.Err(); {
	case err != nil && empty:
		content = m.centred(width, left, ui.Faint.Of(explain(err)))
	case empty && r.PID == 0:
		content = m.centred(width, left, ui.Faint.Of("not running, and nothing to show"))
	}
	for _, text := range content {
		rows = append(rows, text+ansi.ResetStyle)
	}
	return exactly(rows, height)
}

func (m *model) previewHead(r *row, width, height int) []string {
	showing, pid := "", ""
	if m.preview.subject.log {
		showing = "log"
	} else if r.PID != 0 {
		showing, pid = "live", "pid "+ui.Positive(r.PID)
	}
	title := spans{ui.Strong.Of(r.Name)}.then("  ", r.state()).then("  ", ui.Faint.Of(ui.Join(r.when(m.now), pid, r.Description)))
	rows := []string{m.ends(width, title, spans{ui.Accent.Of(showing)})}
	if height < roomyRows-4 {
		return rows
	}
	rows = append(rows, m.line(width, m.gauges(r, width)...))
	if need := r.need(); need.Text != "" {
		rows = append(rows, m.line(width, need.Tone.Of("▲ "+need.Text)))
	} else if r.State == api.Degraded && r.LastFailure != "" {
		rows = append(rows, m.line(width, ui.Warn.Of(r.LastFailure)))
	}
	return append(rows, "")
}

// gauges is a harness's CPU, memory and cost or, for one that has none of them, what it runs.
func (m *model) gauges(r *row, width int) (out spans) {
	most := clamp((width-40)/3, 3, keptSamples)
	gauge := func(label string, values []float64, top float64, figure string) {
		if figure != "" {
			out = out.then("   ", spans{ui.Faint.Of(label)}.then(" ", sparkline(values, most, top)).then(" ", ui.Plain.Of(figure))...)
		}
	}
	gauge("cpu", r.meter.cpu, idleCPU, r.meter.cpuText())
	gauge("mem", r.meter.memory, 2*float64(r.meter.last.MemoryBytes), r.meter.memoryText())
	if cost, known := r.cost(); known {
		figure, costs := ui.Dollars(cost), m.preview.costs
		if r.Budget.DailyCostUSD > 0 {
			figure += " of " + ui.Dollars(r.Budget.DailyCostUSD)
		}
		if costs != nil { // today's bar grows with its figure
			costs = append(slices.Clip(costs[:costDays-1]), cost)
		}
		gauge("cost", costs, 0, figure+" today")
	} else if costs := keepLast(m.preview.costs, most); len(costs) > 0 {
		var sum float64
		for _, cost := range costs {
			sum += cost
		}
		if sum > 0 {
			gauge("cost", costs, 0, ui.Dollars(sum)+" in "+ui.Count(len(costs), "day"))
		}
	}
	if len(out) == 0 {
		return spans{ui.Faint.Of(r.facts(m))}
	}
	return out
}
