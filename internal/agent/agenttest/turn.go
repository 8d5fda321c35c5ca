package agenttest

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"
)

type modelUsage struct {
	Input      int64   `json:"inputTokens"`
	Output     int64   `json:"outputTokens"`
	CacheRead  int64   `json:"cacheReadInputTokens"`
	CacheWrite int64   `json:"cacheCreationInputTokens"`
	Cost       float64 `json:"costUSD"`
}

func (u modelUsage) plus(v modelUsage) modelUsage {
	return modelUsage{u.Input + v.Input, u.Output + v.Output, u.CacheRead + v.CacheRead, u.CacheWrite + v.CacheWrite, u.Cost + v.Cost}
}

func (u modelUsage) api() string {
	return fmt.Sprintf(`{"input_tokens":%d,"output_tokens":%d,"cache_read_input_tokens":%d,"cache_creation_input_tokens":%d}`, u.Input, u.Output, u.CacheRead, u.CacheWrite)
}

type word struct{ name, value string }

func parseWords(text string) (words []word) {
	for line := range strings.Lines(text) {
		for rest := strings.TrimSpace(line); rest != ""; {
			var field string
			field, rest, _ = strings.Cut(rest, " ")
			name, value, _ := strings.Cut(field, "=")
			if name == "@say" || name == "@json" || name == "@run" {
				value, rest = strings.TrimSpace(rest), ""
			}
			if name, ok := strings.CutPrefix(name, "@"); ok {
				words = append(words, word{name, value})
			}
		}
	}
	return words
}

func standingWords() string {
	script := os.Getenv("AGENTTEST_SCRIPT")
	if path, ok := strings.CutPrefix(script, "<"); ok {
		data, _ := os.ReadFile(path) // no file, no words
		return string(data)
	}
	return script
}

// turn is one prompt being answered.
type turn struct {
	*standIn
	terminal *terminal // nil in a one-shot
	words    []word
	model    string
	used     modelUsage
	calls    int
	denials  []string
}

// ending is how a turn ended.
type ending struct {
	answer, structured, subtype string
	failed, leave               bool
	code                        int
}

func (t *turn) word(name string) (value string, found bool) {
	for _, w := range slices.Backward(t.words) {
		if w.name == name {
			return w.value, true
		}
	}
	return "", false
}

func (t *turn) setting(name, fallback string) string {
	value, _ := t.word(name)
	return cmp.Or(value, fallback)
}

func (t *turn) has(name string) bool {
	_, found := t.word(name)
	return found
}

func (s *standIn) prompts() (texts []string) {
	for _, record := range s.history() {
		if text := record.Get("message.content").Str; record.Get("type").Str == "user" && text != "" {
			texts = append(texts, text)
		}
	}
	return texts
}

func (s *standIn) play(prompt string, terminal *terminal) ending {
	t := &turn{standIn: s, terminal: terminal, words: parseWords(standingWords() + "\n" + prompt)}
	t.model = t.setting("model", cmp.Or(s.flags["--model"], "claude-test"))
	var earlier []string
	if t.has("recall") {
		earlier = s.prompts()
	}
	began := time.Now()
	s.keep(`"type":"user","message":{"role":"user","content":%s}`, encode(prompt))
	s.print(`"type":"system","subtype":"init","cwd":%s,"model":%q`, encode(s.cwd), t.model)

	end := ending{answer: "Reached maximum number of turns", subtype: "error_max_turns", failed: true, code: 1}
	if t.steps() {
		end = t.end(prompt, earlier)
	}
	if t.calls > 0 {
		cost := must(strconv.ParseFloat(t.setting("cost", "0.01"), 64))
		t.spend(modelUsage{Cost: cost})
		if limit := s.flags["--max-budget-usd"]; limit != "" && cost > must(strconv.ParseFloat(limit, 64)) {
			end = ending{answer: "Reached maximum budget ($" + limit + ")", subtype: "error_max_budget_usd", failed: true, code: 1}
		}
	}
	text := `"result":` + encode(end.answer)
	if end.subtype != "" {
		text = `"errors":` + encode([]string{end.answer})
	}
	s.print(`"subtype":%q,"is_error":%t,%s,"structured_output":%s,"type":"result","num_turns":%d,"duration_ms":%d,"total_cost_usd":%g,"usage":%s,"modelUsage":%s,"model_usage_since_last_result":%s,"permission_denials":[%s]`,
		cmp.Or(end.subtype, "success"), end.failed, text, cmp.Or(end.structured, "null"), t.calls, time.Since(began).Milliseconds(),
		s.sessionCost(), t.used.api(), encode(s.totals), encode(map[string]modelUsage{t.model: t.used}), strings.Join(t.denials, ","))
	if t.has("hang") {
		forever()
	}
	if code, found := t.word("exit"); found {
		end.code, end.leave = must(strconv.Atoi(code)), true
	}
	return end
}

// steps does the turn's work, and reports whether that fitted in --max-turns.
func (t *turn) steps() bool {
	limit := must(strconv.Atoi(cmp.Or(t.flags["--max-turns"], "1000000")))
	last := word{"tool", "Bash:true"}
	for _, w := range t.words {
		switch w.name {
		case "tool", "deny", "run":
			last = w
			t.useTool(w)
		case "repeat":
			for range min(must(strconv.Atoi(w.value))-1, limit-t.calls) {
				t.useTool(last)
			}
		case "sleep":
			time.Sleep(must(time.ParseDuration(w.value)))
		case "until":
			awaitFile(w.value)
		case "retry":
			for range must(strconv.Atoi(w.value)) {
				t.print(`"type":"system","subtype":"api_retry","error_status":429,"error":"rate_limit"`)
			}
		case "stall":
			forever()
		case "dialog":
			if t.terminal != nil {
				t.declare("waiting")
				t.terminal.ask("Do you want to proceed?", "approve Bash: touch out.txt")
				t.declare("busy")
				t.terminal.report("working", "")
			}
		case "subagent":
			if t.terminal != nil {
				scope := ":id=agent/" + rand.Text()
				t.terminal.report("working"+scope, "")
				go func() {
					awaitFile(w.value)
					t.terminal.report("clear"+scope, "")
				}()
			}
		}
		if t.calls >= limit {
			return false
		}
	}
	return true
}

func (t *turn) useTool(w word) {
	name, target, _ := strings.Cut(w.value, ":")
	if w.name == "run" {
		name, target = "Bash", w.value
	}
	field := map[string]string{"Bash": "command", "Grep": "pattern", "Glob": "pattern"}[name]
	id, input := "toolu_"+rand.Text(), encode(map[string]string{cmp.Or(field, "file_path"): target})
	t.call("tool_use", fmt.Sprintf(`{"type":"tool_use","id":%q,"name":%s,"input":%s}`, id, encode(name), input))
	if t.terminal != nil {
		t.terminal.println(name + "(" + target + ")")
	}
	output, failed := "ok", false
	switch w.name {
	case "run":
		printed, err := exec.Command("sh", "-c", target).CombinedOutput()
		output, failed = string(printed), err != nil
	case "deny":
		output, failed = name+" needs approval", true
		t.denials = append(t.denials, fmt.Sprintf(`{"tool_name":%s,"tool_use_id":%q,"tool_input":%s}`, encode(name), id, input))
	}
	const record = `"type":"user","message":{"role":"user","content":[{"type":"tool_result","tool_use_id":%q,"content":%s,"is_error":%t}]}`
	t.keep(record, id, encode(output), failed)
	t.print(record, id, encode(output), failed)
}

// call makes one model call. Like the real one, the stream has it before its output is counted.
func (t *turn) call(stop, block string) {
	const record = `"type":"assistant","message":{"id":%q,"role":"assistant","model":%q,"content":[%s],"stop_reason":%s,"usage":%s}`
	id := "msg_" + rand.Text()
	used := modelUsage{Input: 1200, Output: must(strconv.ParseInt(t.setting("tokens", "40"), 10, 64)), CacheRead: 300, CacheWrite: 100}
	t.calls++
	t.spend(used)
	t.keep(record, id, t.model, block, encode(stop), used.api())
	used.Output = min(used.Output, 1)
	t.print(record, id, t.model, block, "null", used.api())
}

func (t *turn) spend(used modelUsage) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.used, t.totals[t.model] = t.used.plus(used), t.totals[t.model].plus(used)
}

func (t *turn) end(prompt string, earlier []string) ending {
	switch wait, limited := t.word("limit"); {
	case t.has("login"):
		return t.apiError("authentication_failed", 401, "Login expired · Please run /login", "{}")
	case limited && wait == "":
		return t.apiError("rate_limit", 429, "API Error: Request rejected (429) · Rate limit exceeded", "{}")
	case limited:
		resets := time.Now().Add(must(time.ParseDuration(wait))).UTC()
		info := fmt.Sprintf(`"rate_limit_info":{"status":"rejected","resetsAt":%d,"rateLimitType":"five_hour"}`, resets.Unix())
		t.print(`"type":"rate_limit_event",%s`, info)
		return t.apiError("rate_limit", 429, "You've hit your 5-hour limit · resets "+resets.Format("3:04pm")+" (UTC)", "{"+info+"}")
	}
	end := ending{structured: t.setting("json", ""), failed: t.has("error")}
	switch {
	case t.has("echo"):
		end.answer = prompt
	case t.has("recall"):
		end.answer = strings.Join(earlier, " | ")
	case end.failed:
		end.answer = t.setting("say", "Something went wrong.")
	default:
		end.answer = cmp.Or(end.structured, t.setting("say", "Done."))
	}
	t.call("end_turn", `{"type":"text","text":`+encode(end.answer)+`}`)
	return end
}

func (t *turn) apiError(code string, status int, text, params string) ending {
	const record = `"type":"assistant","message":{"role":"assistant","model":"<synthetic>","stop_reason":"stop_sequence","content":[{"type":"text","text":%s}]},"error":%q,"api_error_status":%d,"api_error_params":%s`
	t.keep(record, encode(text), code, status, params)
	t.print(record, encode(text), code, status, params)
	return ending{answer: text, failed: true, code: 1}
}

func awaitFile(path string) {
	for _, err := os.Stat(path); err != nil; _, err = os.Stat(path) {
		time.Sleep(10 * time.Millisecond)
	}
}

func forever() {
	for {
		time.Sleep(time.Hour)
	}
}
