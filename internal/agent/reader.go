package agent

import (
	"cmp"
	"hash/fnv"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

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
