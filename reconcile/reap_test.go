package reconcile

import (
	"context"
	"os"
	"testing"

	"harness/internal/api"
	"harness/internal/paths"
	"harness/ledger"
	"harness/systemd"
	"harness/systemd/systemdtest"
)

const quickExit = `
[harness.once]
harness = "command"
argv = ["sh", "-c", "i=0; while [ $i -lt 30000 ]; do i=$((i+1)); done; exit 7"]
`

// demandOnce runs the harness on demand, with its ExecStopPost unheard until release is called.
func demandOnce(r *rig) (ended ledger.Run, name string, release func()) {
	held, release := context.WithCancel(r.t.Context())
	r.holdExits.Store(&held)
	started := must(r.Demand(r.context(), Demand{
		Def: must(r.Definition("once")), Record: ledger.Run{Trigger: ledger.TriggerPrompt}, Recorded: func(ledger.Run) error { return nil },
	}))
	return must(r.AwaitRun(r.context(), api.AwaitRequest{Name: "once", RunID: started.ID})), onDemandName("once", started.ID), release
}

func TestAnOnDemandRunEndsAheadOfExecStopPost(t *testing.T) {
	r := newRig(t, monday, quickExit)
	ended, name, release := demandOnce(r)
	if ended.Outcome != ledger.Failed || *ended.ExitCode != 7 || ended.CPUMS < 5 {
		t.Errorf("it ended as %+v", ended)
	}
	if status := must(r.manager.Status(r.context(), r.Units.ServiceName(name))); status.Sub != systemd.SubStopPost {
		t.Errorf("it ended only when its unit was %s", status.Sub)
	}
	there := func() bool { _, err := os.Stat(r.layout.UnitDir(paths.ID(name))); return err == nil }
	if !there() {
		t.Error("its directory was taken from under ExecStopPost")
	}
	release()
	systemdtest.Eventually(t, "its directory to go", func() bool { return !there() })
	r.awaitRecords("once", "prompt:failed")
}

func TestAnOnDemandRunIsRemovedThoughExecStopPostNeverCalls(t *testing.T) {
	r := newRig(t, monday, quickExit)
	_, name, release := demandOnce(r)
	defer release()
	systemdtest.Eventually(t, "its directory to go", func() bool {
		_, err := os.Stat(r.layout.UnitDir(paths.ID(name)))
		return err != nil
	})
	r.awaitRecords("once", "prompt:failed")
}
