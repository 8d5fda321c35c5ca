package systemd

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"unicode"
	"unicode/utf8"

	"golang.org/x/sys/unix"

	"harness/internal/problem"
)

// Sandbox makes the file system read-only, gives a service its own /tmp, and cuts it off from the
// manager and the user's bus. All paths are absolute, and one that does not exist is passed over.
type Sandbox struct {
	Write     []string // writable, even below a hidden directory
	Read      []string // read-only, even below a hidden or writable directory
	Hide      []string
	Bind      []Bind   // read-only, at another path below a hidden directory
	Create    []string // directories to make first, as the service could not
	Reserve   []string // directories to make if possible, as one that appeared later would have no mount
	NoNetwork bool
}

// Bind shows the file that Source resolves to at Target.
type Bind struct{ Source, Target string }

// The bus forms of BindPaths= and TemporaryFileSystem=.
type (
	bindMount struct {
		Source, Target string
		IgnoreMissing  bool
		Flags          uint64
	}
	tmpfsMount struct{ Path, Options string }
)

// mounts is how a Sandbox is built. Nothing can be mounted below an inaccessible path, so a hidden
// directory with something to show is covered by an empty tmpfs instead, and the rest bound into it.
type mounts struct {
	covered, inaccessible []string
	writable, readOnly    []string
	bound, boundReadOnly  []bindMount
}

// Within reports whether path is dir or lies below it.
func Within(path, dir string) bool {
	return path == dir || strings.HasPrefix(path, strings.TrimSuffix(dir, "/")+"/")
}

func withinAny(path string, dirs []string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return Within(path, dir) })
}

// Shown lists what stays visible whatever is hidden above it.
func (s *Sandbox) Shown() []string {
	shown := slices.Concat(s.Write, s.Read, []string{filepath.Join(RuntimeDir(), "systemd", "notify")})
	for _, b := range s.Bind {
		shown = append(shown, b.Target)
	}
	return shown
}

// Hidden is Hide and the ways to a service manager.
func (s *Sandbox) Hidden() []string {
	hidden := slices.Concat(s.Hide, []string{RuntimeDir(), "/run/dbus", "/run/systemd/private"})
	slices.Sort(hidden)
	return slices.Compact(hidden)
}

func (s *Sandbox) mounts() mounts {
	m := mounts{readOnly: []string{"/run"}} // which ProtectSystem= leaves alone
	shown, hidden := s.Shown(), s.Hidden()
	for _, path := range hidden {
		if slices.ContainsFunc(shown, func(p string) bool { return p != path && Within(p, path) }) {
			m.covered = append(m.covered, path)
		} else {
			m.inaccessible = append(m.inaccessible, "-"+path)
		}
	}
	private := []string{"/tmp", "/var/tmp", "/dev/shm"}
	replaced := slices.Concat(m.covered, private)
	for i, path := range shown[:len(shown)-len(s.Bind)] {
		bind := bindMount{path, path, true, syscall.MS_REC}
		switch writable := i < len(s.Write); {
		case slices.Contains(hidden, path): // hiding wins
		case slices.Contains(private, path): // the host's holds sockets, such as tmux's, that start programs
		case writable && (withinAny(path, replaced) || s.pins(path)):
			m.bound = append(m.bound, bind)
		case writable:
			m.writable = append(m.writable, "-"+path)
		case withinAny(path, replaced):
			m.boundReadOnly = append(m.boundReadOnly, bind)
		default:
			m.readOnly = append(m.readOnly, "-"+path)
		}
	}
	for _, b := range s.Bind {
		m.boundReadOnly = append(m.boundReadOnly, bindMount{b.Source, b.Target, false, syscall.MS_REC})
		m.readOnly = append(m.readOnly, "-"+b.Source) // the file itself may lie in a writable directory
	}
	return m
}

// Diverted finds a path that is mounted by way of a link in a writable directory. The program may have put that
// link there, to be given its target at the next start.
func (s *Sandbox) Diverted() (path string, found bool) {
	m := s.mounts()
	for _, b := range slices.Concat(m.bound, m.boundReadOnly) {
		for step := b.Target; step != "/"; step = filepath.Dir(step) {
			if info, err := os.Lstat(step); err == nil && info.Mode()&os.ModeSymlink != 0 && withinAny(filepath.Dir(step), s.Write) {
				return step, true
			}
		}
	}
	return "", false
}

// pins reports whether a writable directory lies in another and holds a read-only path. systemd would drop it from
// ReadWritePaths= as redundant, but only as a mount point can it not be renamed, with that path in it.
// The launcher pins it too, except under root's manager, so a name that no bind can carry is left to that.
func (s *Sandbox) pins(dir string) bool {
	if breaksBind(dir) && os.Geteuid() != 0 {
		return false
	}
	return slices.ContainsFunc(s.Write, func(outer string) bool { return outer != dir && Within(dir, outer) }) &&
		slices.ContainsFunc(s.Read, func(inner string) bool { return Within(inner, dir) })
}

func (s *Sandbox) settings() settings {
	m := s.mounts()
	all := settings{
		flag("PrivateUsers", true), // without it, a user manager ignores the rest in silence
		flag("NoNewPrivileges", true),
		word("ProtectSystem", "strict"),
		word("ProtectHome", "read-only"),
		flag("ProtectControlGroups", true),
		flag("PrivateTmp", true),
		flag("PrivateNetwork", s.NoNetwork),
		tmpfs("/dev/shm", "mode=1777"),
		// Only in the unit's own user namespace, for the mounts that no setting makes. The launcher gives it up.
		newSetting("AmbientCapabilities", uint64(1)<<unix.CAP_SYS_ADMIN, "CAP_SYS_ADMIN"),
	}
	for _, dir := range m.covered {
		all = append(all, tmpfs(dir, "ro"))
	}
	return slices.Concat(all, words("InaccessiblePaths", m.inaccessible),
		words("ReadWritePaths", m.writable), words("ReadOnlyPaths", m.readOnly),
		binds("BindPaths", m.bound), binds("BindReadOnlyPaths", m.boundReadOnly))
}

func tmpfs(dir, options string) setting {
	return newSetting("TemporaryFileSystem", []tmpfsMount{{dir, options}}, literal(dir)+":"+options)
}

func binds(key string, list []bindMount) settings {
	var all settings
	for _, b := range list {
		text := literal(b.Source + ":" + b.Target)
		if b.IgnoreMissing {
			text = "-" + text
		}
		all = append(all, newSetting(key, []bindMount{b}, text))
	}
	return all
}

// systemd writes a bind to the unit file bare, and the other paths in quotes with nothing escaped. A reload reads that
// file back: it would lose the mounts, and take what follows a line break for a setting.
func breaksBind(path string) bool { return breaksQuotes(path) || strings.ContainsAny(path, " ':") }

func breaksQuotes(path string) bool {
	return !utf8.ValidString(path) || strings.ContainsFunc(path, unicode.IsControl) || strings.ContainsAny(path, `"\`)
}

// checkPaths refuses a path that would not come back whole from the unit file.
func (s *Sandbox) checkPaths() error {
	m := s.mounts()
	bare := m.covered
	for _, b := range slices.Concat(m.bound, m.boundReadOnly) {
		bare = append(bare, b.Source, b.Target)
	}
	refuse := func(path, why string) error {
		return problem.Newf(CodeUnenforceable, "systemd cannot mount %q in a sandbox: %s", strings.TrimPrefix(path, "-"), why).
			Fix("rename it, or move it elsewhere")
	}
	all := slices.Concat(bare, m.inaccessible, m.writable, m.readOnly)
	if i := slices.IndexFunc(all, breaksQuotes); i >= 0 {
		return refuse(all[i], "it has a double quote, a backslash, a control character or bytes that are not UTF-8")
	}
	if i := slices.IndexFunc(bare, breaksBind); i >= 0 {
		return refuse(bare[i], "it needs a bind mount, as in /tmp or a hidden directory, and has a space, quote or colon")
	}
	return nil
}

func (s *Sandbox) prepare() error {
	if s == nil {
		return nil
	}
	for _, dir := range s.Reserve {
		_ = os.MkdirAll(dir, 0o700) // where we cannot make it, neither can the user or the service
	}
	for _, dir := range s.Create {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return fmt.Errorf("prepare the sandbox: %w", err)
		}
	}
	return nil
}
