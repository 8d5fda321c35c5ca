package cli

import (
	"context"
	"os"

	"github.com/spf13/cobra"

	"harness/internal/api"
	"harness/internal/config"
)

// client is the one place that decides which daemon a verb talks to. It does not connect yet.
func (a *app) client() (*api.Client, error) {
	switch {
	case a.daemon != nil:
	case a.hostFlag != "":
		link, err := a.hostLink()
		if err != nil {
			return nil, err
		}
		a.daemon = link.Client()
	default:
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
	return config.SocketPath(a.globalFlags(), os.Getenv, layout)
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
		a.warn("this is harness " + api.Version() + " and the daemon is " + theirs + onHost(a.hostFlag, "; to match them: harness daemon restart"))
	}
}

// callNamed is call for an operation on one harness, named as it was typed.
func callNamed[Out any](ctx context.Context, a *app, op api.Op[api.NameRequest, Out], typed string) (out Out, err error) {
	name, err := a.qualify(ctx, typed)
	if err != nil {
		return out, err
	}
	return call(ctx, a, op, api.NameRequest{Name: name})
}

// callStarting is call for a verb that starts something, and so starts the daemon if none runs.
func callStarting[In, Out any](ctx context.Context, a *app, op api.Op[In, Out], in In) (out Out, err error) {
	err = a.withDaemon(ctx, func() (err error) {
		out, err = call(ctx, a, op, in)
		return err
	})
	return out, err
}
