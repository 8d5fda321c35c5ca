package reconcile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"harness/internal/paths"
)

// dataDirs holds the hooks' data directories, inside a workdir.
const dataDirs = ".harness-run"

// makeDataDir creates the run's run.datadir. The agent can write the workdir, so no link may lead out of it.
func (d *draft) makeDataDir() error {
	workdir, err := os.OpenRoot(d.workdir)
	if err != nil {
		return err
	}
	defer workdir.Close()
	dir := filepath.Join(dataDirs, strconv.FormatInt(d.record.ID, 10))
	if err = workdir.MkdirAll(dataDirs, 0o700); err == nil {
		err = workdir.Mkdir(dir, 0o700)
	}
	if errors.Is(err, fs.ErrExist) { // another harness shares the workdir
		dir += "-" + paths.ID(d.record.Harness)
		err = workdir.MkdirAll(dir, 0o700)
	}
	if err != nil {
		return fmt.Errorf("create the run's data directory: %w", err)
	}
	d.dataDir = filepath.Join(d.workdir, dir)
	return nil
}

// keepDirs notes the directories that a draft has made, and deletes data directories beyond keep_runs.
func (f *Fleet) keepDirs(m *member, d *draft) {
	r := m.Run
	fresh := d.dataDir != r.DataDir
	r.Workdir, r.Record.Workdir, r.DataDir = d.workdir, d.workdir, d.dataDir
	if fresh && m.Scope != scopeOnDemand { // that one counts once it has ended: any number of them may be live
		f.keepDataDir(m, r)
	}
}

// keepDataDir counts a run's data directory toward the keep_runs of m.
func (f *Fleet) keepDataDir(m *member, r *run) {
	if r.DataDir == "" || r.Def.WorkdirTemplated {
		return // those go with their workdir
	}
	dirs := append(m.saved.DataDirs, r.DataDir)
	cut := max(0, len(dirs)-r.Def.KeepRuns)
	if m.Run != nil && slices.Contains(dirs[:cut], m.Run.DataDir) {
		cut = slices.Index(dirs, m.Run.DataDir) // the harness's own run still needs it
	}
	m.saved.DataDirs = dirs[cut:]
	f.markUnsaved()
	go func() {
		for _, dir := range dirs[:cut] {
			if err := removeDataDir(dir); err != nil {
				f.Log.Warn("cannot remove an old data directory", "harness", m.name, "error", err)
			}
		}
	}()
}

func removeDataDir(dir string) error {
	workdir, err := os.OpenRoot(filepath.Dir(filepath.Dir(dir)))
	if err != nil {
		return err
	}
	defer workdir.Close()
	return workdir.RemoveAll(filepath.Join(dataDirs, filepath.Base(dir)))
}
