// Package attach shows a harness's terminal in another terminal.
//
// A session keeps its own copy of the guest's screen and paints rows from it, so nothing that a
// guest prints reaches the user's terminal as a command. Input goes the other way untouched.
//
// Where it can, the client lends its terminal to the daemon, which then runs the session: a key and
// its echo wake one process instead of two. The client runs it otherwise, and whenever a loan breaks.
package attach

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"runtime/debug"
	"sync"
	"time"

	"harness/internal/api"
	"harness/internal/screen"
	"harness/internal/ui"
)

const defaultPrefix = "ctrl-b"

// Size is a terminal's size in cells. Zero means that it is not known.
type Size struct{ Cols, Rows int }

// Options say what to attach to, and from which terminal.
type Options struct {
	Name     string
	ReadOnly bool
	// Among lists the harnesses that a hop moves between. Empty means all.
	Among []string
	// Hopped, if not nil, hears of each harness that a hop moves to. It must not block.
	Hopped func(name string)

	// In and Out are a terminal in raw mode. After a detach no read of In is left waiting. After
	// any other end one is, and it takes the next key unless the caller cancels it.
	In     io.Reader
	Out    io.Writer
	Size   Size
	Resize <-chan Size
	Theme  *ui.Theme // nil draws the status bar without colour

	resumed <-chan Size // after the process was stopped, when a shell may have used the terminal
}

// Closed is the daemon's reason for ending a session, such as the removal of its harness.
type Closed string

func (c Closed) Error() string { return string(c) }

var (
	errDetached = errors.New("detached")
	errPanicked = errors.New("an attached screen failed; please report this")
)

// session is one attach. Keys and frames are handled on the goroutines that read them, under mu,
// so an echo passes through no queue and no timer.
type session struct {
	ctx            context.Context
	end            context.CancelCauseFunc
	client         *api.Client
	dial           dialer
	lent           *lentTerminal // if the daemon hosts this session
	start, restart Verb
	Options
	prefixName string
	prefix     screen.Key

	mu        sync.Mutex
	link      *link
	view      view
	fleet     []api.Harness
	offline   bool
	keyboard  keyboard
	overlay   overlay // nil while the guest is on show
	notice    string
	flash     bool // the bar stands out after a hop
	expiry    *time.Timer
	painter   painter
	pace      pace
	bar       string // empty when it has to be rendered again
	bell      bool
	detaching bool // only the reader of keys uses it
}

// Run attaches until the user detaches or In ends, which give nil; until the daemon closes the
// session, which gives Closed; or until ctx is done. It leaves the terminal's modes as it found them.
func Run(ctx context.Context, client *api.Client, options Options) error {
	s, err := prepare(ctx, client, options)
	if err != nil {
		return err
	}
	return s.run(ctx)
}

// prepare returns a session that reaches the daemon through client.
func prepare(ctx context.Context, client *api.Client, options Options) (*session, error) {
	daemon, err := api.Status.Call(ctx, client, api.None{})
	if err != nil {
		return nil, err
	}
	options.ReadOnly = options.ReadOnly || client.IsReadOnly()
	return &session{
		client: client, dial: dialSocket(client), start: verbOf(api.Start, client), restart: verbOf(api.Restart, client),
		Options: options, prefixName: cmp.Or(daemon.Prefix, defaultPrefix),
	}, nil
}

func (s *session) run(ctx context.Context) (err error) {
	s.ctx, s.end = context.WithCancelCause(ctx)
	defer s.end(nil)
	if s.prefix, err = screen.ParseKey(s.prefixName); err != nil {
		return err
	}
	var first wire
	if s.offline = s.painter.inherited; !s.offline { // else the daemon may be away, and the terminal is set up
		if first, err = s.dial(s.ctx, s.request()); err != nil {
			return err
		}
		s.painter.open()
	}
	s.update(func() { s.connect(first) })
	defer s.restore()
	go s.readInput()
	go s.watchFleet()
	for {
		select {
		case size := <-s.Resize:
			s.update(func() { s.resize(size) })
		case size := <-s.resumed:
			s.update(func() {
				s.painter.reopen()
				s.resize(size)
			})
		case <-s.ctx.Done():
			if cause := context.Cause(s.ctx); !errors.Is(cause, errDetached) {
				return cause
			}
			return nil
		}
	}
}

func (s *session) restore() {
	s.end(nil)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.lent == nil { // else the lender does it
		_, _ = s.Out.Write(s.painter.close()) // a terminal that has gone needs no cleaning
	}
}

// window is the size to draw at, and the rows of it that the guest has.
func (s *session) window() (cols, guestRows int) {
	if s.Size.Cols <= 0 || s.Size.Rows <= 0 {
		return 80, 23
	}
	return min(s.Size.Cols, screen.MaxCols), min(max(s.Size.Rows-1, 1), screen.MaxRows)
}

func (s *session) request() api.AttachRequest {
	request := api.AttachRequest{Name: s.Name, ReadOnly: s.ReadOnly}
	if s.Size.Cols > 0 && s.Size.Rows > 0 {
		request.Cols, request.Rows = s.window()
	}
	return request
}

// update makes a change that may show anywhere, and draws it.
func (s *session) update(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer s.survivePanic()
	change()
	s.bar = ""
	s.draw()
}

// survivePanic is deferred wherever the lock is taken. Output or a key that breaks a session ends
// that alone: not the daemon that hosts it, nor a client before it has cleaned its terminal.
func (s *session) survivePanic() {
	if cause := recover(); cause != nil {
		s.end(fmt.Errorf("%w: %v\n%s", errPanicked, cause, debug.Stack()))
	}
}

func (s *session) resize(size Size) {
	s.Size = size
	s.view.resize(s.window())
	s.painter.forget()
	s.link.resize(s.request())
}

// announce shows text in the bar for a while.
func (s *session) announce(text string, flash bool, lasts time.Duration) {
	s.notice, s.flash, s.bar = text, flash, ""
	if s.expiry != nil {
		s.expiry.Stop()
	}
	s.expiry = time.AfterFunc(lasts, func() { s.update(func() { s.notice, s.flash = "", false }) })
}

// tell is announce for something to read.
func (s *session) tell(text string) { s.announce(text, false, 5*time.Second) }
