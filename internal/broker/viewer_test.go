package broker

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"harness/internal/api"
	"harness/internal/problem"
	"harness/internal/screen"
)

func TestQueriesAreAnsweredOnceWhoeverWatches(t *testing.T) {
	s := newBroker(t, Options{}).Session("a", "")
	g := beginGuest(t, s, Run{})
	for row := 1; row <= 3; row++ {
		g.print("\x1b[6n\n")
		g.expect(fmt.Sprintf("\x1b[%d;1R", row))
		attach(t, s, api.AttachRequest{}).watch().send(api.FrameInput, []byte("\x1b[13;2u\x02\xff"))
		g.expect("\x1b[13;2u\x02\xff")
	}
}

func TestSizeFollowsTheViewersThatCanType(t *testing.T) {
	s := newBroker(t, Options{}).Session("a", "")
	g := beginGuest(t, s, Run{})
	wide := attach(t, s, api.AttachRequest{Cols: 150, Rows: 30}).watch()
	tall := attach(t, s, api.AttachRequest{Cols: 100, Rows: 50}).watch()
	reader := attach(t, s, api.AttachRequest{Cols: 10, Rows: 10, ReadOnly: true}).watch()
	attach(t, s, api.AttachRequest{}).watch()
	same(t, "the size", g.size(), "100x30")
	var flags string
	for _, v := range s.Info().Viewers {
		flags += fmt.Sprint(v.Mode, " ", v.SetsMinimum, ", ")
	}
	same(t, "the viewers", flags, "rw true, rw true, ro false, rw false, ")

	g.print(numbered(0, 40))
	shows(t, s, "line 39")
	reader.send(api.FrameInput, []byte("ignored"))
	reader.send(api.FrameWantHistory, nil)
	reader.until("history arrives", func() bool { return reader.history == numbered(0, 11) })
	wide.send(api.FrameInput, []byte("typed"))
	g.expect("typed")

	tall.Close()
	eventually(t, "the guest grows", func() bool { return g.size() == "150x30" })
	wide.send(api.FrameResize, api.AppendSize(nil, 120, 10))
	reader.until("the other viewer follows", func() bool { cols, _ := reader.screen.Size(); return cols == 120 })
	wide.Close()
	eventually(t, "the viewer leaves", func() bool { return len(s.Info().Viewers) == 2 })
	same(t, "the next run's size", beginGuest(t, s, Run{}).size(), "120x10")
	same(t, "the log", logged(t, s.log.Path), numbered(0, 40))
}

func TestStalledViewerSlowsNobodyAndIsRepainted(t *testing.T) {
	s := newBroker(t, Options{}).Session("a", "")
	g := beginGuest(t, s, Run{})
	g.print("\x1b[?2004h")
	stalled, lively := attach(t, s, api.AttachRequest{}), attach(t, s, api.AttachRequest{}).watch()
	g.print(numbered(0, 500_000))
	shows(t, s, "line 499999")
	capture, _ := s.Capture()
	for _, c := range []*client{lively, stalled.watch(), attach(t, s, api.AttachRequest{}).watch()} {
		c.until("the viewer catches up", func() bool { return c.screen.Text() == capture.Text && c.screen.Modes().BracketedPaste })
	}
	if stalled.received > 3*maxQueued {
		t.Errorf("%d bytes were kept for a stalled viewer", stalled.received)
	}
}

func TestViewersAreToldOnlyOfAFinalClose(t *testing.T) {
	b := newBroker(t, Options{})
	removed := attach(t, b.Session("a", ""), api.AttachRequest{}).watch()
	handed := attach(t, b.Session("b", ""), api.AttachRequest{}).watch()
	b.Remove("a")
	same(t, "the names", fmt.Sprint(b.Names()), "[b]")
	b.Handover()
	removed.until("the reason arrives", func() bool { return removed.gone && removed.closed == "a was removed" })
	handed.until("a bare hang-up", func() bool { return handed.gone && handed.closed == "" })
}

func TestGuestThatDoesNotRead(t *testing.T) {
	s := newBroker(t, Options{}).Session("a", "")
	g := beginGuest(t, s, Run{})
	typed := strings.Repeat("0123456789", 50_000)
	attach(t, s, api.AttachRequest{}).watch().send(api.FrameInput, []byte(typed))
	g.expect("0")
	g.print(strings.Repeat("\x1b[6n", 100_000) + "still served")
	shows(t, s, "still served")
	g.expect(typed[1:])

	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if err := s.Send(ctx, api.SendRequest{Text: typed}); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("Send: %v", err)
	}
	s.End()
}

func TestSend(t *testing.T) {
	t.Parallel()
	s := newBroker(t, Options{}).Session("a", "")
	refused := func(r api.SendRequest, code string) {
		t.Helper()
		if err := s.Send(t.Context(), r); !problem.Is(err, code) {
			t.Fatalf("Send(%+v) = %v, want %s", r, err, code)
		}
	}
	refused(api.SendRequest{Text: "hi"}, api.CodeNotRunning)
	g := beginGuest(t, s, Run{})
	g.print("\x1b[?2004hready")
	shows(t, s, "ready")
	refused(api.SendRequest{Text: "hi", Keys: []string{"no-such-key"}}, api.CodeBadRequest)

	sent := make(chan error)
	go func() {
		sent <- s.Send(t.Context(), api.SendRequest{Text: "one\ntwo\x1b[201~\n", Keys: []string{"up"}})
	}()
	g.expect("\x1b[200~one\rtwo[201~")
	read := time.Now()
	g.expect("\x1b[201~")
	g.expect("\r")
	if pause := time.Since(read); pause < submitPause {
		t.Errorf("Enter came %v after the paste was read", pause)
	}
	g.expect("\x1b[A")
	check(t, <-sent)

	g.print("\nDo you want to proceed?")
	shows(t, s, "proceed?")
	refused(api.SendRequest{Text: "hi"}, api.CodeDialogOpen)
	check(t, s.Send(t.Context(), api.SendRequest{Keys: []string{"y"}}))
	check(t, s.Send(t.Context(), api.SendRequest{Text: "hi", Force: true, NoEnter: true}))
	g.expect("y\x1b[200~hi\x1b[201~")

	statuses := make(chan screen.Status, 2)
	s.Watch(Watch{OnStatus: func(status screen.Status) { statuses <- status }})
	g.print("\x1b]7501;state=idle\x1b\\")
	same(t, "the status", (<-statuses).State, screen.StateIdle)
	check(t, s.Send(t.Context(), api.SendRequest{Text: "hi", NoEnter: true}))
	g.print("\x1b[2J\x1b]7501;state=blocked:msg=dG9rZW49YWJj\x1b\\")
	same(t, "its message", (<-statuses).Message, "token=[REDACTED]")
	refused(api.SendRequest{Text: "hi"}, api.CodeDialogOpen)
}

func TestWaiting(t *testing.T) {
	s := newBroker(t, Options{}).Session("a", "")
	changes := make(chan struct{}, 8)
	const after = 100 * time.Millisecond
	s.Watch(Watch{WaitingAfter: after, OnChange: func() { changes <- struct{}{} }})
	g := beginGuest(t, s, Run{})
	g.print("Overwrite? [y/n]")
	<-changes
	if info := s.Info(); !info.Waiting || info.WaitingFor != "y/n prompt" || info.Question != "Overwrite? [y/n]" || info.Idle < after {
		t.Errorf("Info() = %+v", info)
	}
	g.print("\x1b[2Jworking")
	<-changes
	eventually(t, "a silence", func() bool { return s.Info().Idle >= 2*after })
	if info := s.Info(); info.Waiting || info.Idle < 2*after {
		t.Errorf("Info() = %+v", info)
	}
}

func TestWaitTextSeesLinesThatScrollPast(t *testing.T) {
	s := newBroker(t, Options{}).Session("a", "")
	g := beginGuest(t, s, Run{})
	found := make(chan error)
	go func() { found <- s.WaitText(t.Context(), regexp.MustCompile(`^line 500$`)) }()
	eventually(t, "the search begins", func() bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		return len(s.searches) > 0
	})
	g.print(numbered(0, 1000) + "prompt>")
	check(t, <-found)
	check(t, s.WaitText(t.Context(), regexp.MustCompile(`999\nprompt>`)))
}

func TestWhatAnEarlierRunLeftOnTheScreenDoesNotCount(t *testing.T) {
	s := newBroker(t, Options{}).Session("a", "")
	beginGuest(t, s, Run{}).print("listening\n\nDo you want to go on?")
	shows(t, s, "go on?")
	g := beginGuest(t, s, Run{})
	s.SetSize(10, 24)
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if s.WaitText(ended, regexp.MustCompile("listening")) == nil {
		t.Error("the wait matched the run before")
	}
	s.SetSize(80, 24)
	check(t, s.Send(t.Context(), api.SendRequest{Text: "hello", NoEnter: true}))
	g.print("listening")
	check(t, s.WaitText(t.Context(), regexp.MustCompile("listening")))
}

func TestWaitTextSeesWhatAPipedRunHasJustPrinted(t *testing.T) {
	s := newBroker(t, Options{}).Session("a", "")
	_, err := begin(t, s, Run{Piped: true})[1].WriteString("ready\n")
	check(t, err)
	eventually(t, "the line is logged", func() bool { return s.Tail() != "" })
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	check(t, s.WaitText(ended, regexp.MustCompile("^ready$")))
}
