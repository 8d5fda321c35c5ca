package suite

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"harness/internal/proc"
)

// Process is an entry of .running.
type Process struct {
	Host    string    `json:"host"`
	PID     int       `json:"pid"`
	Started time.Time `json:"started"`
	BootID  *string   `json:"boot_id"`
	// StartTicks tells it from a later process with its pid.
	StartTicks string `json:"start_ticks,omitempty"`
}

type running struct {
	SchemaVersion int       `json:"schema_version"`
	Processes     []Process `json:"processes"`
}

// Liveness says whether anything is at work on a suite.
type Liveness string

// The values of Liveness.
const (
	Running Liveness = "running"
	Stale   Liveness = "stale"   // its process died without a word
	Unknown Liveness = "unknown" // its process is on another host
	Stopped Liveness = "stopped"
)

func thisProcess() Process {
	host, _ := os.Hostname() // an empty name still equals itself
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return Process{Host: host, PID: os.Getpid(), Started: now(), BootID: orNull(strings.TrimSpace(string(boot))), StartTicks: proc.StartTime(os.Getpid())}
}

func (p Process) liveness(here Process) Liveness {
	switch ticks := proc.StartTime(p.PID); {
	case p.Host != here.Host:
		return Unknown
	case p.BootID != nil && here.BootID != nil && *p.BootID != *here.BootID, ticks == "", ticks != p.StartTicks:
		return Stale
	}
	return Running
}

func readRunning(output string) ([]Process, error) {
	file, err := readVersioned[running](filepath.Join(output, runningFile), runningVersion)
	if errors.Is(err, fs.ErrNotExist) {
		return []Process{}, nil
	} else if err != nil {
		return []Process{}, err
	}
	return file.Processes, nil
}

// setRunning adds or removes this process, and drops the dead. The caller holds the directory's lock.
func setRunning(output string, self Process, present bool) error {
	processes, _ := readRunning(output) // a damaged list is replaced
	processes = slices.DeleteFunc(processes, func(p Process) bool {
		return p.liveness(self) == Stale || p.Host == self.Host && p.PID == self.PID
	})
	if present {
		processes = append(processes, self)
	}
	path := filepath.Join(output, runningFile)
	if len(processes) == 0 {
		return os.RemoveAll(path)
	}
	return writeJSON(path, running{runningVersion, processes})
}
