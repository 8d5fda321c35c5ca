package agent

import (
	"cmp"
	"path/filepath"
	"strings"

	"harness/internal/config"
)

// place is what decides where an agent keeps its sessions.
type place struct {
	workdir string
	env     []string
	args    []string
}

func placeOf(h *config.Harness, workdir string, env []string) place {
	if resolved, err := filepath.EvalSymlinks(workdir); err == nil {
		workdir = resolved
	}
	p := place{workdir: workdir, env: env}
	for _, args := range [][]string{h.Adapter.Args, h.Args, h.Argv} {
		for _, arg := range args {
			p.args = append(p.args, strings.ReplaceAll(arg, "{workdir}", workdir))
		}
	}
	return p
}

func (p place) getenv(name string) (value string) {
	for _, entry := range p.env {
		if rest, ok := strings.CutPrefix(entry, name+"="); ok {
			value = rest
		}
	}
	return value
}

// dir is the directory that a variable names, or else the default under the home directory.
func (p place) dir(variable, underHome string) string {
	return p.abs(cmp.Or(p.getenv(variable), filepath.Join(p.getenv("HOME"), underHome)))
}

func (p place) abs(path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(p.workdir, path)
}

// flagValue finds the first of these flags, as "--flag value" or "--flag=value".
func flagValue(args []string, names ...string) (value string, found bool) {
	for i, arg := range args {
		for _, name := range names {
			if arg == name {
				if i+1 < len(args) && !strings.HasPrefix(args[i+1], "-") {
					return args[i+1], true
				}
				return "", true
			}
			if value, ok := strings.CutPrefix(arg, name+"="); ok {
				return value, true
			}
		}
	}
	return "", false
}

func hasFlag(args []string, names ...string) bool {
	_, found := flagValue(args, names...)
	return found
}
