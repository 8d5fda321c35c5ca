package cli

import (
	"cmp"
	"context"
	"os"

	"github.com/spf13/cobra"

	"harness/internal/api"
)

// client is the one place that decides which daemon a verb talks to. It does not connect yet.
func (a *app) client() (*api.Client, error) {
	if a.daemon == nil {
		socket, err := a.socket()
		if err != nil {
			return nil, err
		}
		a.daemon = api.NewClient(socket)
	}
	return a.daemon, nil
}

func (a *app) socket() (string, error) {
	layout, err := a.layout()
	if err != nil {
		return "", err
	}
	return cmp.Or(a.socketFlag, os.Getenv("HARNESS_SOCKET"), layout.Socket), nil
}

// call performs one operation.
func call[In, Out any](ctx context.Context, a *app, op api.Op[In, Out], in In) (Out, error) {
	client, err := a.client()
	if err != nil {
		var none Out
		return none, err
	}
	return op.Call(ctx, client, in)
}

// follow reads one stream to its end.
func follow[In, Item any](ctx context.Context, a *app, stream api.Stream[In, Item], in In, each func(Item) error) error {
	client, err := a.client()
	if err != nil {
		return err
	}
	return stream.Follow(ctx, client, in, each)
}

// noSkewWarning is the annotation of a verb that reports or ends skew itself.
const noSkewWarning = "no-skew-warning"

func (a *app) warnOfSkew(cmd *cobra.Command) {
	if a.daemon == nil || a.json || cmd.Hidden || cmd.Annotations[noSkewWarning] != "" {
		return
	}
	if theirs := a.daemon.DaemonVersion(); theirs != "" && theirs != api.Version() {
		a.warn("this is harness " + api.Version() + " and the daemon is " + theirs + "; to match them: harness daemon restart")
	}
}
