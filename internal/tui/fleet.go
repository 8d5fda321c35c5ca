package tui

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"harness/internal/api"
	"harness/internal/ui"
)

// fleet is the dashboard's copy of the daemon's harnesses, and which of them are on show.
type fleet struct {
	listed   bool
	daemon   api.Daemon
	profiles []api.Profile
	rows     []*row
	byName   map[string]*row

	profile   string // the one on show; it follows the daemon's active one
	showAll   bool
	filter    string
	shown     []*row
	nameWidth int // of the widest that is shown
	cursor    int // in shown
	top       int
	awaited   string // to be selected once it is listed
}

type row struct {
	api.Harness
	listedAt time.Time
	meter    meter
}

func (m *model) absorb(got listing) {
	if got.whole {
		m.replaceAll(got)
	}
	for _, h := range slices.Concat(got.changed, got.sampled) {
		r := m.byName[h.Name]
		if r == nil { // only a whole listing says where a new one belongs
			m.feed.note(func(n *news) { n.relist = true })
			continue
		}
		if h.PID != r.PID {
			r.meter = meter{}
		}
		r.Harness, r.listedAt = h, m.now
		r.meter.record(h.Usage, m.now)
	}
	if got.whole || m.filter != "" {
		m.narrow()
	}
	m.selectSoon(m.awaited)
}

// selectSoon selects a harness that may be too new to have been listed.
func (f *fleet) selectSoon(name string) {
	if f.awaited = name; f.byName[name] != nil {
		f.selectName(name)
		f.awaited = ""
	}
}

func (m *model) replaceAll(got listing) {
	if got.daemon.ActiveProfile != m.daemon.ActiveProfile {
		m.profile, m.showAll = got.daemon.ActiveProfile, false
	}
	m.listed, m.daemon, m.profiles = true, got.daemon, got.profiles
	old := m.byName
	m.rows, m.byName = make([]*row, len(got.all)), make(map[string]*row, len(got.all))
	for i, h := range got.all {
		r := cmp.Or(old[h.Name], &row{})
		if h.PID != r.PID {
			r.meter = meter{}
		}
		h.Definition = r.Definition // a brief listing has none; the next sample renews it
		r.Harness, r.listedAt = h, m.now
		m.rows[i], m.byName[h.Name] = r, r
	}
}

// scope is the profile whose members are listed, or nil for all.
func (f *fleet) scope() *api.Profile {
	if i := slices.IndexFunc(f.profiles, func(p api.Profile) bool { return p.Name == f.profile }); i >= 0 && !f.showAll {
		return &f.profiles[i]
	}
	return nil
}

// narrow applies the profile and the filter. The selection stays on its harness, or else in its place.
func (f *fleet) narrow() {
	selected, scope, words := f.selected(), f.scope(), strings.Fields(strings.ToLower(f.filter))
	f.shown, f.nameWidth = nil, 0
	for _, r := range f.rows {
		if (scope == nil || slices.Contains(scope.Harnesses, r.Name)) && r.matches(words) {
			f.shown, f.nameWidth = append(f.shown, r), max(f.nameWidth, ui.Width(r.Name))
		}
	}
	if i := slices.Index(f.shown, selected); i >= 0 {
		f.cursor = i
	}
	f.cursor = clamp(f.cursor, 0, len(f.shown)-1)
}

func (f *fleet) selected() *row {
	if f.cursor < len(f.shown) {
		return f.shown[f.cursor]
	}
	return nil
}

// selectName widens the list if that is what it takes to show a harness.
func (f *fleet) selectName(name string) {
	r := f.byName[name]
	if r == nil {
		return
	}
	if !slices.Contains(f.shown, r) {
		scope := f.scope()
		f.filter, f.showAll = "", f.showAll || scope != nil && !slices.Contains(scope.Harnesses, name)
		f.narrow()
	}
	f.cursor = slices.Index(f.shown, r)
}

// nextInNeed is the first harness after the selected one, in the whole fleet, that needs a person.
func (f *fleet) nextInNeed() *row {
	from := slices.Index(f.rows, f.selected()) + 1
	for i := range f.rows {
		if r := f.rows[(from+i)%len(f.rows)]; r.need().Text != "" {
			return r
		}
	}
	return nil
}

func (r *row) matches(words []string) bool {
	if len(words) == 0 {
		return true
	}
	text := strings.ToLower(strings.Join([]string{r.Name, r.Description, r.Adapter, r.state().Text}, " "))
	return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) })
}

// need says why a harness needs a person, or is empty.
func (r *row) need() ui.Span {
	switch {
	case r.Waiting:
		return ui.Warn.Of(cmp.Or(r.Question, r.WaitingFor, "waiting for input"))
	case r.State == api.Failed:
		return ui.Bad.Of(cmp.Or(r.LastFailure, "it has given up"))
	case r.State == api.Stopped && r.HeldBy == api.HoldQuota:
		return ui.Warn.Of(ui.Join("parked by its provider", r.ParkRule))
	case r.State == api.Stopped && r.HeldBy == api.HoldModel:
		return ui.Warn.Of("it was served the wrong model")
	case r.State == api.Stopped && r.HeldBy == api.HoldBudget && r.HeldUntil.IsZero(): // no new day lifts it
		return ui.Warn.Of("its cost cap needs a price for its model")
	case r.State == api.Stopped && r.LastIntentSource == api.IntentLoopGuard && (!r.IsJob() || r.ScheduleSuppressed): // events still fire a job
		return ui.Warn.Of(cmp.Or(r.LastFailure, "the loop guard stopped it"))
	case r.Health == "failing":
		return ui.Warn.Of("its health check is failing")
	case r.SessionStalled:
		return ui.Warn.Of("its session has stalled")
	}
	return ui.Span{}
}

// state is the one word for how a harness is.
func (r *row) state() ui.Span {
	label := r.Label()
	switch {
	case r.Waiting:
		return ui.Warn.Of("waiting")
	case label == "running" && (r.Activity == "working" || r.Activity == "idle"):
		return ui.Good.Of(r.Activity)
	}
	return ui.LabelTone(label).Of(label)
}

func (r *row) glyph() ui.Span {
	if r.Waiting {
		return ui.Warn.Of("⏸")
	}
	return r.state().Tone.Of(ui.Glyph(&r.Harness))
}

func (r *row) retryIn(now time.Time) time.Duration {
	return max(0, time.Duration(r.NextRetryInMS)*time.Millisecond-now.Sub(r.listedAt))
}

func (r *row) countsSeconds(now time.Time) bool {
	return r.retryIn(now) > 0 || r.NextRun.After(now) && r.NextRun.Sub(now) < time.Minute
}

// when is the uptime, or what happens next. It counts in minutes where it can, so that a quiet screen stays still.
func (r *row) when(now time.Time) string {
	if r.PID != 0 && r.ClosingUntil.IsZero() && r.LeaseUntil.IsZero() {
		if up := now.Sub(r.LastStarted); up >= time.Minute {
			return "up " + ui.Duration(up.Truncate(time.Minute))
		}
		return "up <1m"
	}
	h := r.Harness
	h.NextRetryInMS = r.retryIn(now).Milliseconds()
	if until := h.NextRun.Sub(now); until > time.Minute {
		h.NextRun = now.Add(until.Round(time.Minute))
	}
	return ui.Next(&h, now)
}

func (r *row) cost() (usd float64, known bool) {
	if r.Budget == nil || r.Budget.CostTodayUSD == nil {
		return 0, false
	}
	return *r.Budget.CostTodayUSD, true
}

func namesOf(rows []*row) []string {
	names := make([]string, len(rows))
	for i, r := range rows {
		names[i] = r.Name
	}
	return names
}

// clamp gives low where there is no room between the bounds.
func clamp(n, low, high int) int { return max(low, min(n, high)) }
