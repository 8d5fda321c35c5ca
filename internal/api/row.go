package api

import "iter"

// Row is a harness as a table needs it. Most have little to say, and a whole Harness takes four times as long to carry.
type Row struct {
	Name        string   `json:"n,omitempty"`
	State       State    `json:"s,omitempty"`
	Enabled     bool     `json:"e,omitempty"`
	InProfile   bool     `json:"i,omitempty"`
	Restarts    int      `json:"r,omitempty"`
	PID         int      `json:"p,omitempty"`
	Activity    string   `json:"a,omitempty"`
	Description string   `json:"d,omitempty"`
	Whole       *Harness `json:"w,omitempty"` // in place of the above, when there is more
}

// RowsRequest asks for every harness, or for a project's.
type RowsRequest struct {
	Project string `json:"project,omitempty"`
}

// RowsOf shortens nothing.
func RowsOf(list []Harness) []Row {
	rows := make([]Row, len(list))
	for i := range list {
		rows[i].Whole = &list[i]
	}
	return rows
}

// RowOf takes a brief Harness.
func RowOf(h *Harness) Row {
	timed := h.Schedule != "" || h.Cadence != "" || h.ScheduleSuppressed || len(h.Triggers) > 0 || h.OperatingHours != "" || h.HeldBy != "" ||
		!h.NextRun.IsZero() || !h.HoursNext.IsZero() || !h.ClosingUntil.IsZero() || !h.LeaseUntil.IsZero() || h.NextRetryInMS > 0
	noted := h.Waiting || h.Paused || h.Drain != "" || h.Flapping || h.ConfigChanged || h.Health == "failing" || h.State == Failed || h.State == Degraded
	if timed || noted {
		return Row{Whole: new(*h)}
	}
	return Row{h.Name, h.State, h.Enabled, h.InProfile, h.RestartCount, h.PID, h.Activity, h.Description, nil}
}

// Harnesses yields each row as a Harness, which is valid until the next.
func Harnesses(rows []Row) iter.Seq[*Harness] {
	return func(yield func(*Harness) bool) {
		var short Harness
		for _, r := range rows {
			h := r.Whole
			if h == nil {
				h, short = &short, Harness{
					Name: r.Name, State: r.State, Enabled: r.Enabled, InProfile: r.InProfile, RestartCount: r.Restarts,
					PID: r.PID, Activity: r.Activity, Description: r.Description,
				}
			}
			if !yield(h) {
				return
			}
		}
	}
}
