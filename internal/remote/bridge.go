package remote

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"

	"github.com/hashicorp/yamux"

	"harness/internal/api"
	"harness/internal/problem"
)

// Bridge joins each stream that arrives on in and out to a new connection to the daemon, until in ends.
func Bridge(ctx context.Context, dial api.Dialer, in io.Reader, out io.WriteCloser) error {
	dir, err := os.Getwd()
	if err != nil {
		return err
	}
	login, _ := json.Marshal(Login{dir, os.Environ()}) // it holds only strings
	if _, err := fmt.Fprintf(out, "\n%s%s\n", greeting, login); err != nil {
		return err
	}
	session, err := yamux.Server(pipes{in, out}, streams())
	if err != nil {
		return err
	}
	for {
		stream, err := session.AcceptStreamWithContext(ctx)
		if err != nil {
			return ctx.Err() // otherwise the client has left
		}
		go join(ctx, stream, dial)
	}
}

func join(ctx context.Context, stream net.Conn, dial api.Dialer) {
	defer stream.Close()
	daemon, err := dial(ctx)
	if err != nil {
		_ = json.NewEncoder(stream).Encode(dialed{problem.From(err)}) // fails only when the client has gone
		return
	}
	defer daemon.Close()
	if json.NewEncoder(stream).Encode(dialed{}) != nil {
		return
	}
	go func() {
		_, _ = io.Copy(daemon, stream) // either end learns of a failure by the close
		daemon.Close()
	}()
	_, _ = io.Copy(stream, daemon)
}
