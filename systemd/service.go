package systemd

import (
	"math"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// Restart is a service's Restart= policy.
type Restart string

// The zero value is RestartNo.
const (
	RestartNo        Restart = "no"
	RestartOnFailure Restart = "on-failure" // death by any signal is a failure
	RestartAlways    Restart = "always"
)

// Service is a transient Type=notify service.
type Service struct {
	Name        string
	Slice       string // Define makes this slice the service's pin, so it must be the service's alone
	Description string
	After       []string

	// A daemon-reload mangles ";" and "$" in a command, and anyone may read Environment:
	// neither is a place for a user's text.
	ExecStart    []string
	ExecReload   []string
	ExecStopPost []string
	Environment  []string

	Restart        Restart
	RestartDelay   time.Duration
	FinalExitCodes []int32       // never restarted
	StartTimeout   time.Duration // zero: none
	StopTimeout    time.Duration // from SIGTERM to SIGKILL; zero: DefaultStopTimeout

	// For a service that hands its descriptors to its successor.
	Watchdog      time.Duration
	FDStoreMax    uint32
	OpenFiles     uint64
	RestartSignal syscall.Signal

	Limits  Limits
	Sandbox *Sandbox
}

// DefaultStopTimeout is systemd's own.
const DefaultStopTimeout = 90 * time.Second

// Fingerprint changes with everything that cannot change on a live unit.
func (s Service) Fingerprint() string {
	s.Limits = Limits{Nice: s.Limits.Nice}
	return fingerprint(s.Description, s.settings())
}

// String is the unit as `systemctl cat` shows it.
func (s Service) String() string { return s.described().text(s.Name) }

// File is the unit as a file holds it.
func (s Service) File() string {
	return append(settings{word("Description", printable(s.Description)).in("Unit")}, s.settings()...).text(s.Name)
}

func (s Service) described() settings {
	return append(settings{describe(s.Description, s.Fingerprint())}, s.settings()...)
}

func (s Service) settings() settings {
	all := settings{span("StartLimitIntervalSec", 0).in("Unit")}
	if len(s.After) > 0 {
		all = append(all, newSetting("After", s.After, strings.Join(s.After, " ")).in("Unit"))
	}
	all = append(all, word("Type", "notify"), command("ExecStart", s.ExecStart))
	if len(s.ExecReload) > 0 {
		all = append(all, command("ExecReload", s.ExecReload))
	}
	if len(s.ExecStopPost) > 0 {
		all = append(all, command("ExecStopPost", s.ExecStopPost), word("NotifyAccess", "exec")) // so that it may ask for time
	}
	if s.Slice != "" {
		all = append(all, word("Slice", s.Slice))
	}
	all = append(all, words("Environment", s.Environment)...)
	all = append(all, s.restartSettings()...)
	all = append(all, timeout("TimeoutStartSec", s.StartTimeout), span("TimeoutStopSec", s.StopGrace()),
		flag("IgnoreSIGPIPE", false),
		word("OOMPolicy", "continue")) // the default ends the service when a child of it is killed
	if s.Watchdog > 0 {
		all = append(all, span("WatchdogSec", s.Watchdog))
	}
	if s.FDStoreMax > 0 {
		all = append(all, number("FileDescriptorStoreMax", s.FDStoreMax))
	}
	if s.OpenFiles > 0 {
		all = append(all, number("LimitNOFILE", s.OpenFiles)) // the soft limit too
	}
	if s.RestartSignal != 0 {
		all = append(all, number("RestartKillSignal", int32(s.RestartSignal)))
	}
	if s.Limits.Nice != 0 {
		all = append(all, number("Nice", int32(s.Limits.Nice)))
	}
	for _, limit := range s.Limits.settings() {
		if limit.value != infinity {
			all = append(all, limit)
		}
	}
	if s.Sandbox != nil {
		all = append(all, s.Sandbox.settings()...)
	}
	return all
}

// StopGrace is StopTimeout with its default applied.
func (s Service) StopGrace() time.Duration {
	if s.StopTimeout <= 0 {
		return DefaultStopTimeout
	}
	return s.StopTimeout
}

// exitStatuses is the bus form of RestartPreventExitStatus= and its kin.
type exitStatuses struct{ Codes, Signals []int32 }

func (s Service) restartSettings() settings {
	if s.Restart == "" || s.Restart == RestartNo {
		return settings{word("Restart", string(RestartNo))}
	}
	all := settings{word("Restart", string(s.Restart)), span("RestartSec", s.RestartDelay)}
	if s.Restart == RestartOnFailure {
		// systemd counts these deaths as clean.
		signals := []int32{int32(syscall.SIGHUP), int32(syscall.SIGINT), int32(syscall.SIGPIPE), int32(syscall.SIGTERM)}
		all = append(all, newSetting("RestartForceExitStatus", exitStatuses{Signals: signals}, "HUP INT PIPE TERM"))
	}
	if len(s.FinalExitCodes) > 0 {
		codes := make([]string, len(s.FinalExitCodes))
		for i, code := range s.FinalExitCodes {
			codes[i] = strconv.Itoa(int(code))
		}
		all = append(all, newSetting("RestartPreventExitStatus", exitStatuses{Codes: s.FinalExitCodes}, strings.Join(codes, " ")))
	}
	return all
}

// Limits caps a service or a slice. Zero means no limit.
type Limits struct {
	MemoryMax  int64 // bytes; also turns swap off, or the cap would only move the excess to disk
	MemoryHigh int64
	CPUQuota   int // percent of one CPU
	TasksMax   int
	Nice       int
}

// settings names every live limit, so that applying them also lifts those that are no longer set.
func (l Limits) settings() settings {
	limit := func(key string, value int64) setting {
		if value <= 0 {
			return newSetting(key, uint64(math.MaxUint64), infinity)
		}
		return number(key, uint64(value))
	}
	swap := limit("MemorySwapMax", 0)
	if l.MemoryMax > 0 {
		swap = number("MemorySwapMax", uint64(0))
	}
	cpu := limit("CPUQuotaPerSecUSec", int64(l.CPUQuota)*10_000)
	if l.CPUQuota > 0 {
		cpu.key, cpu.value = "CPUQuota", strconv.Itoa(l.CPUQuota)+"%"
	}
	return settings{limit("MemoryMax", l.MemoryMax), swap, limit("MemoryHigh", l.MemoryHigh), cpu, limit("TasksMax", int64(l.TasksMax))}
}

// Keys names the limits that are set, as users write them.
func (l Limits) Keys() []string {
	var keys []string
	for i, set := range []bool{l.MemoryMax > 0, l.MemoryHigh > 0, l.CPUQuota > 0, l.TasksMax > 0, l.Nice != 0} {
		if set {
			keys = append(keys, [...]string{"memory_max", "memory_high", "cpu_quota", "tasks_max", "nice"}[i])
		}
	}
	return keys
}
