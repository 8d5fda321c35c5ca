package reconcile

import (
	"github.com/prometheus/procfs"

	"harness/internal/api"
	"harness/systemd"
)

// usageOf is what a program and its descendants use, or nil if it does not run. What no cgroup counts is summed from /proc.
func usageOf(pid int, cgroup string) *api.Usage {
	if cgroup != "" {
		counted := systemd.ReadUsage(cgroup)
		usage := &api.Usage{CPUMS: counted.CPU.Milliseconds(), MemoryBytes: counted.Memory, Tasks: int64(counted.Tasks)}
		if usage.MemoryBytes == 0 { // the manager has no memory controller
			usage.MemoryBytes = sumProcesses(systemd.Processes(cgroup)).MemoryBytes
		}
		return usage
	}
	if pid == 0 {
		return nil
	}
	family := []int{pid}
	for i := 0; i < len(family); i++ {
		for _, child := range childrenOf(family[i]) {
			family = append(family, child.PID)
		}
	}
	return sumProcesses(family)
}

func sumProcesses(pids []int) *api.Usage {
	const msPerTick = 10
	var usage api.Usage
	for _, pid := range pids {
		process, err := procfs.NewProc(pid)
		if err != nil {
			continue
		}
		if stat, err := process.Stat(); err == nil {
			usage.CPUMS += msPerTick * (int64(stat.UTime+stat.STime) + int64(stat.CUTime+stat.CSTime))
			usage.MemoryBytes += int64(stat.ResidentMemory())
			usage.Tasks += int64(stat.NumThreads)
		}
	}
	return &usage
}
