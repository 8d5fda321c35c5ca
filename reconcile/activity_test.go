package reconcile

import (
	"os"
	"strings"
	"testing"
	"time"

	"harness/internal/agent"
	"harness/internal/paths"
)

func TestAJobKeepsAllOfItsActivity(t *testing.T) {
	r := newRig(t, time.Now(), steeredJob)
	r.steer(strings.Repeat("@tool=Read:a"+strings.Repeat("a", 4000)+" @tool=Read:b"+strings.Repeat("b", 4000)+" ", 1000))
	r.fireNow("job")
	path := r.layout.Run("job", r.awaitRecords("job", "manual:success")[0].ID, paths.RunActivity)
	if info, err := os.Stat(path); err == nil && info.Size() <= 8<<20 {
		t.Errorf("%d bytes would not have been rotated", info.Size())
	}
	if events := must(agent.ReadActivity(path, 0)); events[0].Seq != 1 || len(events) < 2000 {
		t.Errorf("%d events, from number %d", len(events), events[0].Seq)
	}
}
