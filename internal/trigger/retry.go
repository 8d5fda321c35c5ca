package trigger

import (
	"context"
	"errors"
	"math/rand/v2"
	"net/http"
	"time"

	"harness/internal/wait"
)

// backoff doubles from min to max, and adds up to a quarter so that hosts do not retry in step.
type backoff struct{ min, max, last time.Duration }

func (b *backoff) next() time.Duration {
	b.last = min(max(2*b.last, b.min), b.max)
	return b.last + rand.N(b.last/4+1)
}

func (b *backoff) reset() { b.last = 0 }

// persist tries until it works or ctx ends, and returns the last failure.
func persist(ctx context.Context, try func(context.Context) error) error {
	for retry := (backoff{min: 50 * time.Millisecond, max: 2 * time.Second}); ; {
		err := try(ctx)
		if err == nil || !wait.Sleep(ctx, retry.next()) {
			return err
		}
	}
}

// fault is a failure that trying again soon will not cure.
type fault string

func (f fault) Error() string { return string(f) }

func isPermanent(err error) bool {
	status, _ := errors.AsType[statusError](err)
	_, isFault := errors.AsType[fault](err)
	return isFault || status.code == http.StatusUnauthorized || status.code == http.StatusForbidden || status.code == http.StatusMethodNotAllowed
}
