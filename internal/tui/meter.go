package tui

import (
	"math"
	"slices"
	"strconv"
	"time"
	"unicode/utf8"

	tea "charm.land/bubbletea/v2"

	"harness/internal/api"
	"harness/internal/ui"
)

const (
	// samplePeriod is slow, and only visible rows are sampled, because each sample reads a cgroup.
	samplePeriod = 4 * time.Second
	keptSamples  = 24
	// idleCPU is the lowest top of a CPU sparkline, in percent, so that noise stays flat.
	idleCPU = 25
)

// meter is the recent use of one process.
type meter struct {
	asked, at   time.Time
	last        api.Usage
	cpu, memory []float64 // percent of one core, and bytes
}

func (s *meter) record(usage *api.Usage, now time.Time) {
	elapsed := now.Sub(s.at)
	switch {
	case usage == nil, elapsed < time.Second:
		return
	case elapsed > 3*samplePeriod: // it was out of sight
		s.cpu, s.memory = nil, nil
	default:
		share := float64(max(0, usage.CPUMS-s.last.CPUMS)) / float64(elapsed.Milliseconds())
		s.cpu = keepLast(append(s.cpu, math.Round(100*share)), keptSamples)
	}
	s.at, s.last, s.memory = now, *usage, keepLast(append(s.memory, float64(usage.MemoryBytes)), keptSamples)
}

func (s *meter) cpuText() string {
	if len(s.cpu) == 0 {
		return ""
	}
	return strconv.FormatFloat(s.cpu[len(s.cpu)-1], 'f', 0, 64) + "%"
}

func (s *meter) memoryText() string { return ui.Bytes(s.last.MemoryBytes) }

// sparkline draws the newest values, on a scale that reaches at least top.
func sparkline(values []float64, most int, top float64) ui.Span {
	values = keepLast(values, most)
	line := ui.Sparkline(append([]float64{top}, values...))
	_, first := utf8.DecodeRuneInString(line)
	if len(values) == 0 || slices.Max(values) == 0 {
		return ui.Faint.Of(line[first:])
	}
	return ui.Busy.Of(line[first:])
}

func (m *model) sampleTick() tea.Cmd {
	m.sample(m.visible())
	return after(samplePeriod, (*model).sampleTick)
}

func (m *model) sampleNewlyVisible() {
	var rows []*row
	for _, r := range m.visible() {
		if m.now.Sub(r.meter.asked) > 2*samplePeriod {
			rows = append(rows, r)
		}
	}
	if len(rows) > 0 {
		m.sample(rows)
	}
}

func (m *model) sample(rows []*row) {
	for _, r := range rows {
		r.meter.asked = m.now
	}
	m.feed.note(func(n *news) { n.sample = append(n.sample, namesOf(rows)...) })
}
