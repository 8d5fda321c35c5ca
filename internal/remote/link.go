package remote

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"net"
	"strings"
	"time"

	"github.com/hashicorp/yamux"

	"harness/internal/api"
	"harness/internal/config"
	"harness/internal/problem"
	"harness/internal/wait"
)

const (
	firstRetry = 500 * time.Millisecond
	heartbeat  = 5 * time.Second
	// maxPreamble bounds what a login script may print, and the greeting.
	maxPreamble = 4 << 20
)

// Link is one login to a host, made on first use and again when it breaks. It is goroutine-safe.
type Link struct {
	host   config.Host
	open   context.Context // ends with Close
	cancel context.CancelFunc

	turn    chan struct{} // the lock of what follows; waiting for it can be given up
	session *yamux.Session
	hangUp  func()
	login   Login
	retryAt time.Time
	backoff time.Duration
	refusal error // logging in again would only lock the account
}

// NewLink connects to nothing yet.
func NewLink(host config.Host) *Link {
	l := &Link{host: host, turn: make(chan struct{}, 1), hangUp: func() {}}
	l.open, l.cancel = context.WithCancel(context.Background())
	return l
}

// Host is where the link leads.
func (l *Link) Host() config.Host { return l.host }

// Client talks to the host's daemon.
func (l *Link) Client() *api.Client { return api.NewClientWith(l.host.Name, l.dial) }

// Connect logs in, and lets ssh ask on the terminal for a password or about a host key.
// No other login asks, since a screen or a protocol may be using the terminal by then.
func (l *Link) Connect(ctx context.Context) (Login, error) {
	_, login, err := l.current(ctx, true)
	return login, err
}

// Close ends ssh.
func (l *Link) Close() {
	l.cancel()
	l.turn <- struct{}{}
	l.hangUp()
	<-l.turn
}

func (l *Link) dial(ctx context.Context) (net.Conn, error) {
	session, _, err := l.current(ctx, false)
	if err != nil {
		return nil, err
	}
	stream, err := session.OpenStream()
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { _ = stream.SetDeadline(time.Now()) })() // it cannot fail
	var reply dialed
	// The daemon never speaks first, so this reads nothing of its.
	line, err := bufio.NewReader(stream).ReadBytes('\n')
	if err == nil {
		err = json.Unmarshal(line, &reply)
	}
	if err == nil && reply.Error != nil {
		reply.Error.Message = l.host.Name + ": " + reply.Error.Message
		err = reply.Error
	}
	if err != nil {
		stream.Close()
		return nil, err
	}
	return conn{stream}, nil
}

// conn makes Close end a Read, as on a socket. A stream's own Close only ends its writing.
type conn struct{ net.Conn }

func (c conn) Close() error {
	_ = c.SetDeadline(time.Now()) // it cannot fail
	return c.Conn.Close()
}

func (l *Link) current(ctx context.Context, mayAsk bool) (*yamux.Session, Login, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(l.open, cancel)()
	select {
	case l.turn <- struct{}{}:
		defer func() { <-l.turn }()
	case <-ctx.Done():
		return nil, Login{}, ctx.Err()
	}
	if l.refusal != nil || l.session != nil && !l.session.IsClosed() {
		return l.session, l.login, l.refusal
	}
	l.hangUp()
	if !wait.Sleep(ctx, time.Until(l.retryAt)) {
		return nil, Login{}, ctx.Err()
	}
	err := l.logIn(ctx, mayAsk)
	if err == nil {
		l.backoff = 0
		return l.session, l.login, nil
	}
	l.backoff = min(max(2*l.backoff, firstRetry), Patience)
	l.retryAt = time.Now().Add(l.backoff)
	switch failure := problem.From(err); {
	case failure.Code != CodeUnreachable:
	case strings.Contains(failure.Message, "Permission denied"), strings.Contains(failure.Message, "Host key verification failed"):
		l.refusal = err
	case l.session != nil: // it was there before, so clients wait for it as for a daemon that restarts
		failure.Code, err = api.CodeDaemonDown, failure
	}
	return nil, Login{}, err
}

func (l *Link) logIn(ctx context.Context, mayAsk bool) error {
	options := []string{"-T"}
	if !mayAsk {
		options = append(options, "-o", "BatchMode=yes")
	}
	line, err := sshLine(l.host, Order{}, options...)
	if err != nil {
		return err
	}
	running, stop := context.WithCancel(l.open)
	defer context.AfterFunc(ctx, stop)()
	// Ctrl-C reaches ssh too, which must live on to carry what the verb does about it.
	cmd := command(running, append([]string{"/bin/sh", "-c", `trap '' INT; exec "$@"`, "sh"}, line...))
	var said lastWords
	cmd.Stderr = &said
	in, _ := cmd.StdinPipe() // without descriptors, Start fails too
	out, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		stop()
		return err
	}
	hangUp := func() { stop(); _ = cmd.Wait() } // its exit code is read where it matters
	defer context.AfterFunc(running, func() { out.Close() })()

	preamble := &io.LimitedReader{R: out, N: maxPreamble}
	if login, ok := awaitGreeting(preamble); ok {
		settings := streams()
		settings.EnableKeepAlive, settings.KeepAliveInterval, settings.ConnectionWriteTimeout = true, heartbeat, Patience
		l.login, l.hangUp = login, hangUp
		l.session, err = yamux.Client(pipes{out, closers{in, out}}, settings)
		return err
	}
	defer time.AfterFunc(time.Second, stop).Stop() // it has closed its output, and is about to say why
	_ = cmd.Wait()
	if stop(); ctx.Err() != nil {
		return ctx.Err()
	}
	return explain(l.host, cmd.ProcessState.ExitCode(), string(said.text))
}

// awaitGreeting reads nothing past the greeting, since the bridge then waits for a stream.
func awaitGreeting(from io.Reader) (login Login, ok bool) {
	for lines := bufio.NewReader(from); ; {
		line, err := lines.ReadString('\n')
		if rest, found := strings.CutPrefix(line, greeting); found || err != nil {
			return login, found && json.Unmarshal([]byte(rest), &login) == nil
		}
	}
}

// closers closes both pipes: a session that has lost its heartbeat waits for its reader to end.
type closers struct {
	io.WriteCloser
	reader io.Closer
}

func (c closers) Close() error {
	c.reader.Close()
	return c.WriteCloser.Close()
}
