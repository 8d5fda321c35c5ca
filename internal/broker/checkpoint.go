package broker

import (
	"encoding/json"
	"errors"
	"time"

	"harness/internal/redact"
)

// checkpoint is the state of a lane at the start of its tape. It is stored as one line of JSON, then the
// screen, then the unwritten text.
type checkpoint struct {
	Name, Unit, Owner string
	Kind              laneKind
	Run               Run
	Began             time.Time
	Secrets           [][]byte // not strings, which JSON would force into UTF-8
	Carry             redact.Carry
	Whole             int
	Painted           bool
	Cols, Rows        int
	ScreenBytes       int    // 0 until the terminal has a screen
	History           []byte `json:",omitempty"`
}

// checkpoint saves the lane's state and rewinds its tape.
func (l *lane) checkpoint() { l.checkpointWith(nil) }

// maxHandedHistory is how much scrollback a handover keeps. It is too big for every checkpoint.
const maxHandedHistory = 256 << 10

func (l *lane) checkpointWith(history []byte) {
	s := l.session
	c := checkpoint{
		Name: s.name, Owner: s.owner, Unit: s.unitName(), Kind: l.kind, Run: s.run.Run, Began: s.run.began,
		Carry: l.lines.carry, Whole: l.lines.whole, Painted: s.painted, History: history,
	}
	for _, secret := range s.secrets {
		c.Secrets = append(c.Secrets, []byte(secret))
	}
	var saved []byte
	if l.kind == terminalLane && s.screen != nil {
		c.Cols, c.Rows = s.screen.Size()
		saved = s.screen.Snapshot()
		c.ScreenBytes = len(saved)
	}
	header, err := json.Marshal(c)
	s.warnOfLoss(errors.Join(err, l.tape.rewind(append(header, '\n'), saved, l.lines.text)))
}
