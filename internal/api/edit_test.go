package api

import (
	"context"
	"net"
	"path/filepath"
	"testing"

	"harness/internal/problem"
)

// The dashboard does not offer a read-only user these, but it is the server that must refuse them.
func TestReadOnlyClientIsRefusedWhatTheDashboardChanges(t *testing.T) {
	socket := filepath.Join(t.TempDir(), "s")
	listener, err := net.Listen("unix", socket)
	if err != nil {
		t.Fatal(err)
	}
	s := NewServer(nil)
	defer listener.Close()
	calls := []func(*Client){
		guarded(t, s, ReadTable), guarded(t, s, EditTable), guarded(t, s, DeleteTable), guarded(t, s, Remove), guarded(t, s, Reload),
		guarded(t, s, Start), guarded(t, s, Stop), guarded(t, s, Restart), guarded(t, s, UseProfile),
	}
	go func() { _ = s.Serve(listener) }()
	for _, call := range calls {
		call(NewClient(socket))
	}
}

// guarded serves op, and returns a check that a client may use it while its read-only twin may not.
func guarded[In, Out any](t *testing.T, s *Server, op Op[In, Out]) func(*Client) {
	op.Handle(s, func(context.Context, In) (out Out, err error) { return out, nil })
	return func(client *Client) {
		var in In
		if _, err := op.Call(t.Context(), client, in); err != nil {
			t.Errorf("%s: %v", op.Name, err)
		}
		if _, err := op.Call(t.Context(), client.ReadOnly(), in); !problem.Is(err, CodeNotPermitted) {
			t.Errorf("%s, read-only: got %v, want a refusal", op.Name, err)
		}
	}
}
