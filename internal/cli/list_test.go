package cli

import (
	"context"
	"strconv"
	"testing"
	"time"

	"harness/internal/api"
)

// BenchmarkList is the whole verb but for starting the process, and includes the daemon's encoding.
func BenchmarkList(b *testing.B) {
	fleet := make([]api.Harness, 200)
	for i := range fleet {
		fleet[i] = api.Harness{
			Name: "agent-" + strconv.Itoa(i), State: api.Running, Enabled: true, PID: 40000 + i, RunID: 3,
			LastStarted: time.Now(), Adapter: "claude-code", Agent: "claude-code", Description: "reviews pull requests", Activity: "idle", IdleMS: 1234,
		}
	}
	api.List.Handle(scripted(b), func(context.Context, api.ListRequest) ([]api.Harness, error) { return fleet, nil })
	for _, args := range [][]string{{"list"}, {"list", "--json"}, {"--version"}} {
		b.Run(args[len(args)-1], func(b *testing.B) {
			for b.Loop() {
				if got := invoke(b.Context(), args...); got.code != 0 {
					b.Fatal(got)
				}
			}
		})
	}
}
