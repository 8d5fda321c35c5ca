package proc

import (
	"os"
	"strconv"
	"strings"
	"time"
)

// Tick is the unit of a process's times. USER_HZ is 100 on every architecture that Go supports.
const Tick = 10 * time.Millisecond

// Stat is what the kernel tells of a process.
type Stat struct {
	Command   string
	Zombie    bool
	CPU       time.Duration
	ReapedCPU time.Duration // of the children that it has waited for
	Threads   int64
	Started   int64 // in ticks since boot
	Resident  int64 // bytes
}

// ReadStat reports false for a process that is gone.
func ReadStat(pid int) (Stat, bool) { return parseStat(Read(Path(pid, "stat"))) }

func parseStat(line string) (Stat, bool) {
	// Counted after the command's name, which may hold anything.
	const state, user, system, reapedUser, reapedSystem, threads, started, pages = 0, 11, 12, 13, 14, 17, 19, 21
	_, text, _ := strings.Cut(line, "(")
	name, rest, _ := strings.CutLast(text, ")")
	fields := strings.Fields(rest)
	if len(fields) <= pages {
		return Stat{}, false
	}
	number := func(field int) int64 {
		n, _ := strconv.ParseInt(fields[field], 10, 64)
		return n
	}
	return Stat{
		Command: name, Zombie: fields[state] == "Z", Threads: number(threads), Started: number(started),
		CPU: time.Duration(number(user)+number(system)) * Tick, ReapedCPU: time.Duration(number(reapedUser)+number(reapedSystem)) * Tick,
		Resident: number(pages) * int64(os.Getpagesize()),
	}, true
}
