package tui

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"sync"

	tea "charm.land/bubbletea/v2"
	"github.com/muesli/cancelreader"

	"harness/internal/attach"
	"harness/internal/screen"
	"harness/internal/ui"
)

// attachTo gives the terminal to a harness until the user detaches.
func (m *model) attachTo(r *row) tea.Cmd {
	last := r.Name
	options := attach.Options{Name: r.Name, Theme: m.theme, Hopped: func(name string) { last = name }}
	if len(m.shown) < len(m.rows) {
		options.Among = namesOf(m.shown)
	}
	run := func() error { return attach.RunLocal(m.ctx, m.client, options, os.Stdin, os.Stdout) }
	if m.remote != nil {
		run = func() error { return m.remote.attach(m, options) }
	}
	m.attached = true
	session := takeover(func() error { // on the model's own goroutine, before it hears the next key
		err := run()
		m.attached = false
		m.selectName(last)
		return err
	})
	return tea.Exec(session, func(err error) tea.Msg {
		return update(func(m *model) tea.Cmd {
			m.attached = m.attached && err == nil // the terminal could not be handed over
			if _, signalled := errors.AsType[attach.Signalled](err); signalled {
				m.failure = err
				return tea.Quit
			}
			if closed, ok := errors.AsType[attach.Closed](err); ok {
				return m.say(ui.Warn.Of("detached: " + string(closed)))
			}
			return m.complain(err)
		})
	})
}

// takeover is a function that has the terminal to itself.
type takeover func() error

func (t takeover) Run() error        { return t() }
func (takeover) SetStdin(io.Reader)  {}
func (takeover) SetStdout(io.Writer) {}
func (takeover) SetStderr(io.Writer) {}

// remoteTerminal shares a Remote between the dashboard and its attaches.
type remoteTerminal struct {
	keys *os.File
	out  io.Writer
	// Each holds the newest size only, as the dashboard reads nothing during an attach, and the other way round.
	forDashboard, forAttach chan attach.Size

	mu   sync.Mutex
	size attach.Size
}

func newRemoteTerminal(keys *os.File, remote *Remote) *remoteTerminal {
	return &remoteTerminal{
		keys: keys, out: remote.Out, size: plausible(remote.Size),
		forDashboard: make(chan attach.Size, 1), forAttach: make(chan attach.Size, 1),
	}
}

// plausible bounds a size that the far end chose, and with it the memory of a frame.
func plausible(size attach.Size) attach.Size {
	return attach.Size{Cols: min(cmp.Or(size.Cols, 80), screen.MaxCols), Rows: min(cmp.Or(size.Rows, 24), screen.MaxRows)}
}

func (t *remoteTerminal) followSize(ctx context.Context, sizes <-chan attach.Size, program *tea.Program) {
	defer close(t.forDashboard)
	go func() {
		for size := range t.forDashboard {
			program.Send(tea.WindowSizeMsg{Width: size.Cols, Height: size.Rows})
		}
	}()
	for {
		select {
		case <-ctx.Done():
			return
		case size := <-sizes:
			size = plausible(size)
			t.mu.Lock()
			t.size = size
			t.mu.Unlock()
			for _, newest := range []chan attach.Size{t.forDashboard, t.forAttach} {
				select {
				case <-newest:
				default:
				}
				newest <- size
			}
		}
	}
}

func (t *remoteTerminal) attach(m *model, options attach.Options) error {
	keys, err := cancelreader.NewReader(t.keys)
	if err != nil {
		return err
	}
	in := &lentInput{reader: keys}
	defer in.takeBack()
	t.mu.Lock()
	options.In, options.Out, options.Size, options.Resize = in, t.out, t.size, t.forAttach
	t.mu.Unlock()
	return attach.Run(m.ctx, m.client, options)
}

// lentInput is a reader that can be taken back from a goroutine that waits on it.
type lentInput struct {
	reading sync.Mutex
	reader  cancelreader.CancelReader
}

func (l *lentInput) Read(p []byte) (int, error) {
	l.reading.Lock()
	defer l.reading.Unlock()
	return l.reader.Read(p)
}

func (l *lentInput) takeBack() {
	l.reader.Cancel()
	l.reading.Lock()
	defer l.reading.Unlock()
	l.reader.Close()
}
