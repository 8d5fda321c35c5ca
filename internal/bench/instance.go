package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	"harness/internal/api"
	"harness/internal/paths"
)

// instance is bin/harness with a config and a state directory of its own, and default settings.
type instance struct {
	program
	layout paths.Layout
	daemon process // 0 while it is down
}

// instance's claude is the scripted stand-in.
func (b *bench) instance(config string) *instance {
	h := &instance{program: b.program("bin/harness")}
	h.layout = paths.New(h.home, filepath.Join(h.home, ".local/state/harness"), os.Getenv("XDG_RUNTIME_DIR"))
	h.env = append(h.env, "PATH="+h.home+":"+os.Getenv("PATH"), "HARNESS_MANAGER=systemd")
	check(os.Symlink(must(os.Executable()), filepath.Join(h.home, "claude")))
	writeFile(filepath.Join(h.home, ".config/harness/harness.toml"), config)
	b.cleanup(func() {
		h.stop()
		check(os.RemoveAll(h.layout.Runtime))
	})
	return h
}

func (h *instance) start() *instance {
	h.run("daemon", "start")
	h.daemon = process(ask[api.Daemon](h, "daemon", "status").PID)
	return h
}

func (h *instance) stop() {
	if h.daemon != 0 {
		h.daemon = 0
		h.run("daemon", "stop")
	}
}

func ask[T any](h *instance, args ...string) (answer T) {
	check(json.Unmarshal(h.run(append([]string{"--json"}, args...)...), &answer))
	return answer
}

// resident is the table of a harness that runs a shell script from the daemon's start.
func resident(name, script string) string {
	return fmt.Sprintf("[harness.%s]\nharness = 'generic'\nargs = ['-c', %q]\nenabled = true\n", name, script)
}

// job is the table of a harness that runs a shell script whenever source fires.
func job(name, source, script string) string {
	return fmt.Sprintf("[harness.%s]\nharness = 'command'\nargv = ['sh', '-c', %q]\ntriggers = [%q]\n", name, script, source)
}

// sleepers are the tables of the residents idle-0 and up, which wait for a start.
func sleepers(n int) string {
	return numbered(n, "[harness.idle-%d]\nharness = 'command'\nargv = ['sleep', '3600']\n")
}

// yearlyJobs are the tables of job-0 and up, which do nothing and are not due for months.
func yearlyJobs(n int) string {
	return numbered(n, "[harness.job-%d]\nharness = 'command'\nargv = ['true']\nschedule = '0 0 29 2 *'\n")
}
