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
	if !r.hasUnitDir(name) {
		t.Error("its directory was taken from under ExecStopPost")
	}
	release()
	systemdtest.Eventually(t, "its directory to go", func() bool { return !r.hasUnitDir(name) })
	r.awaitRecords("once", "prompt:failed")
}

func TestAnOnDemandRunIsRemovedThoughExecStopPostIsKilled(t *testing.T) {
	systemdtest.Require(t)
	r := newRig(t, monday, quickExit)
	_, name, release := demandOnce(r)
	defer release()
	systemdtest.Systemctl(t, "kill", "--signal=KILL", "--kill-whom=control", r.Units.ServiceName(name))
	systemdtest.Eventually(t, "its directory to go", func() bool { return !r.hasUnitDir(name) })
	r.awaitRecords("once", "prompt:failed")
}

func TestALateExecStopPostLeavesNoDirectory(t *testing.T) {
	r := newRig(t, monday, quickExit)
	const name = "once:1"
	r.must(os.MkdirAll(r.layout.UnitDir(paths.ID(name)), 0o700))
	if r.Exited(paths.ID(name)); r.hasUnitDir(name) {
		t.Error("the directory is still there")
	}
}
