package main

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"harness/internal/api"
	"harness/internal/logs"
	"harness/ledger"
	"harness/systemd/systemdtest"
)

// resources are counts of what could leak: the daemon's own, and the descriptors that systemd holds for it.
type resources struct{ goroutines, descriptors, stored int }

func (s *soak) resources() resources {
	metrics := ask(s, api.Metrics, api.None{})
	gauge := func(name string) int {
		value, _ := strconv.Atoi(regexp.MustCompile(`(?m)^` + name + ` (\d+)$`).FindStringSubmatch(metrics)[1])
		return value
	}
	stored, _ := strconv.Atoi(strings.TrimSpace(s.mustRun("systemctl", "--user", "show", "-P", "NFileDescriptorStore", s.layout.Prefix)))
	return resources{gauge("go_goroutines"), gauge("process_open_fds"), stored}
}

func (s *soak) checkNoLeak(before resources) {
	const slack = 12 // two more residents may be up than before
	var now resources
	defer func() { s.Logf("resources went from %+v to %+v", before, now) }()
	systemdtest.Eventually(s, "the daemon to give back what it took", func() bool {
		now = s.resources()
		return now.goroutines <= before.goroutines+slack && now.descriptors <= before.descriptors+slack && now.stored <= before.stored+slack
	})
}

func (s *soak) checkIntent() {
	for which, enabled := range s.intent {
		h := s.await(fmt.Sprint("churn", which), map[bool]api.State{true: api.Running, false: api.Stopped}[enabled])
		if h.Enabled != enabled || s.active(h.Name) != enabled {
			s.Errorf("%s should have intent %v: %+v", h.Name, enabled, h)
		}
	}
}

// seen counts the lines that a program has noted.
func (s *soak) seen(name string) map[string]int {
	text, _ := os.ReadFile(s.path(name)) // none, if it never ran
	counts := map[string]int{}
	for line := range strings.Lines(string(text)) {
		counts[strings.TrimSpace(line)]++
	}
	return counts
}

func (s *soak) checkRecords() {
	by := map[string][]ledger.Run{}
	for _, run := range s.records() {
		if by[run.Harness] = append(by[run.Harness], run); run.Open() || run.Reason == ledger.ReasonDaemonCrash || run.Reason == ledger.ReasonSpawn {
			s.Errorf("a run was lost: %+v", run)
		}
	}
	if len(by["steady"]) != 1 {
		s.Errorf("steady has %d runs", len(by["steady"]))
	}
	for _, run := range slices.Concat(by["churn0"], by["churn1"]) {
		if run.Outcome == ledger.Failed || run.Outcome == ledger.Success {
			s.Errorf("a resident died unasked: %+v", run)
		}
	}
	if violations := s.seen("violations"); len(violations) > 0 {
		s.Error(violations)
	}
	s.checkExits(by["crashy"], len(s.seen("crashy.seen")))
	s.checkTriggered(by["manual"])
	s.checkDelivered(by["queued"], by["skipping"])
	s.checkWindows(by["cron"])
}

// checkExits finds every process's own exit code. The last may have been stopped with the daemon.
func (s *soak) checkExits(runs []ledger.Run, started int) {
	exits := 0
	for _, run := range runs {
		if run.ExitCode != nil && *run.ExitCode == 5 {
			exits++
		}
	}
	if exits != started && exits != started-1 {
		s.Errorf("crashy started %d times, and has %d exits on record", started, exits)
	}
}

func (s *soak) checkTriggered(runs []ledger.Run) {
	ran, ids := s.seen("manual.seen"), slices.Clone(s.triggered)
	for noted := range ran {
		id, _ := strconv.ParseInt(noted, 10, 64) // else it is no record's
		ids = append(ids, id)
	}
	slices.Sort(ids)
	for _, id := range slices.Compact(ids) {
		i := slices.IndexFunc(runs, func(run ledger.Run) bool { return run.ID == id })
		if times := ran[fmt.Sprint(id)]; times != 1 || i < 0 || runs[i].ExitCode == nil || *runs[i].ExitCode != 7 {
			s.Errorf("run %d ran %d times; its record: %+v", id, times, runs[max(i, 0):i+1])
		}
	}
}

func (s *soak) checkDelivered(queued, skipping []ledger.Run) {
	ran, recorded, counted := s.seen("queued.seen"), map[string]int{}, 0
	for _, run := range queued {
		recorded[run.EventID]++
	}
	for _, id := range s.delivered {
		if ran[id] != 1 || recorded[id] != 1 {
			s.Errorf("%s ran %d times and has %d records", id, ran[id], recorded[id])
		}
	}
	for _, run := range skipping {
		counted += max(1, run.Coalesced)
	}
	if counted != len(s.delivered) {
		s.Errorf("%d events were accepted, and runs and skips count %d", len(s.delivered), counted)
	}
}

// checkWindows counts each second between the first window and the last exactly once.
func (s *soak) checkWindows(runs []ledger.Run) {
	var first, last time.Time
	counted := 0
	for _, run := range runs {
		counted += max(1, run.Windows, run.Coalesced)
		for _, window := range []time.Time{run.FirstWindow, run.Window} {
			if first.IsZero() || !window.IsZero() && window.Before(first) {
				first = window
			}
			if window.After(last) {
				last = window
			}
		}
	}
	if windows := int(last.Sub(first)/time.Second) + 1; counted != windows {
		s.Errorf("%d windows passed, and the ledger counts %d", windows, counted)
	}
}

// checkOutput reads every numbered line once. Only a full disk may lose some, and the log must say so there.
func (s *soak) checkOutput() {
	rotated, _ := filepath.Glob(strings.TrimSuffix(s.layout.Log("steady"), ".log") + "-*.log*")
	want, excused := 1, false
	for _, path := range append(slices.DeleteFunc(rotated, func(path string) bool { return strings.Contains(path, ".times") }), s.layout.Log("steady")) {
		file, err := logs.Open(strings.TrimSuffix(path, ".zst"))
		if err != nil {
			s.Fatal(err)
		}
		text, err := io.ReadAll(file)
		if file.Close(); err != nil {
			s.Fatal(err)
		}
		for line := range strings.Lines(string(text)) {
			excused = excused || s.fills > 0 && strings.Contains(line, "were lost here")
			var got int
			if _, err := fmt.Sscanf(line, "line %d\n", &got); err != nil {
				continue
			}
			if got < want || got > want && !excused {
				s.Fatalf("line %d came where %d was due", got, want)
			}
			want, excused = got+1, false
		}
	}
	if want < 100 {
		s.Errorf("only %d lines were logged", want-1)
	}
}

func (s *soak) checkNothingIsLeft() {
	if units := s.mustRun("systemctl", "--user", "list-units", "--all", "--plain", "--no-legend", s.layout.Prefix+"-*", s.layout.Prefix+".*.*"); units != "" {
		s.Errorf("units are left:\n%s", units)
	}
	if processes, err := s.run("pgrep", "-af", "^sleep 3600$|"+s.layout.Launcher()+"|"+s.layout.Binary()); err == nil {
		s.Errorf("processes are left:\n%s", processes)
	}
	if dirs, _ := filepath.Glob(s.layout.UnitDir("*")); len(dirs) > 0 {
		s.Errorf("unit directories are left: %v", dirs)
	}
}
