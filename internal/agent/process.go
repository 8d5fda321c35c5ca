package agent

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"harness/internal/proc"
)

// openFiles lists the matching files of the outermost process in pid's tree that has any open.
// One further down is a tool that the agent runs.
func openFiles(pid int, match func(path string) bool) (files []string) {
	for member := range proc.Tree(pid) {
		for _, fd := range glob(proc.Path(member, "fd"), "*") {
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
