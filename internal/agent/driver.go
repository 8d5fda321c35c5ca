package agent

import (
	"path/filepath"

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
