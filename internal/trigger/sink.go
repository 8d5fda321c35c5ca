package trigger

import (
	"context"
	"errors"

	"harness/internal/api"
	"harness/ledger"
)

// ErrDuplicate is Fire's answer to an event whose DeliveryID the spool has seen.
var ErrDuplicate = errors.New("duplicate delivery")

// Sink decides what events do. Sources hold no lock that List or State needs while they call it.
type Sink interface {
	// Fire offers e to each bound harness. The event and the decisions are durable on return.
	Fire(ctx context.Context, e *Event) ([]api.Firing, error)
	// Ready blocks until an event from this queue would start a run now. It reserves nothing.
	Ready(ctx context.Context, source string) error
	// Await blocks until the firing has been skipped or its run has ended, and returns the record.
	Await(ctx context.Context, f api.Firing) (ledger.Run, error)
	// CatchUp says that a channel may have missed events.
	CatchUp(source string)
	// SourceChanged reports each change of state, in order.
	SourceChanged(api.Source)
}
