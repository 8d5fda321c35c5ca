package history

import (
	"errors"
	"io/fs"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"harness/internal/paths"
	"harness/ledger"
)

// Decorate fills in the fields of a run that are derived when it is read.
func (h *History) Decorate(run *ledger.Run) {
	run.Detail = safe(run.Detail)
	if run.Ran() && plainName(run.Harness) {
		if path, ok := h.stored(*run, paths.RunLog); ok {
			run.Log, run.HasLog = path, true
		} else if run.Log != "" && h.hasOwnLog(*run) {
			run.LogPruned = !run.Open()
		} else if run.Log != "" {
			_, run.HasLog = existing(run.Log)
		}
	}
	if h.live != nil && len(run.Sessions) > 0 && run.Sessions[0].TraceID != "" {
		run.TraceURL = strings.ReplaceAll(h.live.TraceURL(), "{trace_id}", url.PathEscape(run.Sessions[0].TraceID))
	}
}

// hasOwnLog tells a run with a log of its own, present or not, from one that only wrote to its harness's.
func (h *History) hasOwnLog(run ledger.Run) bool {
	if _, ok := h.stored(run, paths.RunLog); ok {
		return true
	}
	if run.Log == "" { // a run's first line is written before its id, and so its log, is known
		return run.Kind == ledger.OneShot
	}
	return run.Log != h.layout.Log(run.Harness) && filepath.Base(run.Log) == filepath.Base(h.path(run, paths.RunLog))
}

func (h *History) path(run ledger.Run, file paths.RunFile) string {
	return h.layout.Run(run.Harness, run.ID, file)
}

// stored finds one of a run's files, plain or compressed.
func (h *History) stored(run ledger.Run, file paths.RunFile) (path string, ok bool) {
	return existing(h.path(run, file))
}

func existing(path string) (string, bool) {
	for _, form := range []string{path, path + ".zst"} {
		if _, err := os.Stat(form); err == nil {
			return form, true
		}
	}
	return path, false
}

// runFiles lists the files of a harness's runs by run id.
func (h *History) runFiles(name string) (map[int64][]string, error) {
	files := map[int64][]string{}
	if !plainName(name) {
		return files, nil
	}
	entries, err := os.ReadDir(h.layout.RunDir(name))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, entry := range entries {
		number, _, dotted := strings.Cut(entry.Name(), ".")
		if id, err := strconv.ParseInt(number, 10, 64); err == nil && dotted && !entry.IsDir() {
			files[id] = append(files[id], filepath.Join(h.layout.RunDir(name), entry.Name()))
		}
	}
	return files, nil
}

// PruneRunFiles deletes the files of all but a harness's newest keep runs and its open ones.
// Their records stay. A keep of zero keeps everything. On-demand runs have a bound of their own, and do not count.
func (h *History) PruneRunFiles(name string, keep int) error {
	files, err := h.runFiles(name)
	maps.DeleteFunc(files, func(id int64, own []string) bool {
		return slices.Contains(own, h.layout.Run(name, id, paths.RunRequest))
	})
	if err != nil || keep <= 0 || len(files) <= keep {
		return err
	}
	ids := slices.Sorted(maps.Keys(files))
	for _, id := range ids[:len(ids)-keep] {
		if run, err := h.ledger.Get(name, id); err == nil && run.Open() {
			continue
		}
		for _, path := range files[id] {
			if failed := os.Remove(path); !errors.Is(failed, fs.ErrNotExist) {
				err = errors.Join(err, failed)
			}
		}
	}
	return err
}
