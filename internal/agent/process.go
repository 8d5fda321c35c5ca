package agent

import (
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

func procPath(pid int, name string) string { return "/proc/" + strconv.Itoa(pid) + "/" + name }

// processTree yields pid and its descendants, outermost first.
func processTree(pid int) iter.Seq[int] {
	return func(yield func(int) bool) {
		tree := []int{pid}
		for i := 0; i < min(len(tree), 4096) && pid > 0 && yield(tree[i]); i++ {
			for _, task := range glob(procPath(tree[i], "task"), "*") {
				children, _ := os.ReadFile(task + "/children")
				for child := range strings.FieldsSeq(string(children)) {
					tree = append(tree, number(child))
				}
			}
		}
	}
}

// processStart is the start time in clock ticks, which tells a process from a later one with its id.
func processStart(pid int) string {
	stat, _ := os.ReadFile(procPath(pid, "stat"))
	afterName := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
	if len(afterName) < 20 {
		return ""
	}
	return afterName[19]
}

// openFiles lists the matching files of the outermost process in pid's tree that has any open.
// One further down is a tool that the agent runs.
func openFiles(pid int, match func(path string) bool) (files []string) {
	for member := range processTree(pid) {
		for _, fd := range glob(procPath(member, "fd"), "*") {
			if path, err := os.Readlink(fd); err == nil && match(path) {
				files = append(files, path)
			}
		}
		if len(files) > 0 {
			break
		}
	}
	slices.Sort(files)
	return files
}

// agentsIn lists the processes that run an agent's program or package in a directory.
func agentsIn(workdir, program, packageName string) (pids []int) {
	for _, dir := range glob("/proc", "[0-9]*") {
		if cwd, _ := os.Readlink(dir + "/cwd"); cwd != workdir {
			continue
		}
		line, _ := os.ReadFile(dir + "/cmdline")
		args := strings.Split(string(line), "\x00")
		if slices.ContainsFunc(args[:min(2, len(args))], func(arg string) bool {
			return strings.TrimPrefix(filepath.Base(arg), ".") == program || packageName != "" && strings.Contains(arg, "/"+packageName+"/")
		}) {
			pids = append(pids, number(filepath.Base(dir)))
		}
	}
	return pids
}
