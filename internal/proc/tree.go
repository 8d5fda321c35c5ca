// Package proc looks at processes, and runs the short programs that users hook in.
package proc

import (
	"iter"
	"os"
	"strconv"
	"strings"
)

// maxTree bounds the work that a fork bomb can cause.
const maxTree = 4096

// Path names a file of a process under /proc.
func Path(pid int, name string) string { return "/proc/" + strconv.Itoa(pid) + "/" + name }

// StartTime tells a live process from a later one with its id. It is in clock ticks, and empty for one that has exited.
func StartTime(pid int) string {
	const state, startTime = 0, 19 // fields of stat, counted after the command's name
	stat, _ := os.ReadFile(Path(pid, "stat"))
	fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
	if len(fields) <= startTime || fields[state] == "Z" {
		return ""
	}
	return fields[startTime]
}

// Children lists the direct children of all a process's threads.
func Children(pid int) (children []int) {
	threads, _ := os.ReadDir(Path(pid, "task")) // one that has exited has none
	for _, thread := range threads {
		list, _ := os.ReadFile(Path(pid, "task/"+thread.Name()+"/children"))
		for field := range strings.FieldsSeq(string(list)) {
			if child, err := strconv.Atoi(field); err == nil {
				children = append(children, child)
			}
		}
	}
	return children
}

// Tree yields a process and its descendants, outermost first. For pid 0 it yields nothing.
func Tree(pid int) iter.Seq[int] {
	return func(yield func(int) bool) {
		tree := []int{pid}
		for i := 0; pid > 0 && i < min(len(tree), maxTree) && yield(tree[i]); i++ {
			tree = append(tree, Children(tree[i])...)
		}
	}
}
