package main

import (
	"path/filepath"
	"time"
)

const fleetSize = 200

// measureFleet starts, lists and watches 200 programs that sleep.
func measureFleet(b *bench) {
	bare := b.bareUnits()
	starts := interleave(3,
		func() time.Duration {
			h := b.instance(sleepers(fleetSize)).start()
			defer h.stop()
			return h.timing("idle-199", "start", "--all")()
		},
		func() time.Duration {
			defer bare.stop()
			return timed(func() { bare.start(fleetSize) })()
		})
	started := starts[0].median()
	b.compare("start 200", started, "bare units", starts[1].median(), atMostTimes(3))

	h, tmux, supervisord, pm2 := b.instance(sleepers(fleetSize)).start(), b.tmux(), b.supervisord(fleetSize), b.pm2(fleetSize)
	h.run("start", "--all")
	sessions := writeFile(filepath.Join(tmux.home, "sessions"), numbered(fleetSize, "new-session -d -s idle-%d sleep 3600\n"))
	b.compare("start 200", started, "tmux", millis(tmux.timing("", "source-file", sessions)()), target{})
	b.compare("start 200", started, "supervisord", millis(supervisord.timing("idle-199", "start", "all")()), target{})
	b.compare("start 200", started, "pm2", millis(pm2.timing("idle-199", "start", "apps.json")()), target{})

	b.settle(h.daemon)
	idle := b.watchIdle(h.daemon, tmux.server, supervisord.server, pm2.server)
	memory := h.daemon.pss()
	b.compare("daemon PSS, 200 idle", memory, "tmux", tmux.server.pss(), atMost(25, "MiB"))
	b.compare("daemon PSS, 200 idle", memory, "supervisord", supervisord.server.pss(), target{})
	b.compare("daemon PSS, 200 idle", memory, "pm2", pm2.server.pss(), target{})
	b.compare("the same without mapped files", h.daemon.data(), "tmux", tmux.server.data(), target{})
	b.compare("wake-ups, 200 idle", idle[0].wakeUps, "tmux", idle[1].wakeUps, watchdogOnly())
	b.compare("wake-ups, 200 idle", idle[0].wakeUps, "supervisord", idle[2].wakeUps, target{})
	b.compare("wake-ups, 200 idle", idle[0].wakeUps, "pm2", idle[3].wakeUps, target{})

	const last = "idle-199"
	lists := interleave(500, h.timing(last, "list"), tmux.timing(last, "list-sessions"))
	b.compare("`list`, 200", lists[0].median(), "tmux", lists[1].median(), atMostTimes(1))
	slow := interleave(3, supervisord.timing(last, "status"), pm2.timing(last, "list"), pm2.timing(last, "jlist"))
	b.compare("`list`, 200", lists[0].median(), "supervisord", slow[0].median(), target{})
	b.compare("`list`, 200", lists[0].median(), "pm2", slow[1].median(), target{})
	b.compare("`list --json`, 200", repeat(50, h.timing(last, "list", "--json")).median(), "pm2", slow[2].median(), target{})
}

// watchdogOnly allows the one ping that can fall in an idleWindow.
func watchdogOnly() target { return target{"its watchdog (≤ 1)", atMost(1, "").met} }
