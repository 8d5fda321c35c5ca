package reconcile

import (
	"fmt"
	"testing"

	"harness/systemd/systemdtest"
)

func TestAFleetLargerThanThePaceAllStartsAndGivesItsTurnsBack(t *testing.T) {
	const size = maxLaunching + 8
	var text string
	for i := range size {
		text += fmt.Sprintf("[harness.h%d]\nharness = 'command'\nargv = ['sleep', '600']\nenabled = %t\n", i, i%4 != 0)
	}
	r := newRig(t, monday, text)
	r.must(r.AwaitApplied(r.context()))
	for i := range size {
		r.awaitLabel(fmt.Sprint("h", i), map[bool]string{true: "running", false: "stopped"}[i%4 != 0])
	}
	systemdtest.Eventually(t, "every turn to be given back", func() bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		return r.pace.held == 0 && len(r.pace.waiting) == 0
	})
}
