package units

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"harness/internal/config"
	"harness/systemd"
)

const journal = "/var/log/journal"

// sandboxedLauncher is where a sandbox sees the binary, whose own path may be hidden or in /tmp.
// It is as deep in the runtime directory as the link, because the launcher finds its way from there.
func (t Translator) sandboxedLauncher() string {
	return filepath.Join(t.layout.Runtime, "sandbox", "harness")
}

func (t Translator) sandbox(id string, h *config.Harness) *systemd.Sandbox {
	l := t.layout
	home := func(path string) string { return filepath.Join(l.Home, path) }
	s := &systemd.Sandbox{
		Create: []string{l.UnitDir(id)},
		Write:  slices.Concat([]string{l.UnitDir(id)}, h.Sandbox.Write),
		Read:   slices.Concat([]string{l.LaunchDir(), filepath.Dir(l.Launcher())}, h.Sandbox.Read),
		// Being bound also keeps each from the program's writes, wherever it lies.
		Bind:      []systemd.Bind{{Source: l.Launcher(), Target: t.sandboxedLauncher()}, {Source: l.Binary(), Target: t.sandboxedLauncher() + "-cli"}},
		Reserve:   []string{home(".ssh"), home(".gnupg")},
		NoNetwork: !h.Sandbox.Network,
	}
	s.Hide = slices.Concat(h.Sandbox.Hide, h.Sandbox.Private, h.EnvFiles, containerSockets(l.Home), s.Reserve,
		[]string{l.State, l.Runtime, l.Socket, t.Socket, t.configFile})
	if !slices.Contains(h.Sandbox.Write, journal) { // it holds the logs of every harness
		s.Hide = append(s.Hide, journal, "/run/log/journal")
	}
	// A mount does not outlast an editor's save, so hide the directory too where it is ours alone.
	if dir := filepath.Dir(t.configFile); t.configFile == l.ConfigFile() || strings.HasSuffix(dir, "/.config/harness") {
		s.Hide = append(s.Hide, dir)
	}
	s.Hide = append(s.Hide, linkedOut(tidy(slices.Clone(s.Hide)))...)

	workdir := h.Workdir
	if h.WorkdirTemplated {
		workdir = h.WorkdirRoot()
	}
	// A program that can write the home directory can leave by ~/.profile, so only `write` opens that.
	if systemd.Within(l.Home, workdir) || h.Sandbox.ReadOnlyWorkdir {
		if workdir != "/" {
			s.Read = append(s.Read, workdir)
		}
	} else if s.Write = append(s.Write, workdir); h.WorkdirTemplated {
		s.Create = append(s.Create, workdir)
	}
	if t.StateDirs != nil {
		for _, path := range t.StateDirs(h.Agent(), l.Home) {
			s.Write = append(s.Write, path)
			if !strings.Contains(strings.TrimPrefix(filepath.Base(path), "."), ".") { // not a file such as ~/.claude.json
				s.Create = append(s.Create, path)
			}
		}
	}
	for _, units := range []string{home(".config/systemd"), home(".local/share/systemd")} {
		if slices.ContainsFunc(s.Write, func(dir string) bool { return dir != "" && systemd.Within(units, dir) }) {
			s.Read, s.Reserve = append(s.Read, units), append(s.Reserve, units)
		}
	}
	for _, program := range h.Sandbox.Outside {
		if !filepath.IsAbs(program) {
			program = home(program) // where a health_cmd runs
		}
		holds := func(dir string) bool { return dir != "" && systemd.Within(program, dir) }
		if slices.ContainsFunc(s.Write, holds) && !slices.ContainsFunc(s.Hide, holds) {
			s.Read = append(s.Read, program)
		}
	}
	s.Read = append(s.Read, h.PackageDir, h.SystemPromptFile, h.MCPConfig)
	if h.Project != "" { // or it could write its own way out, for the next `harness up`
		s.Read = append(s.Read, h.File)
	}

	s.Write, s.Hide = tidy(s.Write), tidy(s.Hide)
	s.Read = slices.DeleteFunc(tidy(s.Read), func(path string) bool { return slices.Contains(s.Write, path) })
	return s
}

// containerSockets start programs for whoever connects.
func containerSockets(home string) []string {
	sockets := []string{"/run/docker.sock", "/run/containerd", "/run/podman", "/run/libvirt", "/run/screen", "/run/incus", "/run/snapd.socket",
		"/var/lib/incus", "/var/lib/lxd", "/var/snap/lxd", filepath.Join(home, ".docker", "desktop")}
	// systemd fails a start over a path that it may not look at, as after `sudo docker login`.
	return slices.DeleteFunc(sockets, func(path string) bool {
		_, err := os.Lstat(path)
		return os.IsPermission(err)
	})
}

// linkedOut finds where hidden paths below hidden directories really are, as when a config is a link into a
// repository of dotfiles. systemd follows a link only where nothing above it is hidden.
func linkedOut(hidden []string) (targets []string) {
	for _, path := range hidden {
		i := slices.IndexFunc(hidden, func(dir string) bool { return dir != path && systemd.Within(path, dir) })
		if i < 0 {
			continue
		}
		dir, _ := filepath.EvalSymlinks(hidden[i]) // if this fails, so does the next
		if target, err := filepath.EvalSymlinks(path); err == nil && !systemd.Within(target, dir) {
			targets = append(targets, target)
		}
	}
	return targets
}

func tidy(list []string) []string {
	list = slices.DeleteFunc(list, func(path string) bool { return !filepath.IsAbs(path) })
	for i, path := range list {
		list[i] = filepath.Clean(path)
	}
	slices.Sort(list)
	return slices.Compact(list)
}
