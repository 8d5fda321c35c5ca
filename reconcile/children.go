package reconcile

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/procfs"

	"harness/internal/api"
)

// treeLines bounds the process tree that a stall logs.
const treeLines = 12

var bootTime = sync.OnceValue(func() time.Time {
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return time.Time{}
	}
	stat, err := proc.Stat()
	if err != nil {
		return time.Time{}
	}
	return time.Unix(int64(stat.BootTime), 0)
})

// childrenOf lists a process's direct children, eldest first. One that ends meanwhile is left out.
func childrenOf(pid int) []api.Child {
	var children []api.Child
	threads, _ := os.ReadDir(fmt.Sprintf("/proc/%d/task", pid))
	for _, thread := range threads {
		list, _ := os.ReadFile(fmt.Sprintf("/proc/%d/task/%s/children", pid, thread.Name()))
		for field := range strings.FieldsSeq(string(list)) {
			if child, ok := describeProcess(field); ok {
				children = append(children, child)
			}
		}
	}
	slices.SortFunc(children, func(a, b api.Child) int { return cmp.Or(a.StartedAt.Compare(b.StartedAt), a.PID-b.PID) })
	return children
}

func describeProcess(id string) (api.Child, bool) {
	pid, _ := strconv.Atoi(id)
	process, err := procfs.NewProc(pid)
	if err != nil {
		return api.Child{}, false
	}
	stat, err := process.Stat()
	const tick = 10 * time.Millisecond // USER_HZ is 100 on every architecture that Go supports
	return api.Child{
		PID: pid, Command: stat.Comm, CPUMS: int64(stat.CPUTime() * 1000),
		StartedAt: bootTime().Add(time.Duration(stat.Starttime) * tick),
	}, err == nil
}

// processTree describes a process and its descendants, by program name only: arguments may hold secrets.
func processTree(pid int, now time.Time) (lines []string) {
	var walk func(p api.Child, indent string)
	walk = func(p api.Child, indent string) {
		if len(lines) == treeLines {
			return
		}
		lines = append(lines, fmt.Sprintf("%spid %d %s, up %s, cpu %s", indent, p.PID, p.Command,
			now.Sub(p.StartedAt).Round(time.Second), time.Duration(p.CPUMS)*time.Millisecond))
		for _, child := range childrenOf(p.PID) {
			walk(child, indent+"  ")
		}
	}
	if root, ok := describeProcess(strconv.Itoa(pid)); ok {
		walk(root, "  ")
	}
	return lines
}
