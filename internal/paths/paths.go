// Package paths says where one harness instance keeps its files and how it names its units.
package paths

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
)

// DefaultPrefix starts the unit names of the instance that uses the default state directory.
const DefaultPrefix = "harness"

// Layout locates one instance. The state directory is its identity.
type Layout struct {
	Home    string
	State   string // survives a reboot
	Runtime string // survives a daemon restart
	Prefix  string // of every unit name
	Socket  string // the default control socket
}

// FromEnv derives the layout from HOME and the XDG variables.
func FromEnv() (Layout, error) {
	home, err := os.UserHomeDir()
	if err != nil {
		return Layout{}, fmt.Errorf("find the home directory: %w", err)
	}
	state := filepath.Join(xdg("XDG_STATE_HOME", filepath.Join(home, ".local", "state")), "harness")
	return New(home, state, xdg("XDG_RUNTIME_DIR", loginRuntimeDir())), nil
}

// New lays out the instance that keeps its state in state. runtimeRoot may be empty.
func New(home, state, runtimeRoot string) Layout {
	l := Layout{Home: home, State: state, Prefix: DefaultPrefix}
	if state != filepath.Join(accountHome(home), ".local", "state", "harness") {
		l.Prefix += "_" + digest(state, 3)
	}
	if runtimeRoot == "" {
		l.Runtime, l.Socket = filepath.Join(state, "run"), filepath.Join(state, "harness.sock")
		return l
	}
	l.Runtime, l.Socket = filepath.Join(runtimeRoot, l.Prefix), filepath.Join(runtimeRoot, l.Prefix+".sock")
	return l
}

// ConfigFile is the default global harness.toml.
func (l Layout) ConfigFile() string {
	return filepath.Join(xdg("XDG_CONFIG_HOME", filepath.Join(l.Home, ".config")), "harness", "harness.toml")
}

// StateFile holds intent, the profile, projects, schedule marks, leases and parks.
func (l Layout) StateFile() string { return filepath.Join(l.State, "state.json") }

// Flows holds the journal of each workflow run.
func (l Layout) Flows() string { return filepath.Join(l.State, "flows") }

// Ledger is the directory of run records.
func (l Layout) Ledger() string { return filepath.Join(l.State, "ledger") }

// Log is a harness's durable log. A project member's name holds its directory.
func (l Layout) Log(name string) string { return filepath.Join(l.State, "logs", name+".log") }

// RunDir holds the files of a harness's runs.
func (l Layout) RunDir(name string) string { return filepath.Join(l.State, "jobs", name) }

// RunFile is one of the files that a run leaves.
type RunFile string

// The files of a run, by suffix.
const (
	RunLog      RunFile = ".log"
	RunStream   RunFile = ".stream.jsonl"   // the agent's stdout
	RunEvent    RunFile = ".event.json"     // what fired it
	RunActivity RunFile = ".activity.jsonl" // what the agent did, as common events
	RunRequest  RunFile = ".request.json"   // the options of an on-demand run
	RunText     RunFile = ".request.txt"    // its prompt, as it was given
	RunPrompt   RunFile = ".prompt.txt"     // and masked
)

// Run is the uncompressed path of one file of a run.
func (l Layout) Run(name string, id int64, file RunFile) string {
	return filepath.Join(l.RunDir(name), strconv.FormatInt(id, 10)+string(file))
}

// LaunchDir holds the launch socket and the stable link to the binary. Every unit may read it.
func (l Layout) LaunchDir() string { return filepath.Join(l.Runtime, "launch") }

// Binary is the stable link that the daemon's transient unit executes.
func (l Layout) Binary() string { return filepath.Join(l.LaunchDir(), "harness") }

// Launcher is the stable link that every other unit executes.
func (l Layout) Launcher() string { return filepath.Join(l.Runtime, "helper", "harness") }

// UnitDir is the one directory that a unit, sandboxed or not, may write for the daemon.
func (l Layout) UnitDir(id string) string { return filepath.Join(l.Runtime, "units", id) }

// ID is the short ASCII stand-in for a harness name on the bus, in file names and in the fd store.
func ID(name string) string { return digest(name, 8) }

func digest(text string, bytes int) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:bytes])
}

// xdg ignores a relative value, as the base directory specification asks.
func xdg(name, fallback string) string {
	if dir := os.Getenv(name); filepath.IsAbs(dir) {
		return dir
	}
	return fallback
}

// loginRuntimeDir finds the daemon from cron and sudo, which leave XDG_RUNTIME_DIR unset.
func loginRuntimeDir() string {
	dir := "/run/user/" + strconv.Itoa(os.Getuid())
	if _, err := os.Stat(dir); err != nil {
		return ""
	}
	return dir
}

// accountHome prefers the account database, so that a throw-away HOME never claims the default prefix.
func accountHome(fallback string) string {
	if account, err := user.Current(); err == nil {
		return account.HomeDir
	}
	return fallback
}
