package tui

import (
	"strings"

	tea "charm.land/bubbletea/v2"

	"harness/internal/api"
	"harness/internal/problem"
	"harness/internal/ui"
)

// verb is something to do, by its key or from the palette. It acts on one harness, or else on the fleet.
type verb struct {
	name, key, does string
	changes         bool
	onHarness       func(*model, *row) tea.Cmd
	onFleet         func(*model) tea.Cmd
}

func verbs() []verb {
	return []verb{
		{name: "attach", key: "enter", does: "use its terminal; Ctrl-b d comes back", onHarness: (*model).attachTo},
		{name: "start", key: "s", does: "start it, or run a job now", changes: true, onHarness: (*model).start},
		{name: "stop", key: "x", does: "stop it", changes: true, onHarness: (*model).stop},
		{name: "restart", key: "r", does: "restart it", changes: true, onHarness: (*model).restart},
		{name: "toggle", key: "t", does: "enable or disable it", changes: true, onHarness: (*model).toggle},
		{name: "describe", key: "i", does: "all that is known of it", onHarness: (*model).describe},
		{name: "logs", key: "l", does: "its log, in place of its screen", onHarness: (*model).toggleLog},
		{name: "read log", key: "L", does: "its log, to scroll", onHarness: (*model).readLog},
		{name: "copy", key: "y", does: "copy its name", onHarness: (*model).copyName},
		{name: "edit", key: "e", does: "edit its table in the config", changes: true, onHarness: (*model).edit},
		{name: "delete", key: "d", does: "delete it from the config", changes: true, onHarness: (*model).remove},
		{name: "new", key: "n", does: "make a harness", changes: true, onFleet: (*model).create},
		{name: "profiles", key: "p", does: "pick a profile", onFleet: (*model).openProfiles},
		{name: "runs", key: "R", does: "the last 24 hours of runs, and their logs", onFleet: (*model).openRuns},
		{name: "activity", key: "C", does: "what all agents are doing", onFleet: (*model).openActivity},
		{name: "sources", key: "T", does: "webhooks, channels and queues", onFleet: (*model).openSources},
		{name: "list", does: "every harness, with no profile or filter", onFleet: (*model).listAll},
		{name: "reload", does: "read the config again", changes: true, onFleet: (*model).reload},
		{name: "help", key: "?", does: "these keys", onFleet: (*model).openHelp},
	}
}

// run spares a read-only user a question or a form that leads nowhere. It is the daemon that keeps them from changing anything.
func (v verb) run(m *model, r *row) tea.Cmd {
	switch {
	case v.changes && m.client.IsReadOnly():
		return m.complain(problem.New(api.CodeNotPermitted, "this session is read-only"))
	case v.onFleet != nil:
		return v.onFleet(m)
	}
	return v.onHarness(m, r)
}

func (m *model) lifecycle(op api.Op[api.LifecycleRequest, api.Transition], name, doing, done string) tea.Cmd {
	return tea.Batch(m.say(ui.Busy.Of(doing+" "+name+"…")), ask(m, op, api.LifecycleRequest{Name: name}, func(t api.Transition) tea.Cmd {
		if len(t.Warnings) > 0 {
			return m.say(ui.Warn.Of(done + " " + name + " · " + strings.Join(t.Warnings, " · ")))
		}
		return m.say(ui.Good.Of(done + " " + name))
	}))
}

func (m *model) start(r *row) tea.Cmd { return m.lifecycle(api.Start, r.Name, "starting", "started") }

func (m *model) stop(r *row) tea.Cmd {
	text := "Stop " + r.Name + "?"
	if r.Schedule != "" {
		text = "Stop " + r.Name + ", and disarm its schedule?"
	}
	return m.confirm(text, func() tea.Cmd { return m.lifecycle(api.Stop, r.Name, "stopping", "stopped") })
}

func (m *model) restart(r *row) tea.Cmd {
	return m.confirm("Restart "+r.Name+"?", func() tea.Cmd { return m.lifecycle(api.Restart, r.Name, "restarting", "restarted") })
}

func (m *model) toggle(r *row) tea.Cmd {
	switch {
	case r.IsJob():
		return m.complain(problem.Newf(api.CodeBadRequest, "%s is a job, which is never enabled", r.Name).Fix("s runs it, x stops it"))
	case r.Enabled:
		return m.stop(r)
	}
	return m.start(r)
}

func (m *model) toggleLog(r *row) tea.Cmd {
	switch {
	case !m.split():
		return m.readLog(r)
	case m.preview.logOf == r.Name:
		m.preview.logOf = ""
	default:
		m.preview.logOf = r.Name
	}
	return nil
}

func (m *model) readLog(r *row) tea.Cmd {
	return m.openLog("log of "+r.Name, api.LogsRequest{Name: r.Name})
}

func (m *model) copyName(r *row) tea.Cmd {
	return tea.Batch(tea.SetClipboard(r.Name), m.say(ui.Good.Of("copied "+r.Name)))
}

func (m *model) remove(r *row) tea.Cmd {
	request := api.NameRequest{Name: r.Name}
	if r.Scratch || r.Project != "" {
		return m.confirm("Stop and remove "+r.Name+"?", func() tea.Cmd {
			return ask(m, api.Remove, request, func(api.Removed) tea.Cmd { return m.say(ui.Good.Of("removed " + request.Name)) })
		})
	}
	return m.confirm("Stop "+r.Name+" and delete it from the config?", func() tea.Cmd {
		return ask(m, api.DeleteTable, request, func(edited api.Edited) tea.Cmd { return m.sayEdited("deleted "+request.Name+" from ", edited) })
	})
}

func (m *model) sayEdited(what string, edited api.Edited) tea.Cmd {
	if edited.NotApplied != "" {
		return m.say(ui.Warn.Of(what + edited.File + ", but the config has other faults, so it is not in force"))
	}
	return m.say(ui.Good.Of(what + edited.File))
}

func (m *model) listAll() tea.Cmd {
	m.showAll, m.filter = true, ""
	m.narrow()
	return nil
}

func (m *model) reload() tea.Cmd {
	return ask(m, api.Reload, api.None{}, func(all []api.Row) tea.Cmd { return m.say(ui.Good.Of("reloaded " + ui.Count(len(all), "harness"))) })
}

func (m *model) startDaemon() tea.Cmd {
	return tea.Batch(m.say(ui.Busy.Of("starting the daemon…")), func() tea.Msg {
		err := m.StartDaemon(m.ctx)
		return update(func(m *model) tea.Cmd {
			if err != nil {
				return m.complain(err)
			}
			m.feed.note(func(n *news) { n.lost, n.relist = nil, true })
			return m.say(ui.Good.Of("started the daemon"))
		})
	})
}
