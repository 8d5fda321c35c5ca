package embedded

import (
	"bytes"
	"errors"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// mark stands in for a cgroup. It is kept in RLIMIT_LOCKS, which Linux has not enforced since 2.4.25
// but which every descendant inherits, through setsid, a double fork and an emptied environment.
type mark uint64

func (m mark) family() uint32 { return uint32(m >> 32) }

// apply fails for a process that has exited.
func (m mark) apply(pid int) {
	_ = unix.Prlimit(pid, unix.RLIMIT_LOCKS, &unix.Rlimit{Cur: uint64(m), Max: unix.RLIM_INFINITY}, nil)
}

func markOf(pid int) mark {
	var limit unix.Rlimit
	err := unix.Prlimit(pid, unix.RLIMIT_LOCKS, nil, &limit)
	if errors.Is(err, unix.EPERM) && unix.Kill(pid, 0) == nil { // ours but set-group-ID, like ssh-agent
		table, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/limits")
		_, row, _ := strings.Cut(string(table), "Max file locks")
		soft, _, _ := strings.Cut(strings.TrimSpace(row), " ")
		limit.Cur, _ = strconv.ParseUint(soft, 10, 64)
	}
	return mark(limit.Cur)
}

func everyProcess() []int {
	proc, err := os.Open("/proc")
	if err != nil {
		return nil
	}
	defer proc.Close()
	names, _ := proc.Readdirnames(0) // a partial list is all there is to go on
	pids := make([]int, 0, len(names))
	for _, name := range names {
		if pid, err := strconv.Atoi(name); err == nil {
			pids = append(pids, pid)
		}
	}
	return pids
}

// living lists the processes that match, can be signalled and have not exited.
func living(match func(pid int) bool) []int {
	var pids []int
	for _, pid := range everyProcess() {
		if match(pid) && unix.Kill(pid, 0) == nil && !exited(pid) {
			pids = append(pids, pid)
		}
	}
	return pids
}

func exited(pid int) bool {
	status, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/status")
	// A process whose first thread has exited reads as a zombie while the others run.
	return err != nil || bytes.Contains(status, []byte("\nState:\tZ")) && bytes.Contains(status, []byte("\nThreads:\t1\n"))
}
