package attach

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"os"
	"time"

	"harness/internal/api"
	"harness/internal/ui"
)

// Host runs sessions in the daemon, on the terminals that clients lend it.
type Host struct {
	Client *api.Client // of the daemon itself
	Find   func(name string) (api.Terminal, error)
	// Start and Restart get the context of the loan, which names the lender as the one who asked.
	Start, Restart Verb
	Log            *slog.Logger
}

var (
	errRecalled   = errors.New("the terminal was taken back")
	errLenderDied = errors.New("the terminal's lender has died")
)

// Serve runs one session, and closes the terminal. Only a detach or a close is reported to the lender:
// after anything else it carries on by itself, and meets any lasting error again.
func (h Host) Serve(ctx context.Context, lender net.Conn, request api.LendRequest, terminal int) {
	file := os.NewFile(uintptr(terminal), "lent terminal")
	defer file.Close()
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	context.AfterFunc(ctx, func() { _ = file.SetDeadline(time.Now()) }) // fails once it is closed
	lent := &lentTerminal{lender: lender, end: end}
	if !lent.accept(terminal, file) {
		return
	}
	sizes := make(chan Size, 1)
	go func() { end(lent.listen(sizes)) }()
	go lent.ping(ctx)
	s := &session{client: h.Client, dial: dialCalls(h.Find), start: h.Start, restart: h.Restart, lent: lent, prefixName: request.Prefix,
		Name: request.Name, Among: request.Among, In: lent.stream, Out: lent.stream, Size: Size{request.Cols, request.Rows}, Resize: sizes,
		Hopped: func(name string) { lent.tell(api.FrameHopped, []byte(name)) }}
	if request.Colors != nil {
		s.Theme = ui.NewTheme(func(name string) string { return request.Colors[name] })
	}
	err := s.run(ctx)
	if closed, ok := errors.AsType[Closed](err); ok {
		lent.tell(api.FrameClosed, []byte(closed))
	} else if err == nil {
		lent.tell(api.FrameDetached, nil)
	} else if errors.Is(err, errLenderDied) {
		lent.clean()
	} else if errors.Is(err, errPanicked) {
		h.Log.Error("an attached session was given back to its client", "harness", request.Name, "error", err)
	}
}
