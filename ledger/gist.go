package ledger

import (
	"strings"
	"time"
)

// Gist is what sums and searches need of a run. The index keeps it, so that they parse few lines.
type Gist struct {
	Harness   string
	ID        int64
	Trigger   Trigger
	Outcome   Outcome
	StartedAt time.Time
	Model     string // the main one
	Words     string // the run's Texts in lower case, one to a line

	Skipped    int   // the firings that it stands for, if it ran nothing
	DurationMS int64 // if Timed
	Tokens     Tokens
	Cost       float64 // in dollars, if Costed
	Known      Known
}

// Known is a set of a Gist's figures that mean something.
type Known uint8

// The members of Known.
const (
	Timed    Known = 1 << iota // a process ran, and has ended
	Counted                    // it has tokens
	Costed                     // it has a cost
	Uncosted                   // it spent something, and nobody could tell how much
)

// Has reports whether figure is in k.
func (k Known) Has(figure Known) bool { return k&figure != 0 }

// Texts are the fields that a search looks in, beside the run's name.
func (r Run) Texts() []string {
	texts := []string{r.Source, r.EventID, r.TodoID, r.Reason, r.Detail, r.MainModel()}
	for _, s := range r.Sessions {
		texts = append(texts, s.ID, s.TraceID)
	}
	return texts
}

func (r Run) gist() Gist {
	g := Gist{
		Harness: r.Harness, ID: r.ID, Trigger: r.Trigger, Outcome: r.Outcome, StartedAt: r.StartedAt,
		Model: r.MainModel(), Words: strings.ToLower(strings.Join(r.Texts(), "\n")),
	}
	if !r.Ran() {
		g.Skipped = max(1, r.Coalesced, r.Windows)
		return g
	}
	spawned := r.Reason != ReasonSpawn
	if spawned && !r.EndedAt.IsZero() {
		g.DurationMS, g.Known = r.DurationMS, g.Known|Timed
	}
	if r.Tokens != nil {
		g.Tokens, g.Known = *r.Tokens, g.Known|Counted
	}
	if cost, known := r.KnownCost(); known {
		g.Cost, g.Known = cost, g.Known|Costed
	} else if r.Tokens != nil || r.CostSource != "" || r.Agent != "" && spawned {
		g.Known |= Uncosted
	}
	return g
}
