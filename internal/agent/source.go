package agent

import (
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"io"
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

// header returns the first of a session file's opening records that has the field.
func header(path, field string) gjson.Result {
	file, size, err := openRegular(path)
	if err != nil {
		return gjson.Result{}
	}
	defer file.Close()
	var start cursor
	for line := range start.lines(file, min(size, 1<<20)) {
		if record, ok := parseRecord(line); ok && record.Get(field).Exists() {
			return record
		}
	}
	return gjson.Result{}
}

// primeBytes is how far into earlier runs a running total is looked for.
const primeBytes = 1 << 20

// skipEarlierRuns places a new source at the run's first record. It reads from the end, so
// a long history costs nothing.
func skipEarlierRuns(src *source, file io.ReaderAt, size int64, since time.Time, prime func(*source, string) bool) {
	src.Offset = -1
	earlier := false
	for start, line := range linesBackward(file, size) {
		if src.Offset < 0 {
			src.Offset = start + int64(len(line)) + 1
		}
		if at := recordTime(gjson.Parse(line)); !at.IsZero() {
			if earlier = at.Before(since); earlier {
				break
			}
			src.Offset = start
		}
	}
	if !earlier {
		src.Offset = 0
	}
	if !earlier || prime == nil {
		return
	}
	for start, line := range linesBackward(file, src.Offset) {
		if prime(src, line) {
			return
		}
		if src.Unprimed = src.Offset-start > primeBytes; src.Unprimed {
			return
		}
	}
}
