package reconcile

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"harness/internal/api"
	"harness/internal/config"
	"harness/internal/logs"
	"harness/internal/proc"
	"harness/internal/redact"
	"harness/ledger"
)

const (
	probeTimeout   = 30 * time.Second
	probesKept     = 10
	probeOutputMax = 512
)

// health is the state of a member's health_cmd. None of it outlives the daemon.
type health struct {
	probes   []api.HealthProbe
	next     time.Time
	lastPass time.Time
	failures int
	probing  bool
}

func (h *health) status() string {
	switch {
	case h.next.IsZero() || len(h.probes) == 0:
		return ""
	case h.probes[len(h.probes)-1].OK:
		return "ok"
	}
	return "failing"
}

func (f *Fleet) reviewHealth(m *member, now time.Time) {
	h := &m.health
	if m.def.HealthCmd == "" || !m.saved.Enabled || !m.running() || m.Paused {
		h.next, h.failures = time.Time{}, 0
		return
	}
	h.next = earliest(h.next, now.Add(m.def.HealthInterval))
	if h.probing || !m.reached(h.next, now) {
		return
	}
	env := newEnvironment(f.Env)
	env["HARNESS_NAME"], env["HARNESS_PID"], env["HARNESS_STATE"] = m.name, strconv.Itoa(m.program().PID), string(m.state())
	if env["HARNESS_LAST_SUCCESSFUL_CALL"] = ""; !h.lastPass.IsZero() {
		env["HARNESS_LAST_SUCCESSFUL_CALL"] = h.lastPass.UTC().Format(time.RFC3339)
	}
	h.probing = true
	go func(def *config.Harness, r *run) {
		result := probe(def.HealthCmd, env, f.Layout.Home)
		f.mu.Lock()
		defer f.mu.Unlock()
		result.At, h.probing = f.Clock.Now(), false
		if m.Run == r && m.running() {
			f.probed(m, result)
		}
		f.touch(m)
	}(m.def, m.Run)
}

func (f *Fleet) probed(m *member, result api.HealthProbe) {
	h := &m.health
	h.probes = append(h.probes[max(0, len(h.probes)+1-probesKept):], result)
	h.next = result.At.Add(m.def.HealthInterval)
	if result.OK {
		h.lastPass, h.failures = result.At, 0
		return
	}
	if h.failures++; h.failures < m.def.HealthFailures {
		return
	}
	unhealthy := fmt.Sprintf("health_cmd failed %d times in a row", h.failures)
	h.failures = 0
	m.note(unhealthy)
	notice := f.noticeOf(m, config.NotifyHealth, unhealthy)
	notice.Cause = result.Output
	f.Outside.Notify(notice)
	if m.def.HealthAction == config.ActionRestart {
		m.end(order{Outcome: ledger.Replaced, Reason: "health", Detail: unhealthy, Respawn: true})
	}
}

// probe runs a health_cmd. Whatever it leaves running is killed with it.
func probe(program string, env environment, dir string) api.HealthProbe {
	path, err := LookPath(program, env["PATH"], dir)
	if err != nil {
		return api.HealthProbe{ExitCode: -1, Output: err.Error()}
	}
	ctx, cancel := context.WithTimeout(context.Background(), probeTimeout)
	defer cancel()
	output := proc.Head{Limit: 16 * probeOutputMax} // masked before it is cut, so that no cut leaves the head of a secret
	cmd := proc.Command(ctx, path)
	cmd.Env, cmd.Dir, cmd.Stdout, cmd.Stderr = env.list(), dir, &output, &output
	if err := cmd.Run(); cmd.Process == nil {
		return api.HealthProbe{ExitCode: -1, Output: err.Error()}
	}
	_ = cmd.Cancel() // mostly the group has ended already
	if ctx.Err() != nil {
		return api.HealthProbe{ExitCode: -1, Output: "no answer in " + probeTimeout.String()}
	}
	text := redact.String(logs.Clean(strings.TrimSpace(string(output.Data))))
	text = strings.ToValidUTF8(text[:min(len(text), probeOutputMax)], "")
	return api.HealthProbe{OK: cmd.ProcessState.Success(), ExitCode: cmd.ProcessState.ExitCode(), Output: text}
}
