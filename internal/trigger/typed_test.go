package trigger

import (
	"net/url"
	"strings"
	"testing"

	"harness/internal/api"
	"harness/internal/config"
	"harness/internal/problem"
)

const (
	sha         = "0123456789abcdef0123456789abcdef01234567"
	pullRequest = `{"action":"opened","number":7,"sender":{"login":"Octo"},
		"repository":{"full_name":"acme/app","html_url":"https://forge.example/acme/app"},
		"pull_request":{"number":7,"title":"$(reboot)","body":null,"html_url":"https://forge.example/acme/app/pull/7","head":{"ref":"fix","sha":"` + sha + `"}}}`
)

func pullRequestFields() Typed {
	return Typed{"name": "pull_request", "action": "opened", "repo": "acme/app", "number": "7", "url": "https://forge.example/acme/app/pull/7", "sha": sha, "actor": "Octo"}
}

func typedOf(scheme config.Verify, name, body string) Typed {
	w := WebhookEvent{Event: name, Payload: newPayload([]byte(body), true)}
	return w.typed(scheme, []string{"octo"})
}

func TestTypedFields(t *testing.T) {
	equal(t, typedOf("github", "pull_request", pullRequest), pullRequestFields())
	equal(t, typedOf("github", "pull_request", "payload="+url.QueryEscape(pullRequest)), pullRequestFields())
	equal(t, typedOf("bearer", "pull_request", pullRequest), Typed{"name": "pull_request"})
	equal(t, typedOf("gitlab", "Merge Request Hook", `{"user":{"username":"other"},"checkout_sha":"`+sha+`",
		"project":{"path_with_namespace":"a/b/c","web_url":"https://forge.example/a/b/c"},
		"object_attributes":{"action":"open","iid":3,"url":"https://forge.example/a/b/c/-/merge_requests/3"}}`),
		Typed{"action": "open", "repo": "a/b/c", "number": "3", "sha": sha, "url": "https://forge.example/a/b/c/-/merge_requests/3"})
}

func TestAFieldThatFailsItsCheckIsDropped(t *testing.T) {
	for _, c := range []struct{ key, good, bad string }{
		{"action", `"opened"`, `"opened\n"`},
		{"action", `"opened"`, `"--help"`},
		{"repo", `"acme/app"`, `"acme/.."`},
		{"repo", `"acme/app"`, `"acme/app/x"`},
		{"number", `"number":7`, `"number":"7"`},
		{"number", `"number":7`, `"number":0`},
		{"number", `"number":7`, `"number":2147483648`},
		{"url", `forge.example/acme/app/pull`, `other.example/pull`},
		{"url", `forge.example/acme/app/pull`, `x@forge.example/pull`},
		{"url", `/pull/7`, `/$(id)`},
		{"sha", sha, strings.ToUpper(sha)},
		{"actor", "Octo", "Octo2"},
	} {
		want := pullRequestFields()
		delete(want, c.key)
		equal(t, typedOf("github", "pull_request", strings.ReplaceAll(pullRequest, c.good, c.bad)), want)
	}
}

func replayConfig() *config.Config {
	return &config.Config{
		Harnesses: boundTo("webhook.ci"),
		Webhooks:  []*config.Webhook{{Name: "ci", Verify: "github", MaxBody: 1000, TrustedActors: []string{"octo"}}},
	}
}

const eventFile = `{"version":1,"kind":"webhook","source":"webhook.ci","event_id":"$(id)","typed":{"repo":"-rf /"},
	"webhook":{"event":"pull_request","delivery":"d","body":` + pullRequest + `}}`

func TestReplayValidatesAfresh(t *testing.T) {
	cfg := replayConfig()
	e := must(Replay([]byte("\ufeff"+eventFile), cfg.Harnesses[0], cfg))
	equal(t, e.Typed, pullRequestFields())
	equal(t, e.DeliveryID(), "")
	contains(t, string(must(e.Encode())), `"replayed_at"`)
	equal(t, e.Values().Paths["event.id"], derivedID("$(id)"))
	equal(t, e.Values().Untrusted, map[string]string{"event.title": "$(reboot)", "event.ref": "fix"})

	for _, change := range [][2]string{
		{`"version":1`, `"version":2`}, {"webhook.ci", "webhook.cd"}, {`"kind":"webhook"`, `"kind":"channel"`},
		{`"webhook":{`, `"channel":{`}, {"reboot", strings.Repeat("x", 1000)}, {"{", "["},
	} {
		_, err := Replay([]byte(strings.Replace(eventFile, change[0], change[1], 1)), cfg.Harnesses[0], cfg)
		if !problem.Is(err, api.CodeInvalidEvent) {
			t.Errorf("with %.20s: %v", change[1], err)
		}
	}
}

func FuzzReplay(f *testing.F) {
	f.Add([]byte(eventFile))
	f.Add([]byte(`{"version":1,"kind":"channel","source":"channel.sb","channel":{"content":"x","meta":{"todo_id":"t","bad":"a b"}}}`))
	cfg := replayConfig()
	cfg.Harnesses = boundTo("webhook.ci", "channel.sb", "queue.jobs")
	f.Fuzz(func(t *testing.T, data []byte) {
		e, err := Replay(data, cfg.Harnesses[0], cfg)
		if err != nil {
			return
		}
		for path, value := range e.Values().Paths {
			if !visibleASCII(value, 2100) || value[0] == '-' || strings.ContainsAny(value, "$`'\"\\;|&<>(){}*") {
				t.Errorf("%s = %q", path, value)
			}
		}
	})
}
