// Package service runs the daemon in the background: as a systemd user service or, with the
// embedded manager, as a detached process. It starts, stops, restarts and installs it.
package service

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"harness/internal/api"
	"harness/internal/config"
	"harness/internal/paths"
	"harness/systemd"
	"harness/units"
)

// CodeDaemonFailed is the code of a daemon that did not come up, or go down, and gave no code of its own.
const CodeDaemonFailed = "daemon_failed"

// ExitFinal is the daemon's exit code when another start would fail the same way. Its unit does not restart then.
const ExitFinal = 78

// Instance is one daemon, whether or not it runs.
type Instance struct {
	Layout  paths.Layout
	Client  *api.Client
	Manager string // auto, systemd or embedded
	// Settings are the flags and variables that outrank the config, by flag name. Paths are absolute.
	Settings map[string]string
	Typed    []string // those of them that were flags
}

// Variable is the environment variable that stands for a flag.
func Variable(flag string) string {
	return "HARNESS_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

// overrides passes the settings as variables, since systemd rewrites some characters of a command line.
func (in Instance) overrides() []string {
	var env []string
	for _, flag := range slices.Sorted(maps.Keys(in.Settings)) {
		env = append(env, Variable(flag)+"="+in.Settings[flag])
	}
	return env
}

// environment is all that the daemon gets from this shell: PATH, and what locates the instance.
// An API key that happens to be exported must not reach every agent.
func (in Instance) environment() []string {
	env := []string{
		"HOME=" + in.Layout.Home,
		"XDG_STATE_HOME=" + filepath.Dir(in.Layout.State),
		"XDG_CONFIG_HOME=" + in.configHome(),
	}
	if len(in.Typed) > 0 {
		env = append(env, config.TypedVariable+"="+strings.Join(in.Typed, ","))
	}
	return slices.Concat(inherit("PATH", "XDG_RUNTIME_DIR", "XDG_DATA_HOME", "XDG_CACHE_HOME"), env, in.overrides())
}

func (in Instance) configHome() string { return filepath.Dir(filepath.Dir(in.Layout.ConfigFile())) }

func inherit(names ...string) (env []string) {
	for _, name := range names {
		if value := os.Getenv(name); value != "" {
			env = append(env, name+"="+value)
		}
	}
	return env
}

// unit is the daemon's transient service.
func (in Instance) unit() systemd.Service {
	unit := units.New(in.Layout, "").Daemon([]string{"daemon", "run"}, in.environment())
	unit.FinalExitCodes = []int32{ExitFinal}
	return unit
}

// Connect reaches the user's systemd, or returns nil where the daemon would use the embedded manager.
func Connect(ctx context.Context, manager string) (*systemd.Conn, error) {
	if manager == "embedded" {
		return nil, nil
	}
	conn, err := systemd.Connect(ctx)
	if err != nil && manager != "systemd" && !systemd.Booted() {
		return nil, nil
	}
	return conn, err
}
