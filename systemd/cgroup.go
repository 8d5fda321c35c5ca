package systemd

import (
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// Usage is what the kernel has counted for a cgroup. What it does not count is zero.
type Usage struct {
	CPU        time.Duration
	Memory     int64
	MemoryPeak int64
	Tasks      int
	OOMKills   int
	Frozen     bool
}

// ReadUsage reads the cgroup of a Status.
func ReadUsage(cgroup string) Usage {
	return Usage{
		CPU:        time.Duration(count(cgroup, "cpu.stat", "usage_usec ")) * time.Microsecond,
		Memory:     count(cgroup, "memory.current", ""),
		MemoryPeak: count(cgroup, "memory.peak", ""),
		Tasks:      len(strings.Fields(ReadCgroup(cgroup, "cgroup.threads"))), // needs no controller
		OOMKills:   oomKills(cgroup),
		Frozen:     count(cgroup, "cgroup.events", "frozen ") == 1,
	}
}

func oomKills(cgroup string) int { return int(count(cgroup, "memory.events", "oom_kill ")) }

// count is the number after key in a cgroup's file.
func count(cgroup, file, key string) int64 {
	for line := range strings.Lines(ReadCgroup(cgroup, file)) {
		if value, ok := strings.CutPrefix(line, key); ok {
			n, _ := strconv.ParseInt(strings.TrimSpace(value), 10, 64)
			return n
		}
	}
	return 0
}

// Processes lists the PIDs in a cgroup.
func Processes(cgroup string) []int {
	var pids []int
	for field := range strings.FieldsSeq(ReadCgroup(cgroup, "cgroup.procs")) {
		if pid, err := strconv.Atoi(field); err == nil {
			pids = append(pids, pid)
		}
	}
	return pids
}

// cgroupRoot is the cgroup v2 tree, which a hybrid host mounts one level down.
var cgroupRoot = sync.OnceValue(func() string {
	if _, err := os.Stat("/sys/fs/cgroup/unified/cgroup.procs"); err == nil {
		return "/sys/fs/cgroup/unified"
	}
	return "/sys/fs/cgroup"
})

// ReadCgroup returns one file of a cgroup, or "" where the kernel has none.
func ReadCgroup(cgroup, file string) string {
	if cgroup == "" {
		return ""
	}
	// os.ReadFile would enter the file in Go's poller, which doubles the system calls of a fleet's listing.
	fd, err := unix.Open(filepath.Join(cgroupRoot(), cgroup, file), unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return ""
	}
	opened := os.NewFile(uintptr(fd), file)
	defer opened.Close()
	data, _ := io.ReadAll(opened)
	return strings.TrimSpace(string(data))
}

// CgroupOf returns a process's cgroup, or "" when it is gone.
func CgroupOf(pid int) string {
	data, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/cgroup")
	for line := range strings.Lines(string(data)) {
		if cgroup, ok := strings.CutPrefix(line, "0::"); ok {
			return strings.TrimSpace(cgroup)
		}
	}
	return ""
}

// Confined reports whether a socket's peer may be in a sandbox below slice. A mount hides only
// the socket that was there when the sandbox was built, so a server asks this of every peer.
func Confined(pid int, slice string) bool {
	if pid <= 0 {
		return false // in another PID namespace, not below ours: no unit of this manager
	}
	theirs, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/uid_map")
	ours, _ := os.ReadFile("/proc/self/uid_map")
	if err == nil && string(theirs) == string(ours) {
		return false
	}
	cgroup := CgroupOf(pid)
	if cgroup == "" { // it left its connection to a child and exited
		return len(ours) > 0
	}
	return strings.Contains(cgroup, "/"+slice+"/")
}

// EmbeddedCPU is the variable in which a manager with no cgroups gives ExecStopPost
// the run's CPU time, in microseconds.
const EmbeddedCPU = "EXIT_CPU_USEC"
