package main

import (
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/BurntSushi/toml"
	sd "github.com/coreos/go-systemd/v22/dbus"
	"github.com/klauspost/compress/zstd"

	"harness/internal/api"
	"harness/internal/proc"
	"harness/systemd"
)

// floor is work that grows, and that a call needs however short its answer. It is timed in this process, with nothing else.
type floor string

const (
	parseConfig floor = "parse the config"
	readUsage   floor = "read each harness's CPU and memory"
	readLog     floor = "decompress the log"
	readDigests floor = "read the ledger's digests"
	runUnit     floor = "run `true` as a bare unit"
)

func (s *site) measureFloors(floors *sheet) {
	bus := must(sd.NewUserConnectionContext(s.ctx))
	defer bus.Close() // or it would be sent the signals of every later job
	measure := func(f floor, work func()) {
		c := call{name: string(f), do: func() int { work(); return 0 }}
		floors.add(c, c.measure())
	}
	measure(parseConfig, s.parsingConfig())
	measure(readUsage, s.readingUsage())
	measure(readLog, readingFiles(strings.TrimSuffix(s.layout.Log("guest"), ".log")+"*.log*"))
	measure(readDigests, readingFiles(filepath.Join(s.layout.Ledger(), "index/*.digest")))
	measure(runUnit, s.runningUnit(bus))
}

func (s *site) parsingConfig() func() {
	path := ask[api.Daemon](s.instance, "daemon", "status").Config
	return func() { must(toml.DecodeFile(path, &map[string]toml.Primitive{})) }
}

// readingUsage reads two files for each harness that runs, on all cores.
func (s *site) readingUsage() func() {
	var files []string
	for _, h := range ask[[]api.Harness](s.instance, "list") {
		if h.PID != 0 {
			files = append(files, systemd.CgroupFile(systemd.CgroupOf(h.PID), "cpu.stat"), proc.Path(h.PID, "statm"))
		}
	}
	return func() {
		workers := runtime.GOMAXPROCS(0)
		together(workers, func(worker int) {
			for _, file := range files[len(files)*worker/workers : len(files)*(worker+1)/workers] {
				expect(proc.Read(file) != "", "a harness's usage cannot be read")
			}
		})
	}
}

// readingFiles reads all that match at once, through zstd where they need it.
func readingFiles(pattern string) func() {
	paths := must(filepath.Glob(pattern))
	return func() {
		together(len(paths), func(i int) {
			file := must(os.Open(paths[i]))
			defer file.Close()
			if !strings.HasSuffix(paths[i], ".zst") {
				must(io.Copy(io.Discard, file))
				return
			}
			text := must(zstd.NewReader(file, zstd.WithDecoderConcurrency(1)))
			defer text.Close()
			must(io.Copy(io.Discard, text))
		})
	}
}

// runningUnit asks the fleet's own manager, whose work for each unit grows with their number.
func (s *site) runningUnit(bus *sd.Conn) func() {
	properties := []sd.Property{sd.PropType("oneshot"), sd.PropExecStart([]string{"/bin/true"}, false)}
	return func() {
		done := make(chan string, 1)
		must(bus.StartTransientUnitContext(s.ctx, "bench-"+freshWord()+".service", "fail", properties, done))
		select {
		case result := <-done:
			expect(result == "done", "a bare unit did not run")
		case <-s.ctx.Done():
			check(s.ctx.Err())
		}
	}
}
