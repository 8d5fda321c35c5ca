package proc

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/prometheus/procfs"
)

func TestStatAgreesWithProcfsOnAnAwkwardName(t *testing.T) {
	program := filepath.Join(t.TempDir(), "a) Z (b")
	if err := os.Symlink("/bin/sh", program); err != nil {
		t.Fatal(err)
	}
	cmd := Command(t.Context(), program, "-c", "echo; read line")
	in, _ := cmd.StdinPipe()
	out, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	_, _ = out.Read(make([]byte, 1))
	process, _ := procfs.NewProc(cmd.Process.Pid)
	want, err := process.Stat()
	got, alive := ReadStat(cmd.Process.Pid)
	if err != nil || !alive || got.Command != "a) Z (b" || got.Zombie || got.Threads != 1 || uint64(got.Started) != want.Starttime {
		t.Errorf("got %+v\nwant %+v, %v", got, want, err)
	}
	if !slices.Contains(Children(os.Getpid()), cmd.Process.Pid) {
		t.Error("it is not among the children of a process with threads")
	}
	in.Close()
	_ = cmd.Wait()
	if _, alive := ReadStat(cmd.Process.Pid); alive {
		t.Error("it has a stat after its end")
	}
}

func TestReadTakesAFileOfSeveralChunksWhole(t *testing.T) {
	want, err := os.ReadFile("/proc/self/limits")
	if got := Read("/proc/self/limits"); err != nil || len(want) <= 1024 || got != string(want) {
		t.Errorf("got %q\nwant %q, %v", got, want, err)
	}
}

// A program chooses its own name, which must not shift the numbers after it.
func FuzzStat(f *testing.F) {
	f.Add("a) Z 1 2 (b\n")
	f.Fuzz(func(t *testing.T, name string) {
		parseStat(name)
		got, ok := parseStat("7 (" + name + ") S 1 7 7 0 -1 0 0 0 0 0 3 4 1 1 20 0 2 0 99 0 0 0\n")
		if want := (Stat{Command: name, CPU: 7 * Tick, ReapedCPU: 2 * Tick, Threads: 2, Started: 99}); !ok || got != want {
			t.Errorf("got %+v\nwant %+v", got, want)
		}
	})
}
