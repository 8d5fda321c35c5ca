package agenttest

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/gjson"
)

// What the mock model says, and what it charges for each call.
const (
	ModelAnswer  = "The notes say: ship on Friday."
	ModelCommand = "cat notes.txt"

	InputTokens      = 1200 // the OpenAI and Gemini APIs count the cached ones within these
	OutputTokens     = 40
	CacheReadTokens  = 300
	CacheWriteTokens = 100 // Anthropic only
)

// Model is a mock model server on loopback. To a prompt it replies with a call of the shell tool, and to
// that tool's result with ModelAnswer. A request that offers no shell tool, as for a title, gets text.
type Model struct {
	URL string

	server *httptest.Server
	closed chan struct{}

	mu       sync.Mutex
	command  string
	served   string
	endless  bool
	hold     *hold
	status   int
	resets   time.Time
	requests []Request
}

// Request is a model call that the server has received.
type Request struct {
	Path   string
	Model  string
	Tool   string // the shell tool on offer, if any
	Answer bool   // the conversation ends in a tool's result, so the reply ends the turn
	Body   string
}

type hold struct {
	reached  func()
	released chan struct{}
}

// NewModel starts a server. Close it when done.
func NewModel() *Model {
	m := &Model{command: ModelCommand, closed: make(chan struct{})}
	m.server = httptest.NewServer(http.HandlerFunc(m.serve))
	m.URL = m.server.URL
	return m
}

// Close ends any held reply and stops the server.
func (m *Model) Close() {
	close(m.closed)
	m.server.Close()
}

// SetCommand sets what the shell tool is asked to run.
func (m *Model) SetCommand(command string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.command = command
}

// Serve has this model answer, whichever is asked for.
func (m *Model) Serve(model string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.served = model
}

// Loop makes turns endless: a tool's result is answered with another call.
func (m *Model) Loop() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.endless = true
}

// Hold makes turns slow: the reply that would end one waits until release is called.
// reached is closed when the first reply is waiting.
func (m *Model) Hold() (reached <-chan struct{}, release func()) {
	waiting := make(chan struct{})
	h := &hold{reached: sync.OnceFunc(func() { close(waiting) }), released: make(chan struct{})}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.hold = h
	return waiting, sync.OnceFunc(func() { close(h.released) })
}

// Limit answers every call with a spent plan that resets at the given time.
func (m *Model) Limit(resets time.Time) { m.refuse(http.StatusTooManyRequests, resets) }

// Fail answers every call with this HTTP status.
func (m *Model) Fail(status int) { m.refuse(status, time.Time{}) }

// Recover undoes Limit and Fail.
func (m *Model) Recover() { m.refuse(0, time.Time{}) }

func (m *Model) refuse(status int, resets time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.status, m.resets = status, resets
}

// Requests returns the calls so far.
func (m *Model) Requests() []Request {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.requests)
}

// dialect is one provider's API.
type dialect struct {
	tools    string // the path of the offered tools' names
	answered func(request gjson.Result) bool
	reply    func(w io.Writer, model, text, tool, command string)
	refusal  func(header http.Header, status int, resets time.Time) string
}

func (m *Model) serve(w http.ResponseWriter, r *http.Request) {
	var api dialect
	switch path := r.URL.Path; {
	case strings.HasSuffix(path, "/messages"):
		api = anthropicDialect()
	case strings.HasSuffix(path, "/responses"):
		api = openAIDialect()
	case strings.HasSuffix(path, "/chat/completions"):
		api = chatDialect()
	case strings.HasSuffix(path, ":streamGenerateContent"):
		api = geminiDialect()
	}
	body, err := io.ReadAll(r.Body)
	if err != nil || api.reply == nil || r.Method != http.MethodPost {
		http.NotFound(w, r)
		return
	}
	parsed := gjson.ParseBytes(body)
	inPath, _, _ := strings.Cut(r.URL.Path[strings.LastIndexByte(r.URL.Path, '/')+1:], ":")
	request := Request{Path: r.URL.Path, Model: cmp.Or(parsed.Get("model").Str, inPath), Answer: api.answered(parsed), Body: parsed.Raw}
	for _, name := range parsed.Get(api.tools).Array() {
		if slices.Contains([]string{"Bash", "bash", "_bash", "run_shell_command", "exec_command"}, name.Str) {
			request.Tool = name.Str
		}
	}
	m.mu.Lock()
	request.Answer = request.Answer && !m.endless
	m.requests = append(m.requests, request)
	command, held, status, resets, served := m.command, m.hold, m.status, m.resets, cmp.Or(m.served, request.Model)
	m.mu.Unlock()

	if status != 0 {
		refusal := api.refusal(w.Header(), status, resets)
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		fmt.Fprint(w, refusal)
		return
	}
	text, tool := ModelAnswer, ""
	if request.Tool != "" && !request.Answer {
		text, tool = "I will check.", request.Tool
	} else if request.Tool != "" && held != nil {
		held.reached()
		select {
		case <-held.released:
		case <-m.closed:
		case <-r.Context().Done():
		}
	}
	if answer := structuredAnswer(parsed); answer != "" && tool == "" {
		if text = answer; request.Tool == "Bash" {
			tool, command = answerTool, answer
		}
	}
	w.Header().Set("Content-Type", "text/event-stream")
	api.reply(w, served, text, tool, command)
}

// send writes a server-sent event whose data has its type and these other fields.
func send(w io.Writer, kind, format string, args ...any) {
	fmt.Fprintf(w, "event: %s\ndata: {\"type\":%q%s}\n\n", kind, kind, fmt.Sprintf(format, args...))
}

func anthropicDialect() dialect {
	return dialect{
		tools: "tools.#.name",
		answered: func(request gjson.Result) bool {
			return request.Get(`messages.#(role=="user")#|@reverse|0.content.#(type=="tool_result")`).Exists()
		},
		reply: func(w io.Writer, model, text, tool, command string) {
			send(w, "message_start", `,"message":{"id":"msg_%s","type":"message","role":"assistant","model":%s,"content":[],"stop_reason":null,"usage":%s}`,
				rand.Text(), encode(model), modelUsage{Input: InputTokens, Output: 1, CacheRead: CacheReadTokens, CacheWrite: CacheWriteTokens}.api())
			send(w, "content_block_start", `,"index":0,"content_block":{"type":"text","text":""}`)
			send(w, "content_block_delta", `,"index":0,"delta":{"type":"text_delta","text":%s}`, encode(text))
			send(w, "content_block_stop", `,"index":0`)
			stop := "end_turn"
			if tool != "" {
				stop = "tool_use"
				send(w, "content_block_start", `,"index":1,"content_block":{"type":"tool_use","id":"toolu_%s","name":%q,"input":{}}`, rand.Text(), tool)
				send(w, "content_block_delta", `,"index":1,"delta":{"type":"input_json_delta","partial_json":%s}`, encode(toolInput(tool, command)))
				send(w, "content_block_stop", `,"index":1`)
			}
			send(w, "message_delta", `,"delta":{"stop_reason":%q},"usage":{"output_tokens":%d}`, stop, OutputTokens)
			send(w, "message_stop", "")
		},
		refusal: func(header http.Header, status int, resets time.Time) string {
			if !resets.IsZero() {
				header.Set("anthropic-ratelimit-unified-status", "rejected")
				header.Set("anthropic-ratelimit-unified-reset", fmt.Sprint(resets.Unix()))
				header.Set("anthropic-ratelimit-unified-representative-claim", "five_hour")
			}
			kind := map[int]string{401: "authentication_error", 429: "rate_limit_error", 529: "overloaded_error"}[status]
			return fmt.Sprintf(`{"type":"error","error":{"type":%q,"message":%q}}`, cmp.Or(kind, "invalid_request_error"), refusalText(status))
		},
	}
}

func openAIDialect() dialect {
	return dialect{
		tools: "tools.#.name",
		answered: func(request gjson.Result) bool {
			return request.Get("input.@reverse.0.type").Str == "function_call_output"
		},
		reply: func(w io.Writer, model, text, tool, command string) {
			id := rand.Text()
			send(w, "response.created", `,"response":{"id":"resp_%s","model":%s}`, id, encode(model))
			send(w, "response.output_item.done", `,"item":{"type":"message","id":"msg_%s","role":"assistant","status":"completed","content":[{"type":"output_text","text":%s}]}`, id, encode(text))
			if tool != "" {
				send(w, "response.output_item.done", `,"item":{"type":"function_call","id":"fc_%s","call_id":"call_%s","name":%q,"status":"completed","arguments":%s}`,
					id, id, tool, encode(encode(map[string]string{"cmd": command})))
			}
			send(w, "response.completed", `,"response":{"id":"resp_%s","usage":{"input_tokens":%d,"input_tokens_details":{"cached_tokens":%d},"output_tokens":%d,"total_tokens":%d}}`,
				id, InputTokens, CacheReadTokens, OutputTokens, InputTokens+OutputTokens)
		},
		refusal: func(_ http.Header, status int, resets time.Time) string {
			if !resets.IsZero() {
				return fmt.Sprintf(`{"error":{"type":"usage_limit_reached","resets_at":%d}}`, resets.Unix())
			}
			return fmt.Sprintf(`{"error":{"type":"invalid_request_error","message":%q}}`, refusalText(status))
		},
	}
}

func chatDialect() dialect {
	return dialect{
		tools:    "tools.#.function.name",
		answered: func(request gjson.Result) bool { return request.Get("messages.@reverse.0.role").Str == "tool" },
		reply: func(w io.Writer, model, text, tool, command string) {
			calls, stop := "", "stop"
			if tool != "" {
				stop = "tool_calls"
				calls = fmt.Sprintf(`,"tool_calls":[{"index":0,"id":"call_%s","type":"function","function":{"name":%q,"arguments":%s}}]`, rand.Text(), tool, encode(shellInput(command)))
			}
			fmt.Fprintf(w, `data: {"id":"gen-%s","model":%s,"choices":[{"index":0,"delta":{"role":"assistant","content":%s%s},"finish_reason":%q}],"usage":{"prompt_tokens":%d,"completion_tokens":%d}}`+"\n\ndata: [DONE]\n\n",
				rand.Text(), encode(model), encode(text), calls, stop, InputTokens, OutputTokens)
		},
		refusal: openAIDialect().refusal,
	}
}

func geminiDialect() dialect {
	return dialect{
		tools: "tools.#.functionDeclarations.#.name|@flatten",
		answered: func(request gjson.Result) bool {
			return len(request.Get("contents.@reverse.0.parts.#.functionResponse").Array()) > 0
		},
		reply: func(w io.Writer, model, text, tool, command string) {
			parts := `{"text":` + encode(text) + `}`
			if tool != "" {
				parts += fmt.Sprintf(`,{"functionCall":{"name":%q,"args":%s}}`, tool, shellInput(command))
			}
			fmt.Fprintf(w, `data: {"candidates":[{"content":{"role":"model","parts":[%s]},"finishReason":"STOP"}],"modelVersion":%s,"usageMetadata":{"promptTokenCount":%d,"cachedContentTokenCount":%d,"candidatesTokenCount":%d,"totalTokenCount":%d}}`+"\n\n",
				parts, encode(model), InputTokens, CacheReadTokens, OutputTokens, InputTokens+OutputTokens)
		},
		refusal: func(_ http.Header, status int, resets time.Time) string {
			if !resets.IsZero() {
				return `{"error":{"code":429,"status":"RESOURCE_EXHAUSTED","message":"Quota exceeded","details":[{"@type":"type.googleapis.com/google.rpc.QuotaFailure","violations":[{"quotaId":"GenerateRequestsPerDayPerProjectPerModel"}]}]}}`
			}
			return fmt.Sprintf(`{"error":{"code":%d,"message":%q}}`, status, refusalText(status))
		},
	}
}

func shellInput(command string) string {
	return encode(map[string]string{"command": command, "description": "Run a command"})
}

func refusalText(status int) string {
	return cmp.Or(map[int]string{401: "invalid x-api-key", 429: "Rate limit exceeded", 529: "Overloaded"}[status], "mock: request rejected")
}
