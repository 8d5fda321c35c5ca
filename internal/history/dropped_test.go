package history

import (
	"strings"
	"testing"

	"harness/internal/api"
)

func TestActivitySaysWhatWasRotatedOut(t *testing.T) {
	w := newWorld(t)
	run := w.job("claude-code")
	w.events = 40
	w.act(run, reads("notes.txt"))
	notices := strings.Join(w.logs(api.LogsRequest{Name: run.Harness}).Notices, "\n")
	equal(t, "notice", strings.HasPrefix(notices, "40 earlier events"), true)
}
