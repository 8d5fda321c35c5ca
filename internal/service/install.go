package service

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/renameio/v2"

	"harness/internal/problem"
	"harness/systemd"
)

const (
	// mark opens every file that we write, and so may replace or remove.
	mark       = "# Written by harness. Change it with `harness daemon install`, or add to it with `systemctl --user edit`.\n"
	dropInName = "10-harness.conf"
	wantedBy   = "default.target"
	codeUnit   = "unit_file"
)

// unitFiles are the places of the daemon's unit under one directory that systemd reads.
type unitFiles struct{ unit, dropIn, enabled string }

func (in Instance) filesUnder(root string) unitFiles {
	dir, name := filepath.Join(root, "systemd", "user"), in.unit().Name
	return unitFiles{filepath.Join(dir, name), filepath.Join(dir, name+".d", dropInName), filepath.Join(dir, wantedBy+".wants", name)}
}

// packaged is the unit file that a package or the administrator supplied, or empty.
func (in Instance) packaged() string {
	for _, root := range []string{"/etc", "/usr/local/lib", "/usr/lib"} {
		if path := in.filesUnder(root).unit; exists(path) {
			return path
		}
	}
	return ""
}

// Installation is what Install and Uninstall did.
type Installation struct {
	Unit  string   `json:"unit"`
	Files []string `json:"files"`
}

// Install enables the daemon at login or boot, with this binary, this PATH and these settings.
// They go in a drop-in, so that a packaged unit still gets its updates.
func (in Instance) Install(ctx context.Context) (Installation, error) {
	unit, files := in.unit(), in.filesUnder(in.configHome())
	done := Installation{Unit: unit.Name}
	conn, err := connectToInstall(ctx, "harness daemon --detach")
	if err != nil {
		return done, err
	}
	defer conn.Close()
	if exists(files.unit) && !ours(files.unit) {
		return done, problem.Newf(codeUnit, "%s was not written by harness", files.unit).Fix("move it away, then install again")
	}
	binary, err := invokedBinary()
	if err != nil {
		return done, err
	}
	unit.ExecStart[0], unit.ExecReload[0] = binary, binary
	dropIn := mark + "[Service]\nExecStart=\nExecReload=\n" + lines(unit, "ExecStart=", "ExecReload=", "Environment=")
	target := in.packaged()
	if target == "" {
		target = files.unit
		done.Files = append(done.Files, files.unit)
		err = writeFile(files.unit, mark+in.unitFile(binary))
	} else {
		err = removeFile(files.unit)
	}
	if err != nil {
		return done, err
	}
	done.Files = append(done.Files, files.dropIn, files.enabled)
	// The link is made here because systemctl refuses to enable a name that a transient unit has.
	err = errors.Join(writeFile(files.dropIn, dropIn), os.MkdirAll(filepath.Dir(files.enabled), 0o700), renameio.Symlink(target, files.enabled),
		removeFile(in.filesUnder(systemd.RuntimeDir()).dropIn), conn.Reload(ctx))
	if err != nil {
		return done, err
	}
	if status, err := conn.Status(ctx, unit.Name); err != nil || status.Loaded {
		return done, err
	}
	return done, problem.Newf(codeUnit, "your user manager does not load %s", target).
		Fix("run this with the HOME and XDG_CONFIG_HOME of your login, and see: systemctl --user status " + unit.Name)
}

// connectToInstall names another command where there is no systemd, since the embedded manager has no unit to install.
func connectToInstall(ctx context.Context, instead string) (*systemd.Conn, error) {
	conn, err := systemd.Connect(ctx)
	if err != nil && !systemd.Booted() {
		return nil, problem.New(systemd.CodeNoManager, "this host was not booted with systemd, so it has no user services").Fix("use: " + instead)
	}
	return conn, err
}

// unitFile is the daemon's unit with nothing of this user's in it. packaging/harness.service is a copy.
func (in Instance) unitFile(binary string) string {
	unit := in.unit()
	unit.ExecStart[0], unit.ExecReload[0], unit.Environment = binary, binary, nil
	return unit.File() + "\n[Install]\nWantedBy=" + wantedBy + "\n"
}

// RunsFromFile reports whether a daemon's unit is the one whose file Uninstall removes.
func (in Instance) RunsFromFile(unit string) bool {
	return unit == in.unit().Name && ours(in.filesUnder(in.configHome()).unit) && !isTransient(unit)
}

// Uninstall undoes Install. Config, state and logs stay.
func (in Instance) Uninstall(ctx context.Context) (Installation, error) {
	files, done := in.filesUnder(in.configHome()), Installation{Unit: in.unit().Name, Files: []string{}}
	conn, err := connectToInstall(ctx, "harness daemon stop")
	if err != nil {
		return done, err
	}
	defer conn.Close()
	for _, path := range []string{files.enabled, files.dropIn, files.unit} {
		if ours(path) || path == files.enabled && exists(path) {
			if err := os.Remove(path); err != nil {
				return done, err
			}
			done.Files = append(done.Files, path)
		}
	}
	_ = os.Remove(filepath.Dir(files.dropIn)) // it stays if the user has drop-ins of their own
	return done, conn.Reload(ctx)
}

// Enabled reports whether the daemon starts with the user's manager.
func (in Instance) Enabled() bool {
	return exists(in.filesUnder(in.configHome()).enabled) || exists(in.filesUnder("/etc").enabled)
}

// fitsInstalled reports whether the installed unit has every setting that was asked for.
func (in Instance) fitsInstalled() bool {
	text, _ := os.ReadFile(in.filesUnder(in.configHome()).dropIn) // none has no settings
	words := strings.Join(strings.Fields(string(text)), " ") + " "
	return !slices.ContainsFunc(in.overrides(), func(assignment string) bool {
		written := strings.TrimPrefix(lines(systemd.Service{ExecStart: []string{"-"}, Environment: []string{assignment}}, "Environment="), "Environment=")
		return !strings.Contains(words, " "+strings.TrimSpace(written)+" ")
	})
}

// lendEnvironment gives a packaged unit this shell's PATH until the next logout, or it would not find the agents.
func (in Instance) lendEnvironment(ctx context.Context, conn *systemd.Conn) error {
	if files := in.filesUnder(in.configHome()); exists(files.dropIn) || exists(files.unit) {
		return nil
	}
	path, text := in.filesUnder(systemd.RuntimeDir()).dropIn, mark+"[Service]\n"+lines(in.unit(), "Environment=")
	if old, err := os.ReadFile(path); err == nil && string(old) == text {
		return nil
	}
	if err := writeFile(path, text); err != nil {
		return err
	}
	return conn.Reload(ctx)
}

// lines picks settings from a unit's text, where they are already quoted.
func lines(unit systemd.Service, keys ...string) string {
	var picked strings.Builder
	for line := range strings.Lines(unit.String()) {
		if slices.ContainsFunc(keys, func(key string) bool { return strings.HasPrefix(line, key) }) {
			picked.WriteString(line)
		}
	}
	return picked.String()
}

// invokedBinary prefers the path as typed: a link on PATH outlives the versioned file that it names.
func invokedBinary() (string, error) {
	if path, err := exec.LookPath(os.Args[0]); err == nil {
		return filepath.Abs(path)
	}
	return os.Executable()
}
