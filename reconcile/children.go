package reconcile

import (
	"cmp"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/procfs"

	"harness/internal/api"
	"harness/internal/proc"
)

// treeLines bounds the process tree that a stall logs.
const treeLines = 12

var bootTime = sync.OnceValue(func() time.Time {
	fs, err := procfs.NewDefaultFS()
	if err != nil {
		return time.Time{}
	}
	stat, err := fs.Stat()
	if err != nil {
		return time.Time{}
	}
	return time.Unix(int64(stat.BootTime), 0)
})

// childrenOf lists a process's direct children, eldest first. One that ends meanwhile is left out.
func childrenOf(pid int) []api.Child {
	var children []api.Child
	for _, id := range proc.Children(pid) {
		if child, ok := describeProcess(id); ok {
			children = append(children, child)
		}
	}
	slices.SortFunc(children, func(a, b api.Child) int { return cmp.Or(a.StartedAt.Compare(b.StartedAt), a.PID-b.PID) })
	return children
}

func describeProcess(pid int) (api.Child, bool) {
	stat, alive := proc.ReadStat(pid)
	return api.Child{
		PID: pid, Command: stat.Command, CPUMS: stat.CPU.Milliseconds(), StartedAt: bootTime().Add(time.Duration(stat.Started) * proc.Tick),
	}, alive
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
	if root, ok := describeProcess(pid); ok {
		walk(root, "  ")
	}
	return lines
}
