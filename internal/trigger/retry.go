package trigger

import (
	"context"
	"math/rand/v2"
	"time"
)

// backoff doubles from min to max, and adds up to a quarter so that hosts do not retry in step.
type backoff struct{ min, max, last time.Duration }

func (b *backoff) next() time.Duration {
	b.last = min(max(2*b.last, b.min), b.max)
	return b.last + rand.N(b.last/4+1)
}

func (b *backoff) reset() { b.last = 0 }

// sleep reports whether the whole wait passed.
func sleep(ctx context.Context, wait time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(wait):
		return true
	}
}

// persist tries until it works or ctx ends, and returns the last failure.
func persist(ctx context.Context, try func(context.Context) error) error {
	for retry := (backoff{min: 50 * time.Millisecond, max: 2 * time.Second}); ; {
		err := try(ctx)
		if err == nil || !sleep(ctx, retry.next()) {
			return err
		}
	}
}
