package launch

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"harness/internal/paths"
	"harness/systemd"
)

// Exit is how one invocation of a unit ended, whether or not it was admitted.
type Exit struct {
	Invocation string    `json:"invocation"`
	At         time.Time `json:"at"`
	Code       int       `json:"code"`              // -1 for a signal
	Signal     string    `json:"signal,omitempty"`  // "SIGKILL"
	Result     string    `json:"result"`            // systemd's: "success", "exit-code", "timeout" ...
	GaveUp     bool      `json:"gave_up,omitempty"` // the launcher found no daemon

	// Asked of the manager when no daemon answered.
	JobKnown     bool        `json:"job_known,omitempty"`
	Job          systemd.Job `json:"job,omitempty"`
	ShuttingDown bool        `json:"shutting_down,omitempty"`

	CPU        time.Duration `json:"cpu_ns,omitempty"`
	MemoryPeak int64         `json:"memory_peak_bytes,omitempty"`
	OOMKills   int           `json:"oom_kills,omitempty"`
}

// A sandboxed program can write anything to its unit's directory, so reading it is bounded.
const (
	exitSuffix   = ".exit"
	maxExitBytes = 1024
	maxEntries   = 4096
)

// writeExit does not sync: a record has no meaning after a reboot.
func writeExit(dir string, exit Exit) error {
	data, err := json.Marshal(exit)
	if err != nil {
		return err
	}
	// The program may have locked the directory, or put another in the record's place.
	if err := errors.Join(os.MkdirAll(dir, 0o700), os.Chmod(dir, 0o700)); err != nil {
		return err
	}
	path, temporary := filepath.Join(dir, exit.Invocation+exitSuffix), filepath.Join(dir, rand.Text())
	if info, err := os.Lstat(path); err == nil && info.IsDir() {
		_ = os.Rename(path, filepath.Join(dir, rand.Text())) // or the next rename reports it
	}
	if err := os.WriteFile(temporary, data, 0o600); err != nil {
		return err
	}
	return os.Rename(temporary, path)
}

// Exits returns the records that have not been forgotten, oldest first. It passes over anything else.
// While a sandboxed program runs it can forge its own record, which the true one then replaces.
func Exits(l paths.Layout, id string) ([]Exit, error) {
	dir, err := os.Open(l.UnitDir(id))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("read exit records: %w", err)
	}
	defer dir.Close()
	names, err := dir.Readdirnames(maxEntries)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("read exit records: %w", err)
	}
	var exits []Exit
	for _, name := range names {
		if invocation, ok := strings.CutSuffix(name, exitSuffix); ok && isID(invocation) {
			if exit, ok := readExit(filepath.Join(dir.Name(), name)); ok && exit.Invocation == invocation {
				exits = append(exits, exit)
			}
		}
	}
	slices.SortFunc(exits, func(a, b Exit) int { return a.At.Compare(b.At) })
	return exits, nil
}

func readExit(path string) (exit Exit, ok bool) {
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if err != nil {
		return exit, false
	}
	defer f.Close()
	if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() || json.NewDecoder(io.LimitReader(f, maxExitBytes)).Decode(&exit) != nil {
		return exit, false
	}
	unprintable := func(r rune) bool { return r <= ' ' || r > '~' }
	return exit, !strings.ContainsFunc(exit.Signal+exit.Result+string(exit.Job), unprintable)
}

// Forget removes a record that has been dealt with.
func Forget(l paths.Layout, id, invocation string) {
	if isID(invocation) {
		_ = os.Remove(filepath.Join(l.UnitDir(id), invocation+exitSuffix)) // one that stays is only read again
	}
}
