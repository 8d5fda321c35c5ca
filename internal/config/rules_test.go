package config

import (
	"errors"
	"strings"
	"testing"
)

// Each case has one mistake, so it must give exactly one error.
func TestEachMistakeGivesOneError(t *testing.T) {
	const (
		shell   = "[harness.h] | harness='generic' | "
		agent   = "[harness.h] | harness='claude-code' | "
		oneShot = agent + "prompt='p' | "
		job     = oneShot + "schedule='@daily' | "
		command = "[harness.h] | harness='command' | "
		hook    = "[webhook.ci] | env_file='secrets.env' | secret='${TOKEN}' | "
		fired   = hook + "verify='github' | " + agent + "triggers=['webhook.ci'] | "
		pin     = "[harness.h.model_pin] | model='m' | "
	)
	w := newWorld(t)
	w.write("conf/empty.md", " \n")
	w.write("conf/bad.md", "fine\n  {{nope}}")
	for text, want := range map[string]string{
		"[harness.h] | harness = generic":                              `:2:11: expected value`,
		"[a] | harness='generic' | [a]":                                "already been defined",
		"[a] | harness='generic' | [harness.a]":                        "is already declared at",
		"[deamon] | socket='/x'":                                       `did you mean "daemon"`,
		"[harnesses.a] | harness='generic'":                            `did you mean "harness"`,
		"[harness] | harness='generic'":                                "has keys but no name",
		"[[harness]] | name='a'":                                       "single brackets",
		"socket='/x'":                                                  "outside any table",
		"[project]":                                                    "only in a project",
		"x = " + strings.Repeat("[", 1e6):                              "nested more than 16",
		"[harness.'a/b'] | harness='generic'":                          "slash",
		"[harness.'..'] | harness='generic'":                           "not a name",
		"[harness.h]":                                                  "needs the key harness",
		"[harness.h] | cmd='x'":                                        "cmd: is retired",
		"[harness.h] | harness='claude'":                               `:2: harness "h": harness: unknown kind "claude"; did you mean "claude-code"?`,
		"[harness.h] | harness=5":                                      "must be a string",
		shell + "workdri='/'":                                          `:3: harness "h": workdri: unknown key; did you mean "workdir"?`,
		shell + "memory_max='1G'":                                      "belongs under [harness.h.limits]",
		shell + "workdir='$HOME/x'":                                    "write ~",
		shell + "enabled='true'":                                       "no quotes",
		shell + "args='-c x'":                                          "must be a list",
		shell + `args=["\u0000"]`:                                      "NUL",
		shell + "env_file=[]":                                          "empty list",
		shell + "env={'A B'='1'}":                                      "not a variable name",
		shell + "restart='on-failure:3'":                               `did you mean "on-failure"`,
		shell + "restart_delay=-1":                                     "at least 0",
		shell + "stop_grace=5":                                         `write "5s"`,
		shell + "argv=['x']":                                           "only with harness",
		shell + "prompt='p'":                                           "takes no prompt",
		shell + "timeout='1h'":                                         "only on a job",
		shell + "schedule='@daily'":                                    "needs something that ends",
		shell + "catch_up=false":                                       "nothing to catch up",
		shell + "hours_shutdown='graceful'":                            "needs operating_hours",
		shell + "operating_hours='Mon-Fry 9:00-17:00'":                 `:3:22: harness "h": operating_hours: unknown day "Fry"`,
		shell + "stall_action='none'":                                  "needs a stall_timeout",
		shell + "health_failures=3":                                    "needs health_cmd",
		shell + "pre_run=['x']":                                        "only on a one-shot",
		shell + "workdir='/{{run.date}}'":                              "only on a one-shot",
		shell + "daily_cost_usd=nan":                                   "finite",
		shell + "daily_cost_usd=0":                                     "above 0",
		shell + "max_tokens=1":                                         "needs a prompt",
		shell + "quota_group='A'":                                      "not a group name",
		shell + "quota_backoff='7h'":                                   "longer than quota_backoff_max (6h)",
		shell + "limits={cpu_quota=2}":                                 `"100%"`,
		shell + "limits={memory_max=512}":                              "at least 1MiB",
		shell + "source='a/b@main'":                                    "40 lowercase hex",
		agent + "model='m'":                                            "needs a prompt",
		agent + "prompt=' '":                                           "must not be blank",
		agent + "prompt_file='gone.md'":                                "no such file",
		agent + "prompt_file='empty.md'":                               "is empty",
		agent + "prompt_template_file='bad.md'":                        "bad.md:2:3: {{nope}}",
		agent + "prompt_template=''' | a |  {{x'''":                    ":5:2:",
		agent + `prompt_template="\t{{x"`:                              "line 1, column 2",
		agent + "prompt_template='{{run.id}}'":                         "only in a job",
		agent + "prompt_template='{{model}}'":                          "without the model key",
		agent + "prompt_template='{{run.outcome?}}'":                   "it works in post_run",
		oneShot + "prompt_template='t'":                                "keep one prompt",
		oneShot + "args=['x']":                                         "cannot be combined with a prompt",
		oneShot + "model='a b'":                                        "spaces",
		oneShot + "allowed_tools=['--x']":                              "dash",
		oneShot + "triggers=['webhook.no']":                            "not declared",
		oneShot + "schedule='0 25 * * *' | timeout='1m'":               `:4:13: harness "h": schedule: bad hour "25"`,
		job + "enabled=true":                                           "cannot be true on a job",
		job + "restart='always'":                                       "on a job",
		job + "operating_hours='09:00-17:00'":                          "cannot be combined with schedule",
		job + "stall_timeout='1m'":                                     "use timeout",
		job + "workdir='/{{run.id}}/x' | workdir_retain=2":             "only the last element",
		job + "enqueue='queue.no'":                                     "not declared",
		job + "[profile.p] | harnesses=['h']":                          "is a job",
		fired + "prompt_template='{{event.title}}'":                    "anyone can write",
		fired + "prompt_template='{{untrusted event.title}}'":          "untrusted_inline",
		fired + "prompt_template='{{event.repo}}' | schedule='@daily'": "when the schedule fires",
		fired + "prompt='p' | workdir='/{{event.repo}}'":               "not allowed here",
		fired + "prompt='p' | catch_up=true":                           "nothing to catch up",
		command:                                                        "needs the key argv",
		command + "argv=['{{model}}']":                                 "placeholder in the program",
		command + "argv=['x'] | quiet=true":                            "agent's option",
		command + "argv=['x'] | model='m'":                             "not used by this command",
		command + "argv=['x'] | prompt='p'":                            "never reach",
		command + "argv=['x','{{prompt}}']":                            "there is no prompt",
		command + "argv=['x'] | prompt='p' | prompt_delivery='argv'":   "needs {{prompt}}",
		command + "argv=['x','{{prompt_file}}'] | prompt='p' | prompt_delivery='stdin'": `needs prompt_delivery = "file"`,
		command + "argv=['x'] | " + pin + "route='anthropic'":                           "needs transcripts",
		agent + pin + "route='openrouter' | providers=['a']":                            "use anthropic or litellm",
		agent + pin + "route='anthropic' | data_policy='zdr'":                           "cannot be requested",
		agent + pin + "route='litellm' | attest='model'":                                "gateway_model and gateway_url",
		agent + pin + "route='litellm' | gateway_model='g' | gateway_url='https://g'":   `set attest = "model"`,
		hook + "verify='hmac-sha256'":                                                   "needs signature_header",
		hook + "verify='bearer' | events=['a']":                                         "needs event_header",
		hook + "verify='github' | event_header='X'":                                     "fixed by github",
		hook + "verify='standard-webhooks'":                                             "whsec_",
		hook + "verify='github' | max_body='26MiB'":                                     "at most 25MiB",
		hook + "verify='github' | rate_limit='5/d'":                                     "N/s",
		"[webhook.w] | verify='bearer' | env_file='secrets.env' | secret='hunter2'":     "must be exactly",
		"[webhook.w] | verify='bearer' | env_file='secrets.env' | secret='${NO}'":       "NO is not set",
		"[channel.c] | url='http://example.com'":                                        "unencrypted",
		"[channel.c] | url='https://u:hunter2@example.com'":                             "user or password",
		"[channel.c] | url='https://a' | headers={A='${TOKEN}'}":                        "no env_file",
		"[channel.a] | url='https://A:443/' | [channel.b] | url='https://a'":            "same as that of channel.a",
		"[queue.q]":                                                           "needs the key url",
		"[queue.q] | url='nats://u:hunter2@h'":                                "user or password",
		"[queue.q] | url='nats://h' | subject='a.*'":                          "wildcard",
		"[adapter.mine] | executable='x'":                                     "needs the key extends",
		"[host.a] | address='-oProxyCommand=x'":                               "dash",
		"[profile.p] | harnesses=['x']":                                       `no harness "x"`,
		"[daemon] | socket='~/s'":                                             "absolute",
		"[daemon] | pprof_addr='0.0.0.0:1'":                                   "loopback",
		"[daemon] | prefix='b'":                                               "control key",
		"[daemon] | otel_endpoint='x'":                                        "[telemetry]",
		"[server] | enabled=true":                                             "SSH to nobody",
		"[server] | harness_d='gone'":                                         "create the directory",
		"[server] | metrics_listen=':9'":                                      "metrics_token_file",
		"[server] | api_listen='0.0.0.0:9'":                                   "api_tls_cert_file",
		"[server] | webhook_tls_key_file='k'":                                 "needs both",
		"[[server.key]] | key='a' | [[server.key]] | key='b' | readonly=true": `:5: server.key.readonly: unknown key; did you mean "read_only"?`,
		"[budget] | day_starts='24:00'":                                       "time of day",
		"[budget.prices.m] | input_per_mtok=1":                                "output_per_mtok",
		"[ledger] | retention='1h'":                                           "at least 1d",
		"[ledger] | trace_url='x/{id}'":                                       "{trace_id}",
		"[notify] | command=['mail']":                                         "absolute path",
		"[notify] | command=['/x'] | events=['fail']":                         `did you mean "failed"`,
		"[telemetry] | headers={}":                                            "OTEL_EXPORTER_OTLP_HEADERS",
		"[telemetry] | queue_size=1 | batch_size=2":                           "larger than queue_size",
		"[mergetrain] | token='hunter2'":                                      "forge_token_env",
	} {
		_, err := w.load(lines(text))
		list, _ := errors.AsType[Errors](err)
		if len(list) != 1 || !strings.Contains(err.Error(), want) || list[0].Line == 0 || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%.200s\n got: %v\nwant: %s", text, err, want)
		}
	}
}

func TestIdleKeysLoadWithAWarningEach(t *testing.T) {
	c := must(newWorld(t).load(lines("[mergetrain] | [model_api] | base_url='http://m' | [skills] | [skill_repo.r] | remote='x' | " +
		"[h] | harness='pi' | prompt='p' | quiet=true | backend='tmux' | skill_paths=['s'] | harvest_trajectory=true")))
	var warned []string
	for _, warning := range c.Warnings {
		warned = append(warned, warning.Key)
	}
	equal(t, warned, []string{"mergetrain", "model_api", "skills", "skill_repo.r", "quiet", "backend", "skill_paths", "harvest_trajectory"})
}
