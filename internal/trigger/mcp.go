package trigger

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"strings"
	"time"

	"harness/internal/api"
)

// The SDK's client drops notifications that it does not know, and hides whether its stream is
// open, so the little of Streamable HTTP that a listener needs is spoken here.
const (
	mcpProtocol       = "2025-03-26"
	channelCapability = "claude/channel"
	channelMethod     = "notifications/claude/channel"
	eventStream       = "text/event-stream"
	mcpTimeout        = 30 * time.Second
)

type rpcMessage struct {
	JSONRPC string          `json:"jsonrpc"`
	ID      json.RawMessage `json:"id,omitempty"`
	Method  string          `json:"method,omitempty"`
	Params  json.RawMessage `json:"params,omitempty"`
	Result  json.RawMessage `json:"result,omitempty"`
	Error   *rpcError       `json:"error,omitempty"`
}

type rpcError struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
}

// parseRPC reads one message or a batch.
func parseRPC(data []byte) ([]rpcMessage, error) {
	messages := make([]rpcMessage, 1)
	if bytes.HasPrefix(bytes.TrimSpace(data), []byte("[")) {
		err := json.Unmarshal(data, &messages)
		return messages, err
	}
	return messages, json.Unmarshal(data, &messages[0])
}

// statusError never holds the reply's body, in which a server may quote our credentials.
type statusError struct {
	step string
	code int
}

func (e statusError) Error() string {
	text := fmt.Sprintf("%s: HTTP %d %s", e.step, e.code, http.StatusText(e.code))
	switch e.code {
	case http.StatusUnauthorized, http.StatusForbidden:
		return text + ": check the channel's headers and env_file"
	case http.StatusMethodNotAllowed:
		return text + ": url must be a Streamable HTTP endpoint that offers a GET stream"
	}
	return text
}

// mcpSession is one listen-only session. Its zero state is "not initialized".
type mcpSession struct {
	client  *http.Client
	url     string
	headers map[string]string

	protocol string // set once initialized
	id       string // empty if the server keeps no sessions
	lastID   string
}

func keepOrigin(next *http.Request, via []*http.Request) error {
	if next.URL.Scheme != via[0].URL.Scheme || !strings.EqualFold(next.URL.Host, via[0].URL.Host) {
		return fault("refused a redirect to another scheme or host: set url to the final address")
	}
	if len(via) >= 10 {
		return fault("too many redirects")
	}
	next.Header.Del("Referer") // it would repeat the query
	return nil
}

func (s *mcpSession) do(ctx context.Context, step, method string, message *rpcMessage) (*http.Response, error) {
	var body []byte
	if message != nil {
		message.JSONRPC = "2.0"
		var err error
		if body, err = json.Marshal(message); err != nil {
			return nil, err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, s.url, bytes.NewReader(body))
	if err != nil {
		return nil, fault("url is not valid")
	}
	set := func(name, value string) {
		if value != "" {
			request.Header.Set(name, value)
		}
	}
	set("User-Agent", "harness/"+api.Version())
	for name, value := range s.headers {
		set(name, value)
	}
	set("Mcp-Session-Id", s.id)
	set("MCP-Protocol-Version", s.protocol)
	switch method {
	case http.MethodGet:
		set("Accept", eventStream)
		set("Last-Event-ID", s.lastID)
	case http.MethodPost:
		set("Accept", "application/json, "+eventStream)
		set("Content-Type", "application/json")
	}
	response, err := s.client.Do(request)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", step, errors.Unwrap(err)) // without the *url.Error, which quotes the URL
	}
	if response.StatusCode/100 != 2 {
		response.Body.Close()
		return nil, statusError{step, response.StatusCode}
	}
	return response, nil
}

func (s *mcpSession) send(ctx context.Context, step, method string, message *rpcMessage) error {
	ctx, cancel := context.WithTimeout(ctx, mcpTimeout)
	defer cancel()
	response, err := s.do(ctx, step, method, message)
	if err != nil {
		return err
	}
	return response.Body.Close()
}

func isEventStream(response *http.Response) bool {
	media, _, _ := mime.ParseMediaType(response.Header.Get("Content-Type"))
	return media == eventStream
}

func (s *mcpSession) initialize(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, mcpTimeout)
	defer cancel()
	params := fmt.Appendf(nil, `{"protocolVersion":%q,"capabilities":{},"clientInfo":{"name":"harness","version":%q}}`, mcpProtocol, api.Version())
	response, err := s.do(ctx, "initialize", http.MethodPost, &rpcMessage{ID: []byte("1"), Method: "initialize", Params: params})
	if err != nil {
		return err
	}
	defer response.Body.Close()
	s.id = response.Header.Get("Mcp-Session-Id")
	reply, err := readReply(response)
	if err != nil {
		return fmt.Errorf("initialize: %w", err)
	}
	var result struct {
		ProtocolVersion string `json:"protocolVersion"`
		Capabilities    struct {
			Experimental map[string]json.RawMessage `json:"experimental"`
		} `json:"capabilities"`
	}
	switch {
	case reply.Error != nil:
		return fault(fmt.Sprintf("initialize: the server answered with JSON-RPC error %d", reply.Error.Code))
	case json.Unmarshal(reply.Result, &result) != nil:
		return errNotMCP
	case result.Capabilities.Experimental[channelCapability] == nil:
		return fault("the server is not a channel: it lacks the experimental capability " + channelCapability)
	}
	s.protocol = mcpProtocol
	if visibleASCII(result.ProtocolVersion, 32) {
		s.protocol = result.ProtocolVersion
	}
	return s.send(ctx, "initialized", http.MethodPost, &rpcMessage{Method: "notifications/initialized"})
}

const errNotMCP = fault("the reply is not MCP: check url")

func readReply(response *http.Response) (rpcMessage, error) {
	if !isEventStream(response) {
		data, err := io.ReadAll(io.LimitReader(response.Body, maxSSEEvent))
		if err != nil {
			return rpcMessage{}, err
		}
		if reply, ok := findReply(data); ok {
			return reply, nil
		}
		return rpcMessage{}, errNotMCP
	}
	for events := newSSEReader(response.Body, ""); ; {
		event, err := events.next()
		if err != nil {
			return rpcMessage{}, err
		}
		if reply, ok := findReply(event.data); ok {
			return reply, nil
		}
	}
}

func findReply(data []byte) (rpcMessage, bool) {
	messages, _ := parseRPC(data) // what does not parse holds no reply
	for _, m := range messages {
		if m.Method == "" && (m.Result != nil || m.Error != nil) {
			return m, true
		}
	}
	return rpcMessage{}, false
}

func (s *mcpSession) openStream(ctx context.Context) (io.ReadCloser, error) {
	response, err := s.do(ctx, "open the stream", http.MethodGet, nil)
	if err != nil {
		return nil, err
	}
	if !isEventStream(response) {
		response.Body.Close()
		return nil, fault("open the stream: the reply is not " + eventStream)
	}
	return response.Body, nil
}

// answer replies to a request from the server.
func (s *mcpSession) answer(ctx context.Context, request rpcMessage) error {
	reply := &rpcMessage{ID: request.ID, Result: []byte("{}")}
	if request.Method != "ping" {
		reply = &rpcMessage{ID: request.ID, Error: &rpcError{Code: -32601, Message: "Method not found"}}
	}
	return s.send(ctx, "answer a request", http.MethodPost, reply)
}

// end forgets the session, and tells the server if it is quick to listen.
func (s *mcpSession) end(ctx context.Context) {
	if s.id != "" {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), closeGrace)
		defer cancel()
		_ = s.send(ctx, "end the session", http.MethodDelete, nil) // it expires there by itself
	}
	s.protocol, s.id, s.lastID = "", "", ""
}
