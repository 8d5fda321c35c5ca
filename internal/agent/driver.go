package agent

import (
	"cmp"
	"path/filepath"
	"strings"

	"github.com/tidwall/gjson"

	"harness/internal/config"
)

// driver is everything particular to one agent CLI. A nil function is something that the agent lacks.
type driver struct {
	oneShot  func(*command) error
	resident func(*command)

	stream     func(*reader, gjson.Result) // decodes a line of a one-shot's stdout
	transcript func(*reader, gjson.Result) // decodes a line of a session file
	prime      func(*source, string) bool  // is shown earlier runs' lines, last first, until it has found its running total
	database   *database                   // in place of transcript

	store  func(place) string                   // where sessions are kept
	lost   func(p place, store, id string) bool // for an agent that would begin afresh without a word
	locate func(*search)                        // finds the run's sessions there

	stateDirs     []string // under the home directory
	packageName   string   // in the script's path, when an interpreter runs the agent
	streamIsWhole bool     // the stream has live usage and models, so the transcript adds nothing
	turnMarkers   bool     // the transcript shows when a turn ends
	liveCost      bool     // it reports a cost as it goes
}

func driverFor(kind config.Kind) *driver {
	switch kind {
	case config.KindClaudeCode:
		return claudeDriver()
	case config.KindCodex:
		return codexDriver()
	case config.KindCrush:
		return crushDriver()
	case config.KindOpencode:
		return opencodeDriver()
	case config.KindPi:
		return piDriver()
	case config.KindOmp:
		return ompDriver()
	case config.KindGemini:
		return geminiDriver()
	}
	return &driver{}
}

// Observable reports whether the harness has agent sessions to follow.
func Observable(h *config.Harness) bool { return h.Agent() != "" }

// StateDirs lists what an agent writes under the home directory, for a sandbox to allow.
// Some of it may not exist, and claude-code's ~/.claude.json is a file.
func StateDirs(kind config.Kind, home string) []string {
	var dirs []string
	for _, dir := range driverFor(kind).stateDirs {
		dirs = append(dirs, filepath.Join(home, dir))
	}
	return dirs
}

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
