package systemd

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"harness/internal/proc"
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
	c := OpenCgroup(cgroup)
	defer c.Close()
	return Usage{
		CPU: c.CPU(), Memory: c.Memory(), MemoryPeak: c.count("memory.peak", ""), Tasks: c.Tasks(),
		OOMKills: c.oomKills(), Frozen: c.count("cgroup.events", "frozen ") == 1,
	}
}

// ReadCgroup returns one file of a cgroup, or "" where the kernel has none.
func ReadCgroup(cgroup, file string) string {
	c := OpenCgroup(cgroup)
	defer c.Close()
	return strings.TrimSpace(c.read(file))
}

// CgroupFile is where one file of a cgroup lies.
func CgroupFile(cgroup, file string) string { return filepath.Join(cgroupRoot(), cgroup, file) }

// Processes lists the PIDs in a cgroup.
func Processes(cgroup string) []int { return proc.IDs(ReadCgroup(cgroup, "cgroup.procs")) }

func oomKills(cgroup string) int {
	c := OpenCgroup(cgroup)
	defer c.Close()
	return c.oomKills()
}

// Cgroup is a cgroup's directory, held open because finding it costs more than reading a file in it.
// One that does not exist counts nothing.
type Cgroup struct{ dir int }

// OpenCgroup opens the cgroup of a Status.
func OpenCgroup(cgroup string) Cgroup {
	if cgroup == "" {
		return Cgroup{-1}
	}
	dir, _ := unix.Open(CgroupFile(cgroup, ""), unix.O_PATH|unix.O_CLOEXEC, 0) // -1 on failure
	return Cgroup{dir}
}

// Close must be called once.
func (c Cgroup) Close() { _ = unix.Close(c.dir) }

// CPU is the time that its processes have run, those that have ended too.
func (c Cgroup) CPU() time.Duration {
	return time.Duration(c.count("cpu.stat", "usage_usec ")) * time.Microsecond
}

// Memory is 0 without the memory controller.
func (c Cgroup) Memory() int64 { return c.count("memory.current", "") }

// Tasks needs no controller.
func (c Cgroup) Tasks() int { return strings.Count(c.read("cgroup.threads"), "\n") }

// Processes lists its PIDs.
func (c Cgroup) Processes() []int { return proc.IDs(c.read("cgroup.procs")) }

func (c Cgroup) oomKills() int { return int(c.count("memory.events", "oom_kill ")) }

func (c Cgroup) read(file string) string { return proc.ReadAt(c.dir, file) }

// count is the number after key in a file.
func (c Cgroup) count(file, key string) int64 {
	for line := range strings.Lines(c.read(file)) {
		if value, ok := strings.CutPrefix(line, key); ok {
			n, _ := strconv.ParseInt(strings.TrimSpace(value), 10, 64)
			return n
		}
	}
	return 0
}

// cgroupRoot is the cgroup v2 tree, which a hybrid host mounts one level down.
var cgroupRoot = sync.OnceValue(func() string {
	if _, err := os.Stat("/sys/fs/cgroup/unified/cgroup.procs"); err == nil {
		return "/sys/fs/cgroup/unified"
	}
	return "/sys/fs/cgroup"
})

// CgroupOf returns a process's cgroup, or "" when it is gone.
func CgroupOf(pid int) string {
	for line := range strings.Lines(proc.Read(proc.Path(pid, "cgroup"))) {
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
