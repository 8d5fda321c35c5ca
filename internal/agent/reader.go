package agent

import (
	"cmp"
	"encoding/json"
	"fmt"
	"hash/fnv"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"harness/internal/redact"
	"harness/ledger"
)

// source is one stream, session file or session in a database, with what its decoder must remember.
type source struct {
	cursor
	Path      string `json:"path"`
	Session   string `json:"session,omitempty"`
	Stream    bool   `json:"stream,omitempty"`
	UsageOnly bool   `json:"usage_only,omitempty"` // a stream tells the rest
	Subagent  string `json:"subagent,omitempty"`   // its id, if this is a subagent's session
	Ambiguous bool   `json:"ambiguous,omitempty"`

	Model    string           `json:"model,omitempty"`
	Provider string           `json:"provider,omitempty"`
	Text     string           `json:"text,omitempty"`     // a message that is arriving in pieces
	Resets   time.Time        `json:"resets,omitzero"`    // announced ahead of the error
	Seen     []string         `json:"seen,omitempty"`     // keys of records that come again
	Running  int64            `json:"running,omitempty"`  // the session's running total of tokens, as last seen
	Billed   float64          `json:"billed,omitempty"`   // and of dollars
	ByModel  map[string]spend `json:"by_model,omitempty"` // and by model
	Unprimed bool             `json:"unprimed,omitempty"` // earlier runs' totals were not found
	Detailed bool             `json:"detailed,omitempty"` // it has a usage record for each call
	Rows     rowCursor        `json:"rows,omitzero"`

	began time.Time // of a session in a database
}

// once reports whether key is new.
func (s *source) once(key string) bool {
	if slices.Contains(s.Seen, key) {
		return false
	}
	s.Seen = keepLast(append(s.Seen, strings.Clone(key)), 2*maxListed)
	return true
}

// reader is what a decoder tells its findings to, for one record.
type reader struct {
	*fold
	src      *source
	at       time.Time
	subagent bool
}

func (f *fold) reader(src *source, at time.Time) *reader {
	return &reader{fold: f, src: src, at: at.UTC(), subagent: src.Subagent != ""}
}

// decode reads one line. Whatever is not a JSON object, or is older than the run, is passed over.
func (f *fold) decode(src *source, line string, decoder func(*reader, gjson.Result)) (readable bool) {
	record, ok := parseRecord(line)
	if !ok {
		return strings.TrimSpace(line) == ""
	}
	at := recordTime(record)
	if at.IsZero() {
		at = time.Now()
	} else if !src.Stream && at.Before(f.rules.since) {
		return true
	}
	decoder(f.reader(src, at), record)
	return true
}

func parseRecord(line string) (gjson.Result, bool) {
	line = strings.TrimSpace(line)
	return gjson.Parse(line), strings.HasPrefix(line, "{") && strings.HasSuffix(line, "}")
}

func recordTime(record gjson.Result) time.Time {
	stamp := first(record, "timestamp", "written_at")
	if stamp.Type == gjson.Number {
		return epoch(stamp.Num)
	}
	if at := stamp.Time(); at.Year() > 1970 && at.Year() < 9000 {
		return at
	}
	return time.Time{}
}

func (r *reader) emit(e Event) {
	e.Time, e.Session, e.Subagent = r.at, cmp.Or(r.src.Session, r.Facts.Session), r.subagent
	r.Facts.LastEvent = later(r.Facts.LastEvent, r.at)
	r.events = append(r.events, e)
}

func (r *reader) mark(action Action, text string) {
	text = r.clean(text, maxMessageBytes)
	r.emit(Event{Kind: KindMark, Action: action, Text: text, Summary: cut(oneLine(cut(text, 2*maxSummaryBytes)), maxSummaryBytes)})
}

// main reports whether the record speaks for the run's own conversation.
func (r *reader) main() bool { return !r.subagent && !r.src.UsageOnly }

func (r *reader) session(id, model string) {
	if !r.main() || !validSession(id) || id == r.Facts.Session {
		return
	}
	r.src.Session = strings.Clone(id)
	if model = r.line(model); r.noteSession(id) {
		r.emit(Event{Kind: KindSession, Action: ActionSession, Model: model, Summary: oneLine(shortID(id) + " " + string(r.rules.kind) + " " + model)})
	}
}

// shortID is an id's start. opencode's ids and version 7 UUIDs begin with the time, so more of those is kept.
func shortID(id string) string {
	if strings.HasPrefix(id, "ses_") || len(id) == 36 && id[14] == '7' {
		return id[:min(len(id), 13)]
	}
	return id[:min(len(id), 8)]
}

func (r *reader) beginTurn() {
	if r.main() {
		r.session(r.src.Session, "")
		r.Turn, r.Facts.Result = Working, nil
	}
}

func (r *reader) endTurn(how string) {
	if r.subagent {
		r.subagentEnded(r.src.Subagent)
	}
	if !r.main() {
		return
	}
	if r.Turn != Idle {
		r.mark(ActionTurnEnd, how)
	}
	r.Turn, r.Open = Idle, nil
}

func (r *reader) subagentBegan(id string) {
	if id != "" && !r.src.UsageOnly && !slices.Contains(r.Subagents, id) {
		r.Subagents = keepLast(append(r.Subagents, strings.Clone(id)), maxListed)
	}
}

func (r *reader) subagentEnded(id string) {
	r.Subagents = slices.DeleteFunc(r.Subagents, func(active string) bool { return active == id })
}

func (r *reader) prompt(text string) {
	if !r.main() {
		return
	}
	r.beginTurn()
	r.Answer, r.Facts.Repeats, r.Facts.RepeatedTool = "", 0, ""
	r.mark(ActionUserMessage, text)
}

func (r *reader) say(text string) {
	if r.src.UsageOnly || strings.TrimSpace(text) == "" {
		return
	}
	r.succeeded()
	if r.main() {
		r.Answer = r.clean(text, maxAnswerBytes)
	}
	r.mark(ActionAssistantMessage, text)
}

func (r *reader) tool(id, name string, input gjson.Result) {
	if r.src.UsageOnly {
		return
	}
	r.succeeded()
	action, target := classifyTool(name, input)
	call := openCall{ID: strings.Clone(cut(id, maxSummaryBytes)), Tool: r.line(name), Action: action, Target: r.line(target)}
	r.Open = keepLast(append(r.Open, call), maxListed)
	if r.main() {
		hash := fnv.New64a()
		hash.Write([]byte(name + "\x00" + input.Raw))
		if hash.Sum64() != r.LastTool {
			r.LastTool, r.Facts.Repeats = hash.Sum64(), 0
		}
		r.Facts.Repeats++
		r.Facts.RepeatedTool = call.Tool
	}
	r.emit(Event{
		Kind: KindTool, Action: action, Tool: call.Tool, Target: call.Target, CallID: call.ID,
		Summary: strings.TrimSpace(call.Tool + " " + call.Target), Input: r.cleanJSON(input.Raw, maxOutputBytes),
	})
}

// cleanJSON is clean for JSON, which stays JSON unless it is cut.
func (f *fold) cleanJSON(text string, limit int) string {
	if len(text) > limit {
		return f.clean(text, limit)
	}
	return string(f.rules.mask.AppendJSON(nil, []byte(text), new(redact.Carry)))
}

func (r *reader) toolDone(id, output string, failed bool) {
	if r.src.UsageOnly {
		return
	}
	call := openCall{ID: strings.Clone(cut(id, maxSummaryBytes)), Action: ActionOther}
	if i := slices.IndexFunc(r.Open, func(open openCall) bool { return open.ID == call.ID }); i >= 0 {
		call = r.Open[i]
		r.Open = slices.Delete(r.Open, i, i+1)
	}
	e := Event{
		Kind: KindToolResult, Action: call.Action, Tool: call.Tool, Target: call.Target, CallID: call.ID,
		Text: r.clean(output, maxOutputBytes), Error: failed,
	}
	if failed {
		e.Excerpt = r.line(output)
	} else {
		r.Facts.LastCall = later(r.Facts.LastCall, r.at)
	}
	r.emit(e)
}

func (r *reader) denied(id, tool string) {
	if tool = r.line(tool); r.src.UsageOnly || !r.src.once("denied "+id+tool) {
		return
	}
	if !slices.Contains(r.Denied, tool) {
		r.Denied = keepLast(append(r.Denied, tool), maxListed)
	}
	r.emit(Event{Kind: KindMark, Action: ActionDenied, Tool: tool, Summary: tool, CallID: strings.Clone(cut(id, maxSummaryBytes)), Error: true})
}

// succeeded notes that the model answered, which ends any trouble.
func (r *reader) succeeded() {
	r.Facts.LastCall = later(r.Facts.LastCall, r.at)
	if r.src.UsageOnly {
		return // it may be read after an error that came later
	}
	r.Facts.Limit, r.Facts.LoginExpired, r.Facts.ContextFailures, r.Facts.ContextSince = nil, false, 0, time.Time{}
	r.LastFailure, r.LastError, r.QuotaErrors, r.src.Resets = "", "", nil, time.Time{}
}

// call counts a successful model call.
func (r *reader) call(id string, s spend) {
	r.succeeded()
	s.Model, s.Provider = r.line(s.Model), r.line(s.Provider)
	r.witness().call(id, s)
	r.checkPin(s.Model)
	r.publish(s.Model)
}

func (r *reader) witness() *tally {
	if r.src.Stream {
		return &r.Tallies.Stream
	}
	return &r.Tallies.Transcript
}

// totals adds the agent's own figures for a stretch of the run. billed is nil if it gives no cost.
func (r *reader) totals(models []spend, billed *float64) {
	t := &r.Tallies
	for _, model := range models {
		model.Model = r.line(model.Model)
		t.Totals.add(model)
		t.Totals.Counted = true
	}
	if billed != nil {
		t.Billed = new(deref(t.Billed) + min(max(*billed, 0), maxDollars))
	}
	t.Closed = r.src.Stream
	r.publish("")
}

// publish emits whatever the run's usage has grown by.
func (r *reader) publish(model string) {
	now, _ := r.Tallies.usage(r.rules.prices)
	was := &r.Published
	e := Event{Kind: KindUsage, Action: ActionAdjust, Model: model}
	if model == "" && len(now.Models) > 0 {
		e.Model = now.Models[0].Model
	}
	if now.Calls > was.Calls {
		e.Action, was.Calls = ActionCall, now.Calls
	}
	if grown := excess(deref(now.Tokens), deref(was.Tokens)); grown.Total() > 0 {
		e.Tokens, was.Tokens = &grown, new(deref(was.Tokens).Plus(grown))
	}
	if grown := deref(now.Cost) - deref(was.Cost); grown > 1e-12 {
		e.Cost, was.Cost = &grown, now.Cost
	}
	if e.Action == ActionCall || e.Tokens != nil || e.Cost != nil {
		r.emit(e)
	}
}

func deref[T any](p *T) (value T) {
	if p != nil {
		value = *p
	}
	return value
}

func (r *reader) checkPin(served string) {
	pin := r.rules.pin
	if pin == nil || served == "" {
		return
	}
	r.Facts.Attested = true
	if served != pin.Model && served != pin.GatewayModel && !slices.Contains(pin.AcceptServed, served) {
		r.mismatch(ledger.Mismatch{Kind: "model", ServedModel: served})
	}
}

func (r *reader) mismatch(m ledger.Mismatch) {
	if r.Facts.Mismatch == nil {
		m.At = r.at
		r.Facts.Mismatch = &m
	}
}

// quotaWindow is how long a quota error counts toward Limit.Count.
const quotaWindow = 10 * time.Minute

func (r *reader) fail(f failure) {
	if r.src.UsageOnly {
		return
	}
	class, rule := f.classify()
	if r.Facts.Usage.Errors == nil {
		r.Facts.Usage.Errors = map[string]int{}
	}
	r.Facts.Usage.Errors[string(class)]++
	summary := r.line(f.text)
	r.emit(Event{Kind: KindMark, Action: ActionError, Error: true, Class: class, Summary: summary, Excerpt: summary, Text: r.clean(f.text, maxOutputBytes)})
	if class == ErrorQuota {
		r.QuotaErrors = slices.DeleteFunc(r.QuotaErrors, func(at time.Time) bool { return r.at.Sub(at) > quotaWindow })
		r.QuotaErrors = keepLast(append(r.QuotaErrors, r.at), maxListed)
		r.Facts.Limit = &Limit{At: r.at, Until: f.until(r.at.In(r.rules.zone)), Rule: rule, Since: r.QuotaErrors[0], Count: len(r.QuotaErrors)}
	}
	if f.retry {
		return
	}
	if class != ErrorQuota && r.LastFailure != ErrorQuota {
		r.Facts.Limit = nil // a retry got past the limit, and failed for another reason
	}
	r.LastFailure, r.LastError = class, r.clean(f.text, maxOutputBytes)
	r.Facts.LoginExpired = r.Facts.LoginExpired || class == ErrorAuth
	if class != ErrorContext {
		r.Facts.ContextFailures, r.Facts.ContextSince = 0, time.Time{}
	} else if r.Facts.ContextFailures++; r.Facts.ContextFailures == 1 {
		r.Facts.ContextSince = r.at
	}
}

// result ends a one-shot. An error that has not been reported as a failure yet is reported now.
func (r *reader) result(result Result, turns int64, took time.Duration) {
	if result.Error && result.Reason == "" {
		if r.LastFailure == "" {
			r.fail(failure{text: result.Message, resets: r.src.Resets})
		}
		result.Reason = string(r.LastFailure)
		r.Facts.ResumeFailed = r.Facts.ResumeFailed || unknownSession().MatchString(r.LastError)
	}
	result.At, result.Denied = r.at, slices.Clone(r.Denied)
	result.Message = r.clean(cmp.Or(result.Message, r.LastError), maxOutputBytes)
	if !result.Error {
		result.Message, result.Answer = "", cmp.Or(r.clean(result.Answer, maxAnswerBytes), r.Answer)
		result.Structured = r.structured(cmp.Or(result.Structured, result.Answer))
	}
	r.Turn, r.Open, r.Facts.Result = Idle, nil, &result

	usage, _ := r.Tallies.usage(r.rules.prices)
	facts := []string{"success"}
	if result.Error {
		facts[0] = "failed"
	}
	if turns = cmp.Or(turns, int64(usage.Calls)); turns == 1 {
		facts = append(facts, "1 turn")
	} else if turns > 1 {
		facts = append(facts, fmt.Sprintf("%d turns", turns))
	}
	if took > 0 {
		facts = append(facts, took.Round(100*time.Millisecond).String())
	}
	if usage.Cost != nil {
		facts = append(facts, fmt.Sprintf("$%.4f", *usage.Cost))
	}
	if len(result.Denied) > 0 {
		facts = append(facts, "denied "+strings.Join(result.Denied, " "))
	}
	text := cmp.Or(result.Message, result.Answer)
	r.emit(Event{
		Kind: KindMark, Action: ActionResult, Error: result.Error, Excerpt: r.line(result.Message),
		Summary: strings.TrimSuffix(strings.Join(facts, ", ")+": "+r.line(text), ": "), Text: text, Tokens: usage.Tokens, Cost: usage.Cost,
		Structured: result.Structured,
	})
}

// structured returns the JSON object or array that an answer consists of, fenced or not.
func (r *reader) structured(answer string) string {
	answer = strings.TrimSpace(strings.TrimPrefix(strings.Trim(strings.TrimSpace(answer), "`"), "json"))
	if answer == "" || answer[0] != '{' && answer[0] != '[' || len(answer) > maxAnswerBytes || !json.Valid([]byte(answer)) {
		return ""
	}
	return r.cleanJSON(answer, maxAnswerBytes)
}
