// Package proc looks at processes, and runs the short programs that users hook in.
package proc

import (
	"iter"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// maxTree bounds the work that a fork bomb can cause.
const maxTree = 4096

// Path names a file of a process under /proc.
func Path(pid int, name string) string { return "/proc/" + strconv.Itoa(pid) + "/" + name }

// StartTime tells a live process from a later one with its id. It is in clock ticks, and empty for one that has exited.
func StartTime(pid int) string {
	if stat, alive := ReadStat(pid); alive && !stat.Zombie {
		return strconv.FormatInt(stat.Started, 10)
	}
	return ""
}

// Children lists the direct children of all a process's threads.
func Children(pid int) (children []int) {
	for _, thread := range threads(pid) {
		children = append(children, IDs(Read(Path(pid, "task/"+thread+"/children")))...)
	}
	return children
}

// threads lists a process's thread ids. One that has exited has none.
func threads(pid int) []string {
	const linksOfOne = 3 // a directory has two, and one for each directory in it
	var info unix.Stat_t
	if unix.Stat(Path(pid, "task"), &info) == nil && info.Nlink == linksOfOne {
		return []string{strconv.Itoa(pid)}
	}
	dir, err := os.Open(Path(pid, "task"))
	if err != nil {
		return nil
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(0)
	return names
}

// IDs parses a list of process ids.
func IDs(list string) (ids []int) {
	for field := range strings.FieldsSeq(list) {
		if id, err := strconv.Atoi(field); err == nil {
			ids = append(ids, id)
		}
	}
	return ids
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
