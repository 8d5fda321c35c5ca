// Package reconnect lets a client's long wait ride out a restart of the daemon.
package reconnect

import (
	"context"
	"time"

	"harness/internal/api"
	"harness/internal/problem"
	"harness/internal/wait"
)

const (
	// Patience is how long a daemon may be away before it counts as stopped.
	Patience = 15 * time.Second
	pause    = 50 * time.Millisecond
)

// GaveUp is the last error of a daemon that went away and stayed away.
type GaveUp struct{ error }

func (g GaveUp) Unwrap() error { return g.error }

// Away reports whether an error means that no daemon was there to answer.
func Away(err error) bool {
	return problem.Is(err, api.CodeDaemonDown) || problem.Is(err, api.CodeDaemonLost)
}

// Through calls attempt again for as long as it fails because the daemon went away. A daemon that
// this client never reached is not waited for. The attempt must be safe to repeat.
func Through(ctx context.Context, client *api.Client, attempt func() error) error {
	var giveUp time.Time
	for {
		began := time.Now()
		err := attempt()
		lost, down := problem.Is(err, api.CodeDaemonLost), problem.Is(err, api.CodeDaemonDown)
		switch {
		case !lost && !down, down && giveUp.IsZero() && client.DaemonVersion() == "":
			return err
		case giveUp.IsZero(), lost && time.Since(began) > time.Second: // it was back in between
			giveUp = time.Now().Add(Patience)
		case time.Now().After(giveUp):
			return GaveUp{err}
		}
		if !wait.Sleep(ctx, pause) {
			return ctx.Err()
		}
	}
}

// Call is Through for one operation.
func Call[In, Out any](ctx context.Context, client *api.Client, op api.Op[In, Out], in In) (out Out, err error) {
	err = Through(ctx, client, func() (err error) {
		out, err = op.Call(ctx, client, in)
		return err
	})
	return out, err
}
