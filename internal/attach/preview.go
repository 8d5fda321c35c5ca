package attach

import (
	"context"
	"sync"
	"time"

	"harness/internal/api"
)

// A preview pauses after each burst of bytes. Under a flood it so falls behind, and the daemon
// skips it ahead: following every byte would take CPU from the guest.
const (
	previewBurst = 256 << 10
	previewPause = 200 * time.Millisecond
)

// Preview is a live, read-only picture of a harness. It never resizes the guest, and is safe for concurrent use.
type Preview struct {
	changed chan struct{}

	mu   sync.Mutex
	view view
	err  error
}

// Watch opens a preview of h that lasts, across daemon restarts too, until ctx is done.
func Watch(ctx context.Context, client *api.Client, h api.Harness) *Preview {
	p := &Preview{changed: make(chan struct{}, 1), view: newView(nil)}
	p.view.resize(80, 24)
	p.view.setKind(h)
	l := &link{dial: dialSocket(client), request: api.AttachRequest{Name: h.Name, ReadOnly: true}}
	go func() {
		defer close(p.changed)
		read := 0
		err := l.run(ctx, nil, receiver{
			connected: func(bool) { p.update(func() { p.view.stale = true }) },
			frame: func(frame api.Frame, _ bool) {
				p.update(func() { p.view.apply(frame) })
				if read += len(frame.Data); read > previewBurst {
					time.Sleep(previewPause)
					read = 0
				}
			},
		})
		p.update(func() { p.err = err })
	}()
	return p
}

func (p *Preview) update(change func()) {
	p.mu.Lock()
	change()
	p.mu.Unlock()
	select {
	case p.changed <- struct{}{}:
	default:
	}
}

// Changed holds a value when Rows may differ from what was last read. It is closed when the preview has ended.
// A busy guest changes thousands of times a second, so the reader sets the pace.
func (p *Preview) Changed() <-chan struct{} { return p.changed }

// Err says why the preview has ended, or is nil.
func (p *Preview) Err() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.err
}

// Rows returns exactly height rows of at most width cells, with text and SGR only. A larger screen is cropped.
func (p *Preview) Rows(width, height int) []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.view.resize(width, height)
	shown := p.view.screen
	first, rows := firstRow(shown, height), make([]string, max(height, 0))
	_, total := shown.Size()
	for y := range min(height, total-first) {
		rows[y] = string(shown.AppendRow(nil, first+y, width))
	}
	return rows
}
