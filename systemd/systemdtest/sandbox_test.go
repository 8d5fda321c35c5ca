package systemdtest_test

import (
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"harness/internal/config"
	"harness/internal/launch"
	"harness/internal/paths"
	"harness/internal/problem"
	"harness/systemd"
	. "harness/systemd/systemdtest"
	"harness/units"
)

func put(d *Daemon, path string) string {
	d.Must(os.MkdirAll(filepath.Dir(path), 0o700))
	d.Must(os.WriteFile(path, []byte("text\n"), 0o600))
	return path
}

// sandboxed returns a daemon whose home is below parent, and a harness with the default sandbox.
func sandboxed(t *testing.T, parent string) (*Daemon, *config.Harness) {
	d := onSystemd(t)
	home, err := os.MkdirTemp(parent, ".sandbox-test")
	d.Must(err)
	t.Cleanup(func() { os.RemoveAll(home) })
	d.Layout.Home, d.Layout.State = home, filepath.Join(home, ".local/state/harness")
	d.Units = units.New(d.Layout, filepath.Join(home, ".config/harness/harness.toml"))
	d.Units.StateDirs = func(_ config.Kind, home string) []string { return []string{filepath.Join(home, ".agent")} }
	h := d.Harness("boxed", config.RestartNo)
	h.Workdir, h.Sandbox = filepath.Dir(put(d, filepath.Join(home, "work/file"))), &config.Sandbox{Network: true}
	if err := d.Enforceable(t.Context(), d.Units.Service(h)); err != nil {
		if Private() {
			t.Fatal(err)
		}
		t.Skip(err)
	}
	return d, h
}

// probe runs each command inside the next launch, and checks which of them succeed.
func probe(t *testing.T, d *Daemon, dir string, succeeds map[string]bool) {
	t.Helper()
	probeLaunch(t, d, d.NextLaunch(), dir, succeeds)
}

func probeLaunch(t *testing.T, d *Daemon, launcher *Launch, dir string, succeeds map[string]bool) {
	t.Helper()
	argv := []string{"bash", "-c", `for c; do if (eval "$c") >/dev/null 2>&1; then echo "true $c"; else echo "false $c"; fi; done; exit 5`, "probe"}
	for command := range succeeds {
		argv = append(argv, command)
	}
	out, err := launcher.Piped(launch.Program{Argv: argv, Dir: dir, Env: []string{"XDG_RUNTIME_DIR=" + systemd.RuntimeDir()}})
	d.Must(err)
	got := out.Rest()
	for command, want := range succeeds {
		if !strings.Contains(got, strconv.FormatBool(want)+" "+command+"\n") {
			t.Errorf("success of `%s` is not %v", command, want)
		}
	}
	equal(t, "the exit recorded from inside", Receive(t, d.Exits).Code, 5)
}

func dialCommand(server *httptest.Server) string {
	return "exec 3<>/dev/tcp/" + strings.Replace(server.Listener.Addr().String(), ":", "/", 1)
}

func TestSandboxPromises(t *testing.T) {
	for name, parent := range map[string]string{"home": os.Getenv("HOME"), "tmp": "/tmp"} {
		t.Run(name, func(t *testing.T) {
			d, h := sandboxed(t, parent)
			in := func(path string) string { return filepath.Join(d.Layout.Home, path) }
			unitDir := d.Layout.UnitDir(paths.ID(h.Name))
			d.Units.Socket = in("work/control.sock")
			for _, socket := range []string{d.Units.Socket, d.Layout.Socket} {
				listener, err := net.Listen("unix", socket)
				d.Must(err)
				defer listener.Close()
			}
			server := httptest.NewServer(http.NotFoundHandler())
			defer server.Close()
			outsider := exec.Command("sleep", "600")
			d.Must(outsider.Start())
			defer func() { _, _ = outsider.Process.Kill(), outsider.Wait() }()
			pid, hostTmp := strconv.Itoa(outsider.Process.Pid), put(d, filepath.Join(t.TempDir(), "file"))

			h.EnvFiles = []string{put(d, in("work/my secrets.env"))}
			h.Sandbox.Write = []string{filepath.Dir(put(d, in("cache/file"))), in("missing"), "/tmp"}
			h.Sandbox.Hide = []string{filepath.Dir(put(d, in("work/private/file"))), in("absent")}
			h.PackageDir = filepath.Dir(put(d, in(".local/state/harness/pins/p/file")))

			// The binary is in a directory that the sandbox replaces, or in one that it may write.
			binary := map[string]string{"tmp": filepath.Join(t.TempDir(), "harness"), "home": in("work/harness")}[name]
			for link, file := range map[string]string{d.Layout.Binary(): binary, d.Layout.Launcher(): binary + "-launch"} {
				d.Must(exec.Command("cp", "-L", link, file).Run())
				d.Must(os.Remove(link))
				d.Must(os.Symlink(file, link))
			}

			promises := map[string]bool{
				"touch new":                  true,
				"touch ~/cache/new":          true,
				"touch ~/.agent/new":         true,
				"touch /tmp/a /dev/shm/a":    true,
				"cat " + h.PackageDir + "/*": true,
				"cat " + put(d, filepath.Join(unitDir, "event.json")): true,
				dialCommand(server): true,

				"echo >>" + put(d, in("notes")):                              false,
				"touch " + h.PackageDir + "/new":                             false,
				"touch " + d.Layout.LaunchDir() + "/new":                     false,
				"cat " + put(d, in(".ssh/id")):                               false,
				"cat " + put(d, in(".gnupg/key")):                            false,
				"cat " + put(d, in(".config/harness/harness.toml")):          false,
				"cat " + put(d, d.Layout.StateFile()):                        false,
				"cat " + put(d, d.Layout.UnitDir("0123")+"/prompt"):          false,
				"grep text 'my secrets.env'":                                 false,
				"cat private/file":                                           false,
				"cat " + hostTmp:                                             false,
				"test -w control.sock":                                       false,
				"test -e " + d.Layout.Socket:                                 false,
				"test -e $XDG_RUNTIME_DIR/bus":                               false,
				"systemctl --user show-environment":                          false,
				"find /var/log/journal -name '*.journal' -readable | grep .": false,
				"systemd-run --user true":                                    false,
				"ls /proc/" + pid + "/root/":                                 false,
				"cat /proc/" + pid + "/environ":                              false,
				"rm " + binary:                                               false,
				"rm " + binary + "-launch":                                   false,
				"umount private":                                             false,
				"unshare -rm sh -c 'umount private; cat private/file'":       false,
				`find /sys/fs/cgroup -name cgroup.procs -writable | grep .`:  false,
			}
			if name == "home" {
				promises["cat ~/notes"], promises["touch ~/new"] = true, false
			} else { // this home is in the sandbox's own /tmp
				delete(promises, "echo >>"+in("notes"))
			}
			if abi, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION); errno == 0 && abi >= 6 {
				promises["kill -0 "+pid] = false
			}
			s := d.Up(d.Units.Service(h))
			probe(t, d, h.Workdir, promises)
			_, err := os.Stat(in("work/new"))
			d.Must(err)
			if Private() { // the manager now reads the unit back from the file it wrote
				d.Await(s.Name, systemd.Failed)
				Systemctl(t, "daemon-reload")
				d.Must(d.Start(t.Context(), s.Name))
				probe(t, d, h.Workdir, promises)
			}
		})
	}
}

func TestSandboxKeepsHiddenFilesHidden(t *testing.T) {
	d, h := sandboxed(t, os.Getenv("HOME"))
	in := func(path string) string { return filepath.Join(d.Layout.Home, path) }
	link := in(".config/harness/keys.env")
	d.Must(os.MkdirAll(filepath.Dir(link), 0o700))
	d.Must(os.Symlink(put(d, in("dotfiles/keys.env")), link))
	h.EnvFiles = []string{link, put(d, in("work/my deploy/live/keys.env"))}
	h.Sandbox.Write = []string{in(".local")}
	d.Must(os.Mkdir(in(".docker"), 0)) // as if it were root's, which must not fail the start
	d.Up(d.Units.Service(h))
	launcher := d.NextLaunch() // the mounts are made
	put(d, in(".ssh/new-key"))
	probeLaunch(t, d, launcher, h.Workdir, map[string]bool{
		"cat ~/.ssh/new-key":                   false,
		"cat ~/dotfiles/keys.env":              false,
		"mv 'my deploy' moved":                 false,
		"mv 'my deploy'/{live,moved}":          false,
		"mkdir -p ~/.local/share/systemd/user": false,
		"mv ~/.local/{share,moved}":            false,
		"touch 'my deploy'/live/new":           true,
	})
}

func TestSandboxFollowsNoLinkThatItsProgramMade(t *testing.T) {
	d, h := sandboxed(t, "/tmp")
	elsewhere, err := os.MkdirTemp(os.Getenv("HOME"), ".sandbox-test")
	d.Must(err)
	defer os.RemoveAll(elsewhere)
	h.Sandbox.Write = []string{filepath.Join(h.Workdir, "out")}
	s := d.Up(d.Units.Service(h))
	probe(t, d, h.Workdir, map[string]bool{"ln -s " + elsewhere + " out": true})
	d.Await(s.Name, systemd.Failed)
	d.Must(d.Start(t.Context(), s.Name))
	_, err = d.NextLaunch().Piped(launch.Program{Argv: []string{"touch", elsewhere + "/made"}})
	equal(t, "the second start is refused", problem.Is(err, systemd.CodeUnenforceable), true)
}

func TestSandboxHasItsOwnTerminals(t *testing.T) {
	d, h := sandboxed(t, os.Getenv("HOME"))
	master, other, err := pty.Open()
	d.Must(err)
	defer master.Close()
	defer other.Close()
	d.Up(d.Units.Service(h))
	probe(t, d, h.Workdir, map[string]bool{
		"exec 3<" + other.Name():                              false,
		"umount -l /dev/pts":                                  false,
		"unshare -rm umount -l /dev/pts":                      false,
		"grep -E '^Cap(Inh|Prm|Amb):.*[1-9]' /proc/$$/status": false,
		"script -qec tty /dev/null </dev/null":                true,
	})
}

func TestSandboxWithNoNetworkInTheHomeDirectory(t *testing.T) {
	d, h := sandboxed(t, os.Getenv("HOME"))
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	h.Workdir, h.Sandbox.Network = d.Layout.Home, false
	s := d.Know(d.Units.OnDemand(h.Name, h))
	d.Must(d.Run(t.Context(), s))
	probe(t, d, h.Workdir, map[string]bool{dialCommand(server): false, "touch .profile": false, "cat work/file": true})
}

func TestConfined(t *testing.T) {
	d, h := sandboxed(t, os.Getenv("HOME"))
	d.Up(d.Units.Service(h))
	equal(t, "a sandboxed peer", systemd.Confined(d.NextLaunch().PID, d.Units.FleetSlice()), true)
	d.Up(d.Units.Service(d.Harness("free", config.RestartNo)))
	equal(t, "another harness", systemd.Confined(d.NextLaunch().PID, d.Units.FleetSlice()), false)
	equal(t, "a shell", systemd.Confined(os.Getpid(), d.Units.FleetSlice()), false)
}

func TestSandboxRefusesPathsThatAReloadWouldMisread(t *testing.T) {
	d, h := sandboxed(t, os.Getenv("HOME"))
	boxes := []config.Sandbox{{Write: []string{"/tmp/a b"}}}
	for _, name := range []string{"two\nlines", `a"quote`, `back\slash`, "caf\xe9"} {
		list := []string{filepath.Join(d.Layout.Home, name)}
		boxes = append(boxes, config.Sandbox{Write: list}, config.Sandbox{Read: list}, config.Sandbox{Hide: list})
	}
	for _, box := range boxes {
		h.Sandbox = &box
		if err := d.Enforceable(t.Context(), d.Units.Service(h)); !problem.Is(err, systemd.CodeUnenforceable) {
			t.Errorf("%+v: %v", box, err)
		}
	}
}

func TestSandboxGuardsAFileInADirectoryWithASpace(t *testing.T) {
	d, h := sandboxed(t, os.Getenv("HOME"))
	file := put(d, filepath.Join(h.Workdir, "User's Guide/part: one.md"))
	h.Sandbox.Read, h.Sandbox.Write = []string{file}, []string{filepath.Dir(file)}
	d.Must(d.Enforceable(t.Context(), d.Units.Service(h)))
	d.Up(d.Units.Service(h))
	probe(t, d, h.Workdir, map[string]bool{"touch User*/part*": false, "mv User* moved": false, "cd User* && touch new": true})
}

// The unit has none of these, as if the manager had passed over them.
func TestLauncherRefusesWhatIsNotInForce(t *testing.T) {
	conform(t, func(t *testing.T, d *Daemon) {
		for what, verify := range map[string]launch.Verify{
			"memory_max":  {Limits: systemd.Limits{MemoryMax: 32 << 20}},
			"cpu_quota":   {Limits: systemd.Limits{CPUQuota: 1}},
			"tasks_max":   {Limits: systemd.Limits{TasksMax: 9}},
			"nice":        {Limits: systemd.Limits{Nice: 17}},
			"the sandbox": {Sandbox: &systemd.Sandbox{}},
		} {
			s := d.Up(d.Units.Service(d.Harness(what, config.RestartAlways)))
			out, err := d.NextLaunch().Piped(launch.Program{Argv: []string{"echo", "ran"}, Verify: verify})
			if !problem.Is(err, systemd.CodeUnenforceable) || !strings.HasPrefix(err.Error(), what) {
				t.Fatalf("%s: %v", what, err)
			}
			equal(t, "output", out.Rest(), "")
			d.Await(s.Name, systemd.Failed)
		}
	})
}
