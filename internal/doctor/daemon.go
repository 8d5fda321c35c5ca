package doctor

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"harness/internal/api"
	"harness/internal/ui"
)

func (p *patient) checkDaemon(_ context.Context, f *findings) {
	if p.daemonErr != nil {
		f.failWith(p.daemonErr)
		return
	}
	d := p.daemon
	detail := ui.Join("pid "+strconv.Itoa(d.PID), d.Unit, "up "+ui.Duration(time.Duration(d.UptimeSeconds)*time.Second), d.Socket)
	if !d.Survives && d.Manager == "systemd" {
		f.warn(detail+"\nit is not a service with an fd store, so its death hangs up every agent", "harness daemon stop && harness daemon --detach")
	}
	f.pass(detail)
}

func (p *patient) checkVersion(_ context.Context, f *findings) {
	switch theirs := p.Instance.Client.DaemonVersion(); theirs {
	case "":
	case api.Version():
		f.pass("client and daemon are " + theirs)
	default:
		f.warn("this is "+api.Version()+" and the daemon is "+theirs, "harness daemon restart")
	}
}

func (p *patient) checkDaemonLog(_ context.Context, f *findings) {
	if p.daemon != nil && p.daemon.LogDestination != "" {
		f.pass(p.daemon.LogDestination)
	}
}

func (p *patient) checkHarnesses(_ context.Context, f *findings) {
	if p.daemonErr != nil {
		return
	}
	var running int
	var stale []string
	for h := range api.Harnesses(p.harnesses) {
		why := func() string { return ui.Join(h.Name+" is "+h.Label(), h.LastFailure) }
		switch {
		case h.State == api.Failed && !h.IsJob() && !h.Scratch:
			f.fail(why(), "harness logs "+shellWord(h.Name))
		case h.State == api.Degraded, h.State == api.Failed && !h.Scratch:
			f.warn(why(), "harness logs "+shellWord(h.Name))
		case h.Waiting:
			f.warn(ui.Join(h.Name+" waits for input", h.Question), "harness attach "+shellWord(h.Name))
		case h.Health == "failing":
			f.warn(h.Name+" fails its health check", "harness describe "+shellWord(h.Name))
		case h.State == api.Running:
			running++
		}
		if h.ConfigChanged {
			stale = append(stale, h.Name)
		}
	}
	if len(stale) > 0 {
		f.warn("running with an older config: "+some(stale), "harness restart NAME applies the new one")
	}
	f.pass(fmt.Sprintf("%s, %d running", ui.Count(len(p.harnesses), "harness"), running))
}

func (p *patient) checkProfile(_ context.Context, f *findings) {
	switch d := p.daemon; {
	case d == nil:
	case d.ProfileResolved != nil && !*d.ProfileResolved:
		f.warn("the saved profile "+strconv.Quote(d.ActiveProfile)+" is no longer in the config", "harness use-profile NAME")
	case d.ActiveProfile != "":
		f.pass(d.ActiveProfile + " is active")
	}
}

func (p *patient) checkAutostart(_ context.Context, f *findings) {
	if d := p.daemon; d != nil && len(d.DormantAutostart) > 0 {
		f.warn("set to start, but stopped by hand: "+some(d.DormantAutostart), "harness start "+shellWord(d.DormantAutostart[0]))
	}
}

func (p *patient) checkSSH(_ context.Context, f *findings) {
	switch d := p.daemon; {
	case d == nil:
	case d.SSHAddr != "":
		f.pass("listening on " + d.SSHAddr + " with " + ui.Count(d.SSHKeys, "key"))
	case d.Settings["ssh"].Value == "true", p.config != nil && p.config.Server.Enabled && d.Settings["ssh"].Source == "default":
		f.fail(ui.Join("enabled, and not listening", d.SSHError), "check the keys and that [server] listen is free, then: harness daemon restart")
	}
}

func (p *patient) checkLedger(_ context.Context, f *findings) {
	if p.daemon == nil || p.daemon.RunLedger == nil {
		return
	}
	trouble, hint := p.daemon.RunLedger, "check the space and permissions of "+p.Instance.Layout.Ledger()
	if trouble.Unrecorded > 0 {
		f.fail(ui.Count(trouble.Unrecorded, "line")+" not yet on disk: "+trouble.LastError, hint)
	} else if trouble.LastError != "" {
		f.warn("a write failed "+ui.Relative(trouble.LastAt, time.Now())+": "+trouble.LastError, hint)
	}
	for _, gap := range trouble.Gaps {
		f.warn(fmt.Sprintf("runs %d to %d of %s have no record", gap.FirstMissing, gap.LastMissing, gap.Harness), hint)
	}
}

const notifyHint = "run the [notify] command by hand with a JSON notice on stdin, then: harness doctor --notify-test"

func (p *patient) checkNotify(_ context.Context, f *findings) {
	if p.config != nil && p.config.Notify != nil {
		if err := runnable(p.config.Notify.Command[0]); err != nil {
			f.fail(err.Error(), "point [notify] command at an executable file")
		}
		defer f.pass(p.config.Notify.Command[0])
	}
	if p.daemon == nil || p.daemon.Notify == nil {
		return
	}
	notify := p.daemon.Notify
	if last := notify.Last; last != nil && last.Result != "ok" && !p.NotifyTest {
		f.warn(fmt.Sprintf("the last notice (%s, %s) failed: %s", last.Event, ui.Relative(last.At, time.Now()), cmp.Or(last.Error, last.Result)), notifyHint)
	}
	f.pass(notify.Command + " on " + strings.Join(notify.Events, ", "))
}

func (p *patient) testNotify(ctx context.Context, f *findings) {
	if !p.NotifyTest {
		return
	} else if p.daemon == nil {
		f.fail("only a running daemon can send the test", "harness daemon --detach")
		return
	}
	switch delivery, err := api.NotifyTest.Call(ctx, p.Instance.Client, api.None{}); {
	case err != nil:
		f.failWith(err)
	case delivery.Result != "ok":
		f.fail(ui.Join(delivery.Result, delivery.Error), notifyHint)
	default:
		f.pass("delivered in " + ui.Millis(delivery.DurationMS))
	}
}
