package mcp

import (
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"harness/internal/api"
)

func TestRawPagesJoinUpToTheTail(t *testing.T) {
	reply := api.LogsReply{Text: strings.Repeat("ab 日本語 🙂\n", 20)}
	for size := 1; size < 40; size++ {
		in, joined := logsArguments{Format: formatRaw, MaxBytes: size}, ""
		for more := true; more; {
			page := paginate(reply, in)
			if page.Text == "" || !utf8.ValidString(page.Text) || len(page.Text) > max(size, utf8.UTFMax) {
				t.Fatalf("max_bytes %d: %+v", size, page)
			}
			joined, in.Offset, more = joined+page.Text, page.NextOffset, page.Truncated
		}
		if joined != reply.Text {
			t.Fatalf("max_bytes %d: got %q", size, joined)
		}
	}
	if page := paginate(reply, logsArguments{Format: formatRaw, Offset: 1 << 20}); page.Text != reply.Text || page.Note == "" {
		t.Errorf("a stale offset gave %+v", page)
	}
}

func TestSummaryCursor(t *testing.T) {
	reply := api.LogsReply{Source: api.SourceActivity, Entries: []api.LogEntry{{ID: "0", Kind: "session"}}}
	for i := 1; i <= 4; i++ {
		reply.Entries = append(reply.Entries, api.LogEntry{ID: strconv.Itoa(i), Kind: "tool", Text: strings.Repeat("x", 100)})
	}
	for _, c := range []struct {
		in      logsArguments
		ids     string
		dropped int
		noted   bool
	}{
		{logsArguments{}, "1234", 0, false},
		{logsArguments{Cursor: "2"}, "34", 0, false},
		{logsArguments{Cursor: "4"}, "", 0, false},
		{logsArguments{Cursor: "gone"}, "1234", 0, true},
		{logsArguments{MaxBytes: 300}, "34", 2, false},
	} {
		page, ids := paginate(reply, c.in), ""
		for _, entry := range page.Entries {
			ids += entry.ID
		}
		if ids != c.ids || page.NextCursor != "4" || page.Dropped != c.dropped || page.Truncated != (c.dropped > 0) || (page.Note != "") != c.noted {
			t.Errorf("%+v: got %+v", c.in, page)
		}
	}
}
