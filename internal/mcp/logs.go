package mcp

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"harness/internal/api"
)

// maxLogBytes keeps one answer from flooding a model's context.
const maxLogBytes = 256 << 10

const (
	formatSummary = "summary"
	formatRaw     = "raw"
)

type logsArguments struct {
	named
	Run      int64  `json:"run,omitempty" jsonschema:"one run, by its run_id; by default the latest output"`
	Lines    int    `json:"lines,omitempty" jsonschema:"the window: this many of the latest entries or lines; 200 by default"`
	Format   string `json:"format,omitempty" jsonschema:"summary (the default) for activity entries, or raw for the log's text"`
	Cursor   string `json:"cursor,omitempty" jsonschema:"for summary: an earlier next_cursor, to get only newer entries"`
	Offset   int    `json:"offset,omitempty" jsonschema:"for raw: an earlier next_offset, to read past a cut"`
	MaxBytes int    `json:"max_bytes,omitempty" jsonschema:"the largest answer; 262144 by default and at most"`
}

type logPage struct {
	Name       string       `json:"name"`
	Format     string       `json:"format"`
	Source     string       `json:"source,omitempty"`
	Run        *api.LogsRun `json:"run,omitempty"`
	Text       string       `json:"text,omitempty"`
	Entries    []logEntry   `json:"entries,omitempty"`
	NextCursor string       `json:"next_cursor,omitempty"`
	Offset     int          `json:"offset,omitempty"`
	NextOffset int          `json:"next_offset,omitempty"`
	Truncated  bool         `json:"truncated,omitempty"`
	Dropped    int          `json:"dropped,omitempty"`
	Note       string       `json:"note,omitempty"`
}

type logEntry struct {
	ID      string    `json:"id,omitempty"`
	Time    time.Time `json:"time,omitzero"`
	Kind    string    `json:"kind"`
	Action  string    `json:"action,omitempty"`
	Tool    string    `json:"tool,omitempty"`
	Target  string    `json:"target,omitempty"`
	Summary string    `json:"summary,omitempty"`
	Failed  bool      `json:"failed,omitempty"`
	Text    string    `json:"text"`
}

func (s *server) logs(ctx context.Context, in logsArguments) (logPage, error) {
	switch in.Format = cmp.Or(in.Format, formatSummary); {
	case in.Format != formatSummary && in.Format != formatRaw:
		return logPage{}, fmt.Errorf("format is summary or raw, not %q", in.Format)
	case in.Run < 0 || in.Lines < 0 || in.Offset < 0 || in.MaxBytes < 0:
		return logPage{}, errors.New("run, lines, offset and max_bytes cannot be negative")
	}
	request := api.LogsRequest{Name: in.Name, Run: in.Run, Lines: in.Lines, Raw: in.Format == formatRaw}
	reply, err := api.Logs.Call(ctx, s.client, request)
	if err == nil && reply.NoAgentActivity { // then the log is the only record
		request.Raw = true
		reply, err = api.Logs.Call(ctx, s.client, request)
	}
	return paginate(reply, in), err
}

func paginate(reply api.LogsReply, in logsArguments) logPage {
	page := logPage{Name: in.Name, Format: formatRaw, Source: reply.Source, Run: reply.Run, Note: strings.Join(reply.Notices, "; ")}
	limit := min(cmp.Or(in.MaxBytes, maxLogBytes), maxLogBytes)
	if reply.Source == api.SourceActivity {
		page.Format = formatSummary
		page.summarise(reply.Entries, in.Cursor, limit)
		return page
	}
	if in.Format != formatRaw {
		page.note("there is no agent activity to summarise, so this is the log")
	}
	// The text names its files, which are compressed at some point after the run. That must not move the offsets.
	page.excerpt(strings.ReplaceAll(reply.Text, ".zst <==\n", " <==\n"), in.Offset, limit)
	return page
}

func (p *logPage) note(text string) { p.Note = strings.TrimPrefix(p.Note+"; "+text, "; ") }

// summarise keeps the newest entries after the cursor that fit in limit bytes.
func (p *logPage) summarise(entries []api.LogEntry, cursor string, limit int) {
	if p.NextCursor = cursor; len(entries) > 0 {
		p.NextCursor = entries[len(entries)-1].ID
	}
	seen := slices.IndexFunc(entries, func(e api.LogEntry) bool { return cursor != "" && e.ID == cursor })
	if cursor != "" && seen < 0 {
		p.note("the cursor is not in this window, so this is all of it; some entries may have been missed")
	}
	for _, e := range slices.Backward(entries[seen+1:]) {
		if e.Kind == "session" {
			continue
		}
		entry := logEntry{e.ID, e.Time, e.Kind, e.Action, e.Tool, e.Target, e.Summary, e.Error, e.Text}
		text, _ := json.Marshal(entry) // it came from JSON
		if limit -= len(text) + 1; limit < 0 {
			p.Truncated, p.Dropped = true, p.Dropped+1
		} else {
			p.Entries = append(p.Entries, entry)
		}
	}
	slices.Reverse(p.Entries)
}

// excerpt keeps limit bytes of text from offset on, in whole characters and never none.
func (p *logPage) excerpt(text string, offset, limit int) {
	if offset > len(text) {
		offset = 0
		p.note("the offset is past the end of this tail, so this is its start")
	}
	splits := func(i int) bool { return i < len(text) && !utf8.RuneStart(text[i]) }
	for splits(offset) {
		offset++
	}
	end := min(offset+max(limit, utf8.UTFMax), len(text))
	for splits(end) {
		end--
	}
	p.Text, p.Offset, p.NextOffset, p.Truncated = text[offset:end], offset, end, end < len(text)
}
