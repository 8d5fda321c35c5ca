package telemetry

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
)

// pipe is one destination's queue, so that a slow one holds up neither the others nor an agent.
type pipe struct {
	name      string
	items     chan *item
	batchSize int
	dropped   atomic.Int64
}

func newPipe(name string, queueSize, batchSize int) *pipe {
	return &pipe{name: name, items: make(chan *item, queueSize), batchSize: batchSize}
}

// push makes room by dropping the oldest item.
func (p *pipe) push(it *item) {
	for {
		select {
		case p.items <- it:
			return
		default:
		}
		select {
		case <-p.items:
			p.dropped.Add(1)
		default:
		}
	}
}

// run sends batches until the queue is closed and empty. No timer runs while it is idle.
func (p *pipe) run(ctx context.Context, interval time.Duration, send func(context.Context, []*item) error, log *slog.Logger) {
	warnings := rate.Sometimes{Interval: time.Minute}
	for first := range p.items {
		batch := p.fill([]*item{first}, time.After(interval))
		if err := send(ctx, batch); err != nil {
			p.dropped.Add(int64(len(batch)))
			warnings.Do(func() { log.Warn("telemetry was dropped", "destination", p.name, "items", len(batch), "error", err) })
		}
	}
}

func (p *pipe) fill(batch []*item, due <-chan time.Time) []*item {
	for len(batch) < p.batchSize {
		wait := due
		if len(p.items) > 0 {
			wait = nil // what is already here goes along, however late
		}
		select {
		case it, open := <-p.items:
			if !open {
				return batch
			}
			batch = append(batch, it)
		case <-wait:
			return batch
		}
	}
	return batch
}
