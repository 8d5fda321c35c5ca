package agent

import (
	"path/filepath"
	"strings"
)

// ompDriver is pi's but for flags and paths: omp is a fork of it, with the same records.
func ompDriver() *driver {
	d := piDriver()
	d.oneShot = func(c *command) error {
		c.session("--resume", "")
		if c.h.AutoAccept {
			c.add("--auto-approve")
		}
		return piOneShot(c)
	}
	d.resident = func(c *command) {
		c.interactive("--resume", "", []string{"--session", "--resume", "-r", "--continue", "-c", "--fork", "--no-session"},
			[]string{"acp", "commit", "config", "plugin", "setup", "stats", "update"})
	}
	d.store = func(p place) string { return filepath.Join(p.dir("PI_CODING_AGENT_DIR", ".omp/agent"), "sessions") }
	d.locate, d.lost = ompLocate, nil
	d.stateDirs = []string{".omp"}
	return d
}

// ompLocate knows that the directory is named after the workdir's path from the home or temporary directory.
func ompLocate(s *search) {
	names := []string{"--" + piDashed(s.workdir) + "--"}
	if rest, ok := strings.CutPrefix(s.workdir+"/", filepath.Clean(s.getenv("HOME"))+"/"); ok {
		names = append(names, "-"+piDashed(strings.TrimSuffix(rest, "/")))
	} else if strings.HasPrefix(s.workdir+"/", "/tmp/") {
		names = append(names, "-"+piDashed(s.workdir))
	}
	piLocate(s, names...)
}
