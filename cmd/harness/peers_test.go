package main

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	natsd "github.com/nats-io/nats-server/v2/server"
	"github.com/rogpeppe/go-internal/testscript"

	"harness/systemd/systemdtest"
)

const hookSecret = "the-hook-secret"

// postSigned delivers a pull_request event as GitHub does.
func postSigned(url, id, body string) (status int, reply string, err error) {
	request, err := http.NewRequest(http.MethodPost, url, strings.NewReader(body))
	if err != nil {
		return 0, "", err
	}
	mac := hmac.New(sha256.New, []byte(hookSecret))
	mac.Write([]byte(body))
	request.Header = http.Header{
		"X-Hub-Signature-256": {"sha256=" + hex.EncodeToString(mac.Sum(nil))},
		"X-Github-Event":      {"pull_request"}, "X-Github-Delivery": {id}, "Content-Type": {"application/json"},
	}
	request.Close = true // so that the client never repeats it by itself
	response, err := (&http.Client{Timeout: systemdtest.Patience}).Do(request)
	if err != nil {
		return 0, "", err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	return response.StatusCode, string(text), err
}

// deliver NAME ID FILE: post a signed event to $HOOKS, and print the status and the reply.
func deliver(ts *testscript.TestScript, _ bool, args []string) {
	status, reply, err := postSigned("http://"+ts.Getenv("HOOKS")+"/hooks/"+args[0], args[1], ts.ReadFile(args[2]))
	ts.Check(err)
	fmt.Fprint(ts.Stdout(), status, " ", reply)
}

// natsServer keeps its port and its store across a restart.
type natsServer struct {
	*natsd.Server
	options natsd.Options
}

func newNATS(dir, token string) *natsServer {
	return &natsServer{options: natsd.Options{Host: "127.0.0.1", Port: -1, JetStream: true, StoreDir: dir, NoSigs: true, Authorization: token}}
}

func (n *natsServer) start() (err error) {
	if n.Server, err = natsd.NewServer(n.options.Clone()); err != nil {
		return err
	}
	if n.Start(); !n.ReadyForConnections(systemdtest.Patience) {
		return errors.New("nats-server did not start")
	}
	n.options.Port = n.Addr().(*net.TCPAddr).Port
	return nil
}

func (n *natsServer) stop() {
	n.Shutdown()
	n.WaitForShutdown()
}

// peers holds the servers of the running scripts, by script and command.
var peers sync.Map

// peer returns a script's one server of a kind, which create makes on first use.
func peer[Server any](ts *testscript.TestScript, create func() *Server) *Server {
	key := fmt.Sprintf("%s %T", ts.Getenv("WORK"), create)
	if known, ok := peers.Load(key); ok {
		return known.(*Server)
	}
	server := create()
	peers.Store(key, server)
	return server
}

// nats start|stop: a real server at $NATS, which wants the token "the-nats-token".
func natsCommand(ts *testscript.TestScript, _ bool, args []string) {
	n := peer(ts, func() *natsServer {
		n := newNATS(ts.MkAbs("nats"), "the-nats-token")
		ts.Defer(n.stop)
		return n
	})
	if args[0] == "stop" {
		n.stop()
		return
	}
	ts.Check(n.start())
	ts.Setenv("NATS", n.ClientURL())
}

// boardServer is the official SDK's server, with one session at a time.
type boardServer struct {
	mu      sync.Mutex
	session *boardSession
}

// boardSession keeps its connection, since the SDK has no method for a channel's notification.
type boardSession struct {
	*sdk.StreamableServerTransport
	conn sdk.Connection
}

func (s *boardSession) Connect(ctx context.Context) (conn sdk.Connection, err error) {
	s.conn, err = s.StreamableServerTransport.Connect(ctx)
	return s.conn, err
}

func (b *boardServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	b.mu.Lock()
	var err error
	if r.Header.Get("Mcp-Session-Id") == "" {
		b.session = &boardSession{StreamableServerTransport: &sdk.StreamableServerTransport{SessionID: rand.Text(), EventStore: sdk.NewMemoryEventStore(nil)}}
		_, err = sdk.NewServer(&sdk.Implementation{Name: "board"}, &sdk.ServerOptions{
			Capabilities: &sdk.ServerCapabilities{Experimental: map[string]any{"claude/channel": struct{}{}}},
		}).Connect(context.WithoutCancel(r.Context()), b.session, nil)
	}
	session := b.session
	b.mu.Unlock()
	if err != nil || r.Header.Get("Authorization") != "Bearer the-board-token" {
		w.WriteHeader(http.StatusUnauthorized)
	} else if r.Method != http.MethodDelete {
		session.ServeHTTP(w, r)
	}
}

// board [PARAMS]: start an MCP server at $BOARD, or have it send a channel's notification.
func board(ts *testscript.TestScript, _ bool, args []string) {
	b := peer(ts, func() *boardServer {
		b := &boardServer{}
		ts.Setenv("BOARD", serve(ts, b))
		return b
	})
	if len(args) > 0 {
		b.mu.Lock()
		defer b.mu.Unlock()
		ts.Check(b.session.conn.Write(context.Background(), &jsonrpc.Request{Method: "notifications/claude/channel", Params: []byte(args[0])}))
	}
}

// collector: take OTLP at $OTLP, and note each request as a line of the file otlp.
func collector(ts *testscript.TestScript, _ bool, _ []string) {
	file, err := os.OpenFile(ts.MkAbs("otlp"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	ts.Check(err)
	ts.Defer(func() { file.Close() })
	ts.Setenv("OTLP", serve(ts, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // the script finds what is missing
		fmt.Fprintf(file, "%s %s %s\n", r.URL.Path, r.Header.Get("X-Team"), body)
	})))
}

func serve(ts *testscript.TestScript, handler http.Handler) string {
	server := httptest.NewServer(handler)
	ts.Defer(func() {
		server.Listener.Close()
		server.CloseClientConnections()
	})
	return server.URL
}
