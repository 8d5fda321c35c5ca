package agenttest

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"
)

func post(t *testing.T, url, body string) (status int, reply string) {
	response, err := http.Post(url, "application/json", strings.NewReader(body))
	if err != nil {
		t.Error(err)
		return 0, ""
	}
	defer response.Body.Close()
	data, _ := io.ReadAll(response.Body) // a short read fails the checks below
	for line := range strings.Lines(string(data)) {
		if event, ok := strings.CutPrefix(line, "data: "); ok && !gjson.Valid(event) {
			t.Errorf("not JSON: %s", event)
		}
	}
	return response.StatusCode, fmt.Sprint(response.Header) + string(data)
}

func TestModelPlaysATurnInEachAPI(t *testing.T) {
	resets := time.Unix(1798908154, 0)
	for path, c := range map[string]struct{ request, result, limit string }{
		"/v1/messages":                           {`{"tools":[{"name":"Bash"}],"messages":[{"role":"user","content":"hi"}%s]}`, `,{"role":"user","content":[{"type":"tool_result"}]}`, "1798908154"},
		"/v1/responses":                          {`{"tools":[{"name":"exec_command"}],"input":[{"role":"user"}%s]}`, `,{"type":"function_call_output"}`, "1798908154"},
		"/v1beta/models/m:streamGenerateContent": {`{"tools":[{"functionDeclarations":[{"name":"run_shell_command"}]}],"contents":[{"parts":[]}%s]}`, `,{"parts":[{"functionResponse":{}}]}`, "PerDay"},
	} {
		m := NewModel()
		defer m.Close()
		reached, release := m.Hold()
		if _, reply := post(t, m.URL+path, fmt.Sprintf(c.request, "")); !strings.Contains(reply, ModelCommand) {
			t.Errorf("%s: no tool call in %s", path, reply)
		}
		answered := make(chan string, 1)
		go func() {
			_, reply := post(t, m.URL+path, fmt.Sprintf(c.request, c.result))
			answered <- reply
		}()
		select {
		case <-reached:
		case reply := <-answered:
			t.Fatalf("%s: not held: %s", path, reply)
		}
		release()
		if reply := <-answered; !strings.Contains(reply, ModelAnswer) {
			t.Errorf("%s: no answer in %s", path, reply)
		}
		m.Limit(resets)
		if status, reply := post(t, m.URL+path, "{}"); status != http.StatusTooManyRequests || !strings.Contains(reply, c.limit) {
			t.Errorf("%s: at the limit: %d %s", path, status, reply)
		}
	}
}
