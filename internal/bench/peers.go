package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	sd "github.com/coreos/go-systemd/v22/dbus"
)

// peer is another supervisor's client, with a private server that is up.
type peer struct {
	program
	server process
}

func (b *bench) tmux() peer {
	p := b.program("tmux", "-u", "-f", "/dev/null", "-S", "socket")
	p.run("start-server", ";", "set", "-g", "exit-empty", "off", ";", "set", "-g", "default-size", "120x40")
	b.cleanup(func() { p.run("kill-server") })
	return peer{p, p.pid("display", "-p", "#{pid}")}
}

// supervisord knows n sleepers, and has started none.
func (b *bench) supervisord(n int) peer {
	p := b.program("supervisorctl", "-c", "supervisord.conf")
	config := writeFile(filepath.Join(p.home, "supervisord.conf"), `[supervisord]
logfile = %(here)s/log
pidfile = %(here)s/pid
childlogdir = %(here)s
minfds = 4096
[unix_http_server]
file = %(here)s/socket
[supervisorctl]
serverurl = unix://%(here)s/socket
[rpcinterface:supervisor]
supervisor.rpcinterface_factory = supervisor.rpcinterface:make_main_rpcinterface
`+numbered(n, "[program:idle-%d]\ncommand = sleep 3600\nautostart = false\nstartsecs = 0\n"))
	b.program("supervisord").run("-c", config)
	b.await("supervisord", func() bool { return p.command("pid").Run() == nil })
	b.cleanup(func() { p.run("shutdown") })
	return peer{p, p.pid("pid")}
}

// pm2 has n sleepers in apps.json, and has started none.
func (b *bench) pm2(n int) peer {
	p := b.program(os.Getenv("BENCH_PM2"))
	// These turn off its checks for a new version and its link to a hosted service.
	p.env = append(p.env, "PM2_HOME="+p.home, "PM2_DISCRETE_MODE=true", "PM2_DISABLE_VERSION_CHECK=true", "PM2_NO_INTERACTION=true")
	apps := make([]map[string]string, n)
	for i := range apps {
		apps[i] = map[string]string{"name": fmt.Sprint("idle-", i), "script": "/bin/sleep", "args": "3600", "interpreter": "none"}
	}
	writeFile(filepath.Join(p.home, "apps.json"), string(must(json.Marshal(apps))))
	p.run("ping")
	b.cleanup(func() { p.run("kill") })
	return peer{p, b.program("cat").pid(filepath.Join(p.home, "pm2.pid"))}
}

// bareUnits starts and stops transient services that run nothing of ours: the floor for starting a fleet.
type bareUnits struct {
	*bench
	bus    *sd.Conn
	prefix string
}

func (b *bench) bareUnits() bareUnits {
	u := bareUnits{b, must(sd.NewUserConnectionContext(b.ctx)), filepath.Base(b.dir) + "-"}
	b.cleanup(func() {
		defer u.bus.Close()
		u.stop()
	})
	return u
}

func (u bareUnits) list(states ...string) []sd.UnitStatus {
	return must(u.bus.ListUnitsByPatternsContext(u.ctx, states, []string{u.prefix + "*"}))
}

func (u bareUnits) start(n int) {
	properties := []sd.Property{sd.PropType("exec"), sd.PropExecStart(strings.Fields("/bin/sleep 3600"), false)}
	together(n, func(i int) {
		must(u.bus.StartTransientUnitContext(u.ctx, fmt.Sprint(u.prefix, i, ".service"), "fail", properties, nil))
	})
	u.await("bare units to start", func() bool { return len(u.list("active")) == n })
}

func (u bareUnits) stop() {
	for _, unit := range u.list("active") {
		must(u.bus.StopUnitContext(u.ctx, unit.Name, "replace", nil))
	}
	u.await("bare units to go", func() bool { return len(u.list()) == 0 })
}
