package ledger

import (
	"bytes"
	jsonv1 "encoding/json"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"
)

// Version is the format of the lines that this package writes, and the newest that it reads.
const Version = 1

const (
	maxLine   = 16 << 10
	maxString = 256
	maxList   = 16
)

type lineType string

const (
	opened  lineType = "opened"
	updated lineType = "updated"
	closed  lineType = "closed"
	decided lineType = "decided"
)

// line is one line of a day file. Its Seq hides that of the Run, which travels as FirstSeq.
type line struct {
	V    int       `json:"v"`
	Seq  int64     `json:"seq"`
	Type lineType  `json:"type"`
	At   time.Time `json:"at"`
	Run
	FirstSeq int64 `json:"first_seq,omitempty"`

	text []byte // once encoded
}

// whole reports whether the line replaces the run's earlier lines instead of adding to them.
func (ln *line) whole() bool { return ln.FirstSeq > 0 }

func (ln *line) key() runKey { return runKey{ln.Harness, ln.ID} }

var errBroken = errors.New("not a ledger line")

// decode lays the fields of text over those that ln already has.
func (ln *line) decode(text []byte) error {
	before := struct {
		trigger Trigger
		outcome Outcome
		started time.Time
	}{ln.Trigger, ln.Outcome, ln.StartedAt}
	if err := json.Unmarshal(text, ln); err != nil {
		return fmt.Errorf("%w: %w", errBroken, err)
	}
	if ln.V < 1 || ln.V > Version || !plausible(ln.Seq) || !plausible(ln.ID) || ln.Harness == "" ||
		!slices.Contains([]lineType{opened, updated, closed, decided}, ln.Type) {
		return errBroken
	}
	// Every Run has these three, even one whose first line was pruned.
	if ln.Trigger == "" {
		ln.Trigger = before.trigger
	}
	if ln.StartedAt.IsZero() {
		ln.StartedAt = before.started
	}
	if ln.StartedAt.IsZero() {
		ln.StartedAt = ln.At.Add(-ln.Duration())
	}
	if ln.Outcome == "" {
		ln.Outcome = before.outcome
	}
	switch {
	case ln.Outcome != "" && (ln.Outcome != Running || ln.Type != closed):
	case ln.Type == closed:
		ln.Outcome = Interrupted
	case ln.Type == decided || ln.Coalesced > 0:
		ln.Outcome = Skipped
	default:
		ln.Outcome = Running
	}
	return nil
}

// plausible keeps a damaged number from exhausting a counter.
func plausible(n int64) bool { return n > 0 && n < 1<<53 }

// salvage reads what a broken line still says of the numbers that it used up.
func salvage(text []byte) (seq int64, run runKey) {
	d := jsontext.NewDecoder(bytes.NewReader(text))
	if token, err := d.ReadToken(); err != nil || token.Kind() != '{' {
		return 0, runKey{}
	}
	for {
		var name string
		err := json.UnmarshalDecode(d, &name)
		switch {
		case err != nil:
		case name == "seq":
			err = json.UnmarshalDecode(d, &seq)
		case name == "harness":
			err = json.UnmarshalDecode(d, &run.harness)
		case name == "run_id":
			err = json.UnmarshalDecode(d, &run.id)
		default:
			err = d.SkipValue()
		}
		if err != nil {
			return seq, run
		}
	}
}

// encode sets text, shortening the run's strings until it fits.
func (ln *line) encode() error {
	for limit := maxString; limit > 0; limit /= 2 {
		ln.Run = ln.storable(limit)
		text, err := json.Marshal(ln, jsonv1.OmitEmptyWithLegacySemantics(true), json.Deterministic(true))
		if err != nil {
			return err
		}
		if len(text) < maxLine {
			ln.text = append(text, '\n')
			return nil
		}
	}
	return fmt.Errorf("the record is over %d bytes", maxLine)
}

// storable returns a copy without derived fields, with times in UTC and strings of at most limit bytes.
func (r Run) storable(limit int) Run {
	r = r.clone()
	r.HasLog, r.LogPruned, r.TraceURL = false, false, ""
	r.Log = strings.ToValidUTF8(r.Log, "\uFFFD")
	for _, t := range []*time.Time{&r.StartedAt, &r.EndedAt, &r.Window, &r.FirstWindow} {
		*t = t.UTC()
	}
	if r.Cost != nil && (math.IsNaN(*r.Cost) || math.IsInf(*r.Cost, 0)) {
		r.Cost, r.CostSource = nil, CostUnknown
	}
	clip := func(texts ...*string) {
		for _, s := range texts {
			if *s = strings.ToValidUTF8(*s, "\uFFFD"); len(*s) > limit {
				*s = strings.ToValidUTF8((*s)[:limit], "")
			}
		}
	}
	clip(&r.Agent, &r.Workdir, &r.Source, &r.EventID, &r.TodoID, &r.Parent, &r.Reason, &r.Detail, &r.MissingPath, &r.Signal, &r.DrainEnd, &r.Model)
	r.Denied, r.Models, r.Sessions = firstFew(r.Denied), firstFew(r.Models), firstFew(r.Sessions)
	for i := range r.Denied {
		clip(&r.Denied[i])
	}
	for i := range r.Models {
		clip(&r.Models[i].Model, &r.Models[i].Provider)
	}
	for i := range r.Sessions {
		clip(&r.Sessions[i].ID, &r.Sessions[i].Adapter, &r.Sessions[i].TraceID)
	}
	if m := r.Mismatch; m != nil {
		clip(&m.Kind, &m.ServedModel, &m.ServedProvider)
		m.At = m.At.UTC()
	}
	if counts := r.Errors; counts != nil {
		r.Errors = map[string]int{}
		for _, class := range firstFew(slices.Sorted(maps.Keys(counts))) {
			n := counts[class]
			clip(&class)
			r.Errors[class] += n
		}
	}
	return r
}

func firstFew[T any](list []T) []T { return list[:min(len(list), maxList)] }

// clone returns a copy that shares no memory with r.
func (r Run) clone() Run {
	r.ExitCode, r.Tokens, r.Cost = copyOf(r.ExitCode), copyOf(r.Tokens), copyOf(r.Cost)
	r.UsageComplete, r.Mismatch = copyOf(r.UsageComplete), copyOf(r.Mismatch)
	r.Denied, r.Models, r.Sessions = slices.Clone(r.Denied), slices.Clone(r.Models), slices.Clone(r.Sessions)
	r.Errors = maps.Clone(r.Errors)
	return r
}

func copyOf[T any](p *T) *T {
	if p == nil {
		return nil
	}
	return new(*p)
}
