package reconcile

import (
	"context"
	"errors"
	"fmt"
	"time"

	"harness/ledger"
)

const (
	publishTimeout = 10 * time.Minute
	publishPause   = time.Second
)

// feedQueue publishes a spooled window. Every host sends the same message id, so the queue keeps one.
// A daemon that ends first leaves it to the next.
func (f *Fleet) feedQueue(m *member, queue string, window firing) {
	at := window.Windows.Last.UTC().Format(time.RFC3339)
	err := errors.New("no daemon ran in time")
	f.mu.Lock()
	defer f.mu.Unlock()
	// The server may be restarting, or a daemon that is catching up may not have opened its queues yet.
	for err != nil && !f.halted && !m.gone && m.def.Enqueue == queue && f.Clock.Now().Sub(window.At) < publishTimeout {
		f.unlocked(func() {
			if err = f.Outside.Enqueue(context.Background(), queue, m.name+"@"+at, fmt.Appendf(nil, `{"window":%q}`, at)); err != nil {
				time.Sleep(publishPause)
			}
		})
	}
	if f.halted || f.closing && err != nil {
		return
	}
	record, outcome := window.record(), ledger.Success
	if record.Detail = "published to " + queue; err != nil {
		record.Detail, outcome = "cannot publish to "+queue+": "+err.Error(), ledger.Failed
		m.LastFailure = record.Detail
	}
	m.Failed = err != nil
	f.recordWhole(m, record, outcome, f.Clock.Now())
	f.touch(m)
}
