package tui

import (
	"context"
	"time"

	tea "charm.land/bubbletea/v2"

	"harness/internal/api"
	"harness/internal/problem"
	"harness/internal/ui"
)

// update is a change to the model. Whatever happens elsewhere arrives as one.
type update func(*model) tea.Cmd

// page takes the place of the fleet's panes, until it is closed.
type page interface {
	title() string
	body(m *model, width, height int) []string
	hints() []hint
	// input gets keys and pastes; the wheel arrives as the arrow keys.
	input(m *model, msg tea.Msg) tea.Cmd
}

// livePage also hears the news, and of each sampling period.
type livePage interface {
	refresh(m *model, n news) tea.Cmd
}

type openPage struct {
	page
	close context.CancelFunc
}

type model struct {
	Options
	ctx    context.Context
	client *api.Client
	feed   *feed
	send   func(update)
	remote *remoteTerminal

	fleet
	lost      error // why the daemon cannot be reached
	sentences []sentence
	preview   preview

	theme         *ui.Theme
	width, height int
	above, below  []string // the rows around the body
	bodyHeight    int
	now           time.Time
	pages         []openPage // the last is on show
	picker        *picker
	question      *question
	search        *textField // nil unless the filter is being typed
	notice        ui.Span
	notices       int // how many there have been, so that an old one's expiry spares the next
	skewDismissed bool
	counting      bool // a tick is due within a second
	attached      bool
	failure       error
}

func newModel(ctx context.Context, client *api.Client, options Options) *model {
	return &model{Options: options, ctx: ctx, client: client, feed: newFeed(client), theme: ui.NewTheme(options.getenv), now: time.Now()}
}

func (m *model) Init() tea.Cmd {
	return tea.Batch(tea.RequestBackgroundColor, after(samplePeriod, (*model).sampleTick))
}

func (m *model) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	m.now = time.Now()
	var cmd tea.Cmd
	switch msg := msg.(type) {
	case update:
		cmd = msg(m)
	case tea.WindowSizeMsg:
		m.width, m.height = msg.Width, msg.Height
	case tea.BackgroundColorMsg:
		background := ui.LightBackground
		if msg.IsDark() {
			background = ui.DarkBackground
		}
		m.theme = m.theme.On(background)
	case tea.MouseWheelMsg:
		if code, ok := map[tea.MouseButton]rune{tea.MouseWheelUp: tea.KeyUp, tea.MouseWheelDown: tea.KeyDown}[msg.Button]; ok && m.question == nil {
			cmd = m.input(tea.KeyPressMsg{Code: code})
		}
	case tea.MouseClickMsg:
		m.click(msg.Mouse())
	case tea.KeyPressMsg, tea.PasteMsg:
		cmd = m.input(msg)
	}
	m.layOut()
	m.scrollToCursor()
	m.sampleNewlyVisible()
	return m, tea.Batch(cmd, m.aimPreview(), m.countDown())
}

func after(d time.Duration, change update) tea.Cmd {
	return tea.Tick(d, func(time.Time) tea.Msg { return change })
}

// countDown redraws each second, but only while a visible row counts seconds.
func (m *model) countDown() tea.Cmd {
	for _, r := range m.visible() {
		if !m.counting && r.countsSeconds(m.now) {
			m.counting = true
			return after(time.Second, func(m *model) tea.Cmd { m.counting = false; return nil })
		}
	}
	return nil
}

// ask performs an operation in the background, then gives its reply to then, or shows its refusal.
func ask[In, Out any](m *model, op api.Op[In, Out], in In, then func(Out) tea.Cmd) tea.Cmd {
	return try(m, op, in, func(out Out, err error) tea.Cmd {
		if err != nil {
			return m.complain(err)
		}
		return then(out)
	})
}

// try is ask for a caller that deals with a refusal itself.
func try[In, Out any](m *model, op api.Op[In, Out], in In, then func(Out, error) tea.Cmd) tea.Cmd {
	return func() tea.Msg {
		out, err := op.Call(m.ctx, m.client, in)
		return update(func(*model) tea.Cmd { return then(out, err) })
	}
}

// say shows a notice until the next key, or for a while.
func (m *model) say(notice ui.Span) tea.Cmd {
	lasts := 5 * time.Second
	if notice.Tone == ui.Bad || notice.Tone == ui.Busy {
		lasts = 30 * time.Second
	}
	m.notice = notice
	m.notices++
	mine := m.notices
	return after(lasts, func(m *model) tea.Cmd {
		if m.notices == mine {
			m.notice = ui.Span{}
		}
		return nil
	})
}

func (m *model) complain(err error) tea.Cmd {
	if err == nil {
		return nil
	}
	return m.say(ui.Bad.Of("✖ " + explain(err)))
}

func explain(err error) string {
	failure := problem.From(err)
	return ui.Join(failure.Message, failure.Hint)
}

// open shows a page, and returns a context that ends when it is closed.
func (m *model) open(p page) context.Context {
	ctx, cancel := context.WithCancel(m.ctx)
	m.pages = append(m.pages, openPage{p, cancel})
	return ctx
}

// page is the one on show, or nil for the fleet.
func (m *model) page() page {
	if len(m.pages) == 0 {
		return nil
	}
	return m.pages[len(m.pages)-1].page
}

func (m *model) closePage() {
	if last := len(m.pages) - 1; last >= 0 {
		m.pages[last].close()
		m.pages = m.pages[:last]
	}
}

func (m *model) tellPages(n news) tea.Cmd {
	var cmds []tea.Cmd
	for _, open := range m.pages {
		if live, ok := open.page.(livePage); ok {
			cmds = append(cmds, live.refresh(m, n))
		}
	}
	return tea.Batch(cmds...)
}
