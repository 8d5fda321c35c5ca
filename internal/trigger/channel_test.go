package trigger

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"harness/internal/config"
	"harness/internal/wait"
)

// sdkServer is the official SDK's server, with a way to send the notification that it has no method for.
type sdkServer struct {
	*httptest.Server
	mu       sync.Mutex
	sessions map[string]*sdkSession
	latest   *sdkSession
	deletes  int
}

type sdkSession struct {
	*mcp.StreamableServerTransport
	conn    mcp.Connection
	session *mcp.ServerSession
}

func (s *sdkSession) Connect(ctx context.Context) (conn mcp.Connection, err error) {
	s.conn, err = s.StreamableServerTransport.Connect(ctx)
	return s.conn, err
}

func newSDKServer(t *testing.T) *sdkServer {
	server := mcp.NewServer(&mcp.Implementation{Name: "board"}, &mcp.ServerOptions{
		Capabilities: &mcp.ServerCapabilities{Experimental: map[string]any{channelCapability: struct{}{}}},
	})
	s := &sdkServer{sessions: map[string]*sdkSession{}}
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		id := r.Header.Get("Mcp-Session-Id")
		s.mu.Lock()
		if id == "" {
			id = rand.Text()
			s.latest = &sdkSession{StreamableServerTransport: &mcp.StreamableServerTransport{SessionID: id, EventStore: mcp.NewMemoryEventStore(nil)}}
			s.latest.session = must(server.Connect(t.Context(), s.latest, nil))
			s.sessions[id] = s.latest
		}
		session := s.sessions[id]
		if session != nil && r.Method == http.MethodDelete {
			s.deletes++
		}
		s.mu.Unlock()
		switch {
		case r.Header.Get("Authorization") != "Bearer hunter22":
			w.WriteHeader(http.StatusUnauthorized)
		case session == nil:
			w.WriteHeader(http.StatusNotFound)
		case r.Method != http.MethodDelete:
			session.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(s.Close)
	return s
}

func (s *sdkServer) current() *sdkSession {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.latest
}

func (s *sdkServer) notify(t *testing.T, method, params string) {
	check(t, s.current().conn.Write(t.Context(), &jsonrpc.Request{Method: method, Params: []byte(params)}))
}

func channelConfig(url string) *config.Config {
	return &config.Config{Harnesses: boundTo("channel.sb"), Channels: []*config.Channel{{
		Name: "sb", URL: url + "/mcp?key=private", Enabled: true, Headers: map[string]config.Secret{"Authorization": "Bearer hunter22"},
	}}}
}

func TestChannelFollowsTheSDKServerThroughADropAndARestart(t *testing.T) {
	t.Parallel()
	server, f := newSDKServer(t), newFleet(t)
	s := f.sources(t, Options{})
	s.Apply(channelConfig(server.URL))
	awaitState(t, s, StateConnected)
	check(t, server.current().session.Ping(t.Context(), nil))
	server.notify(t, "notifications/other", "{}")
	for _, bad := range []string{`{}`, `{"content":1}`, `{"content":"","meta":{"a":1}}`, `{"content":"` + strings.Repeat("x", maxChannelParams) + `"}`} {
		server.notify(t, channelMethod, bad)
	}
	server.notify(t, channelMethod, `{"content":"one","meta":{"todo_id":"t-1","note":"a b"}}`)
	equal(t, f.await(t, 1)[0].Typed, Typed{"meta.todo_id": "t-1"})
	equal(t, counter(s, outcomeInvalid), 4)

	first := server.current()
	s.Apply(channelConfig(server.URL))
	server.CloseClientConnections()
	server.notify(t, channelMethod, `{"content":"two"}`)
	f.await(t, 2)
	equal(t, server.current() == first, true)

	server.mu.Lock()
	clear(server.sessions)
	server.mu.Unlock()
	server.CloseClientConnections()
	eventually(t, "a new session is connected", func() bool { return server.current() != first && s.State("channel.sb") == StateConnected })
	server.notify(t, channelMethod, `{"content":"three"}`)
	var contents []string
	for _, e := range f.await(t, 3) {
		contents = append(contents, e.Channel.Content)
	}
	equal(t, contents, []string{"one", "two", "three"})
	equal(t, s.List()[0].Reconnects, 2)
	s.Close()
	equal(t, []int{server.deletes, f.catchUps}, []int{1, 1})
	equal(t, slices.Compact(f.states), []string{"connecting", "connected", "backoff", "connected", "backoff", "connected"})
}

func TestChannelErrorsNameTheCauseAndNoSecret(t *testing.T) {
	plain := mcp.NewServer(&mcp.Implementation{Name: "tools"}, nil)
	for want, handler := range map[string]http.HandlerFunc{
		"error: the server is not a channel":  mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return plain }, nil).ServeHTTP,
		"error: initialize: HTTP 403":         func(w http.ResponseWriter, r *http.Request) { http.Error(w, r.URL.String(), http.StatusForbidden) },
		"backoff: initialize: HTTP 502":       func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) },
		"error: initialize: the reply is not": func(w http.ResponseWriter, r *http.Request) { _ = r.Write(w) },
		"error: initialize: refused a redirect": func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, "https://"+r.Host+r.URL.String(), http.StatusTemporaryRedirect)
		},
		"backoff: initialize: net/http": func(w http.ResponseWriter, r *http.Request) {
			conn, _, _ := http.NewResponseController(w).Hijack()
			defer conn.Close()
			fmt.Fprintf(conn, "hunter22,%s\r\n\r\n", r.URL)
			_, _ = io.Copy(io.Discard, conn)
		},
	} {
		server, f := httptest.NewServer(handler), newFleet(t)
		s := f.sources(t, Options{})
		s.Apply(channelConfig(server.URL))
		eventually(t, "it has failed", func() bool { return s.List()[0].Error != "" })
		info := s.List()[0]
		s.Close()
		server.Close()
		contains(t, info.State+": "+info.Error, want)
		if output := fmt.Sprint(info, f.log.String()); strings.Contains(output, "hunter22") || strings.Contains(output, "private") {
			t.Errorf("a secret in %s", output)
		}
	}
}

// scripted answers in memory, so that a test can move the clock.
type scripted func(*http.Request) (io.Reader, error)

func (get scripted) RoundTrip(r *http.Request) (*http.Response, error) {
	body, kind := io.Reader(strings.NewReader(`{"id":1,"result":{"capabilities":{"experimental":{"claude/channel":{}}}}}`)), "application/json"
	var err error
	if r.Method == http.MethodGet {
		body, err = get(r)
		kind = eventStream
	}
	if err != nil {
		return nil, err
	}
	return &http.Response{StatusCode: http.StatusOK, Header: headers("Content-Type", kind), Body: io.NopCloser(body)}, nil
}

func openFor(ctx context.Context, d time.Duration) io.Reader {
	r, w := io.Pipe()
	go func() { wait.Sleep(ctx, d); w.Close() }()
	return r
}

func TestChannelBacksOffAndCatchesUpAfterALongOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFleet(t)
		s := f.sources(t, Options{})
		var attempts []time.Time
		s.transport = scripted(func(r *http.Request) (io.Reader, error) {
			f.with(func() { attempts = append(attempts, time.Now()) })
			switch len(attempts) {
			case 1, 12, 13:
				return openFor(r.Context(), map[int]time.Duration{1: 0, 12: 3 * time.Minute, 13: 3 * time.Minute}[len(attempts)]), nil
			case 14, 15:
				return openFor(r.Context(), 24*time.Hour), nil
			}
			return nil, errors.New("refused")
		})
		s.Apply(channelConfig("https://board.example"))
		time.Sleep(time.Hour)
		synctest.Wait()
		for i, seconds := range []time.Duration{1, 2, 4, 8, 16, 32, 64, 128, 256, 300, 300, 300, 1} {
			wait := attempts[i+1].Sub(attempts[i])
			if i >= 11 {
				wait -= 3 * time.Minute
			}
			if least := seconds * time.Second; wait < least || wait > least+least/4 {
				t.Errorf("retry %d came after %s", i+1, wait)
			}
		}
		s.Apply(channelConfig("https://moved.example"))
		synctest.Wait()
		equal(t, []int{len(attempts), f.catchUps}, []int{15, 3})
	})
}

func TestChannelAsksAgainForAnEventThatWasNotStored(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFleet(t)
		f.refusal = errors.New("disk full")
		s := f.sources(t, Options{})
		var resumedFrom []string
		s.transport = scripted(func(r *http.Request) (io.Reader, error) {
			resumedFrom = append(resumedFrom, r.Header.Get("Last-Event-ID"))
			if len(resumedFrom) == 2 {
				f.with(func() { f.refusal = nil })
			} else if len(resumedFrom) == 3 {
				return openFor(r.Context(), time.Hour), nil
			}
			return strings.NewReader("id: 1\n\nid: 2\ndata: [{\"method\":\"" + channelMethod + "\",\"params\":{\"content\":\"x\"}}]\n\n"), nil
		})
		s.Apply(channelConfig("https://board.example"))
		time.Sleep(time.Minute)
		s.Close()
		equal(t, resumedFrom, []string{"", "1", "2"})
		equal(t, len(f.fired()), 1)
	})
}

func readSSE(r io.Reader) (events []string) {
	for reader := newSSEReader(r, ""); ; {
		event, err := reader.next()
		if err != nil {
			return events
		}
		events = append(events, fmt.Sprintf("%s|%s|%s|%t", event.id, event.name, event.data, event.tooLarge))
	}
}

func TestSSE(t *testing.T) {
	stream := "\ufeffid: 1\n: comment\ndata: a\ndata:b\n\nevent: x\ndata: " + strings.Repeat("x", maxSSEEvent) + "\ndata: y\n\nid: \x00\ndata\n\ndata: cut"
	equal(t, readSSE(strings.NewReader(stream)), []string{"1||a\nb|false", "1|x||true", "1|||false"})
}

func FuzzSSELineEndingsDoNotMatter(f *testing.F) {
	f.Add("id: 1\ndata: [{\"method\":\"ping\",\"id\":1}]\n\n:x\ndata\n\n")
	f.Fuzz(func(t *testing.T, stream string) {
		stream = strings.ReplaceAll(stream, "\r", "")
		want := readSSE(strings.NewReader(stream))
		for _, ending := range []string{"\r", "\r\n"} {
			equal(t, readSSE(iotest.OneByteReader(strings.NewReader(strings.ReplaceAll(stream, "\n", ending)))), want)
		}
	})
}
