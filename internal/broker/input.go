package broker

import (
	"context"
	"os"
	"sync"

	"harness/internal/rawio"
)

const (
	// maxBacklog is how much typing waits for a guest that does not read, before its viewer has to.
	maxBacklog = 1 << 20
	// maxReplyBacklog is where a guest that asks and never reads stops being answered.
	maxReplyBacklog = 64 << 10
)

// input writes to a guest's terminal, in order and without blocking. A nil input discards.
type input struct {
	source source

	mu      sync.Mutex
	backlog []byte
	size    int           // of the backlog and of the part of it being written
	drained chan struct{} // non-nil while there is a backlog
	waiter  *os.File      // takes the backlog
	closed  bool
}

func (in *input) reply(p []byte) { in.offer(p, maxReplyBacklog) }

// write waits only for room in the backlog.
func (in *input) write(ctx context.Context, p []byte) error {
	for !in.offer(p, maxBacklog) {
		if err := in.wait(ctx); err != nil {
			return err
		}
	}
	return nil
}

// wait returns once the terminal has taken the backlog, or has gone.
func (in *input) wait(ctx context.Context) error {
	in.mu.Lock()
	drained := in.drained
	in.mu.Unlock()
	if drained == nil {
		return nil
	}
	select {
	case <-drained:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// offer takes all of p, unless more than limit is waiting.
func (in *input) offer(p []byte, limit int) bool {
	if in == nil {
		return true
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.closed {
		return true
	} else if in.size > limit {
		return false
	}
	if in.drained == nil {
		n, _ := rawio.Write(in.source.fd, p) // the write that waits meets any error again
		if p = p[n:]; len(p) == 0 {
			return true
		}
		in.waiter, in.drained = in.source.waiter(), make(chan struct{})
		go in.drain()
	}
	in.backlog, in.size = append(in.backlog, p...), in.size+len(p)
	return true
}

func (in *input) drain() {
	in.mu.Lock()
	defer in.mu.Unlock()
	for len(in.backlog) > 0 {
		p := in.backlog
		in.backlog = nil
		in.mu.Unlock()
		_, _ = in.waiter.Write(p) // fails when the guest has gone, or no descriptor was left
		in.mu.Lock()
		in.size -= len(p)
	}
	close(in.drained)
	_ = in.waiter.Close()
	in.waiter, in.drained = nil, nil
}

// close must come before the source is closed. It drops the backlog.
func (in *input) close() {
	if in != nil {
		in.mu.Lock()
		defer in.mu.Unlock()
		in.closed = true
		_ = in.waiter.Close() // it may be nil
	}
}
