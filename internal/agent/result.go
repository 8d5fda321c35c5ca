package agent

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"harness/internal/config"
)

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

// conclude gives the verdict that an agent did not give in its stream.
func (t *Tracker) conclude(stderr string) {
	f, h := t.saved.Fold, t.target.Harness
	f.Subagents = nil
	if !h.Kind.IsAgent() {
		return
	}
	stderr = stderr[max(0, len(stderr)-maxOutputBytes):]
	if t.target.Session != "" && f.Facts.LastCall.IsZero() && unknownSession().MatchString(stderr) {
		f.Facts.ResumeFailed = true
	}
	if !h.HasPrompt() && !t.streamed || f.Facts.Result != nil {
		return
	}
	r := f.reader(&source{}, time.Now())
	switch printed := crushError(stderr); {
	case h.Kind == config.KindCrush && cmp.Or(printed, f.LastError) != "":
		r.result(Result{Error: true, Message: printed}, 0, 0)
	case f.Turn == Idle || len(f.Denied) > 0 && h.Kind == config.KindOpencode: // it gives up at a refusal
		r.result(Result{}, 0, 0)
	case f.LastFailure == "":
		if class, _ := (failure{text: stderr}).classify(); class == ErrorQuota || class == ErrorAuth {
			r.fail(failure{text: stderr})
		}
	}
}
