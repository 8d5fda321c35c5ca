package reconcile

import (
	"slices"

	"harness/internal/api"
	"harness/internal/proc"
	"harness/systemd"
)

// usageOf is what a program and its descendants use, or nil if it does not run. What no cgroup counts is summed from /proc.
func usageOf(pid int, cgroup string) *api.Usage {
	if cgroup == "" && pid == 0 {
		return nil
	} else if cgroup == "" {
		return sumProcesses(slices.Collect(proc.Tree(pid)))
	}
	group := systemd.OpenCgroup(cgroup)
	defer group.Close()
	usage := &api.Usage{MemoryBytes: group.Memory()}
	if usage.MemoryBytes == 0 { // the manager has no memory controller
		usage = sumProcesses(group.Processes())
	} else {
		usage.Tasks = int64(group.Tasks())
	}
	usage.CPUMS = group.CPU().Milliseconds()
	return usage
}

func sumProcesses(pids []int) *api.Usage {
	var usage api.Usage
	for _, pid := range pids {
		stat, _ := proc.ReadStat(pid) // one that has ended uses nothing
		usage.CPUMS += (stat.CPU + stat.ReapedCPU).Milliseconds()
		usage.MemoryBytes += stat.Resident
		usage.Tasks += stat.Threads
	}
	return &usage
}
