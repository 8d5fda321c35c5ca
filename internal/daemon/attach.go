package daemon

import (
	"context"
	"net"
	"time"

	"harness/internal/api"
	"harness/internal/attach"
)

// routeAttach serves viewers on the socket, and on the terminals that they lend.
func (d *daemon) routeAttach(s *api.Server) {
	find := func(name string) (api.Terminal, error) { return d.fleet.Session(name) }
	s.HandleAttach(find)
	host := attach.Host{Client: api.NewClient(d.settings.Socket), Find: find, Start: d.fleet.Start, Restart: d.fleet.Restart, Log: d.log}
	s.HandleLend(func(ctx context.Context, lender net.Conn, in api.LendRequest, terminal int) {
		d.hosting.RLock()
		defer d.hosting.RUnlock()
		host.Serve(ctx, lender, in, terminal)
	})
}

// awaitLenders gives the sessions on lent terminals a moment to tell their clients that the broker has closed.
func (d *daemon) awaitLenders() error {
	for deadline := time.Now().Add(time.Second); !d.hosting.TryLock() && time.Now().Before(deadline); {
		time.Sleep(time.Millisecond)
	}
	return nil
}
