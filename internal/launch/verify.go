package launch

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"

	"harness/internal/problem"
	"harness/systemd"
)

func unenforced(what, why string) error {
	return problem.Newf(systemd.CodeUnenforceable, "%s is not in force: %s", what, why).
		Fix("run `harness doctor` to see what this host lacks, or remove the setting")
}

func (v Verify) check() error {
	if err := checkLimits(v.Limits); err != nil || v.Sandbox == nil {
		return err
	}
	if link, found := v.Sandbox.Diverted(); found {
		return problem.Newf(systemd.CodeUnenforceable, "the sandbox would follow %s, a link that its program can change", link).
			Fix("remove the link, or name its target in the config instead")
	}
	if why := sandboxFault(v.Sandbox); why != "" {
		return unenforced("the sandbox", why)
	}
	return nil
}

func checkLimits(l systemd.Limits) error {
	if l == (systemd.Limits{}) {
		return nil
	}
	cgroup := systemd.CgroupOf(os.Getpid())
	for _, limit := range []struct {
		key, file string
		want      int64
	}{
		{"memory_max", "memory.max", l.MemoryMax},
		{"memory_high", "memory.high", l.MemoryHigh},
		{"cpu_quota", "cpu.max", int64(l.CPUQuota)},
		{"tasks_max", "pids.max", int64(l.TasksMax)},
	} {
		if limit.want <= 0 {
			continue
		}
		text := systemd.ReadCgroup(cgroup, limit.file)
		amount, period, isRate := strings.Cut(text, " ")
		got, err := strconv.ParseInt(amount, 10, 64)
		if per, _ := strconv.ParseInt(period, 10, 64); isRate && per > 0 {
			got = got * 100 / per
		}
		if err != nil || got > limit.want {
			return unenforced(limit.key, fmt.Sprintf("the unit's %s is %q", limit.file, text))
		}
	}
	if l.Nice != 0 {
		// The system call answers 20 - nice.
		if priority, err := unix.Getpriority(unix.PRIO_PROCESS, 0); err != nil || 20-priority != l.Nice {
			return unenforced("nice", fmt.Sprintf("the unit runs at %d", 20-priority))
		}
	}
	return nil
}

// sandboxFault names the first promise that does not hold, or returns "".
func sandboxFault(s *systemd.Sandbox) string {
	shown := s.Shown()
	for _, path := range s.Hidden() {
		if exposed(path, shown) {
			return path + " is not hidden"
		}
	}
	for _, dir := range []string{"/", os.Getenv("HOME"), "/sys/fs/cgroup"} {
		open := slices.ContainsFunc(append([]string{"/tmp", "/var/tmp"}, s.Write...), func(w string) bool { return systemd.Within(dir, w) })
		var fs unix.Statfs_t
		if !open && unix.Statfs(dir, &fs) == nil && fs.Flags&unix.ST_RDONLY == 0 {
			return dir + " is not read-only"
		}
	}
	if s.NoNetwork {
		links, err := net.Interfaces()
		if err != nil || slices.ContainsFunc(links, func(l net.Interface) bool { return l.Flags&(net.FlagUp|net.FlagLoopback) == net.FlagUp }) {
			return "the network is reachable"
		}
	}
	return ""
}

// Exposed lists the paths that s hides and that the running process pid can see all the same. A mount goes with
// the file that it covered, so that happens when one is replaced, or made after the start.
func Exposed(pid int, s *systemd.Sandbox) []string {
	root := "/proc/" + strconv.Itoa(pid) + "/root"
	shown := slices.Concat(s.Shown(), resolved(s.Shown()))
	for i := range shown {
		shown[i] = root + shown[i]
	}
	// Links are followed first: below root, an absolute one would lead back to our own view.
	return slices.DeleteFunc(resolved(s.Hidden()), func(path string) bool { return !exposed(root+path, shown) })
}

// exposed reports whether path offers anything but the way to what is meant to be shown.
func exposed(path string, shown []string) bool {
	info, err := os.Stat(path)
	if err != nil || info.Mode().Perm() == 0 {
		return false
	}
	if !info.IsDir() {
		return true
	}
	entries, _ := os.ReadDir(path) // what cannot be listed is hidden
	for _, entry := range entries {
		child := filepath.Join(path, entry.Name())
		if !slices.Contains(shown, child) && exposed(child, shown) {
			return true
		}
	}
	return false
}

// scopeToSandbox stops the program from signalling processes outside its unit and from reaching
// their abstract sockets, which no mount can hide. Kernels before 6.12 cannot do this.
func scopeToSandbox() error {
	const firstWithScopes = 6
	abi, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	if errno != 0 || abi < firstWithScopes {
		return nil
	}
	rules := unix.LandlockRulesetAttr{Scoped: unix.LANDLOCK_SCOPE_SIGNAL | unix.LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET}
	ruleset, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&rules)), unsafe.Sizeof(rules), 0)
	if errno == 0 {
		_, _, errno = unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, ruleset, 0, 0)
	}
	if errno != 0 {
		return fmt.Errorf("landlock: %w", errno)
	}
	return nil
}
