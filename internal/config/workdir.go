package config

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
)

// RunDirMarker is the file that marks a directory as made for a run, and so as safe to delete.
const RunDirMarker = ".harness-run-dir"

// WorkdirRoot is the deepest directory that holds every workdir of h.
func (h *Harness) WorkdirRoot() string {
	if !h.WorkdirTemplated {
		return h.Workdir
	}
	fixed, rest := h.splitWorkdir()
	if len(rest) == 0 {
		return fixed
	}
	return filepath.Dir(fixed + "x")
}

// splitWorkdir renders the workdir up to its first placeholder that changes between runs.
func (h *Harness) splitWorkdir() (fixed string, rest template) {
	parts, _ := parseTemplate(h.Workdir)
	r := renderer{h: h}
	for i, p := range parts {
		if strings.HasPrefix(p.path, "run.") {
			return fixed, parts[i:]
		}
		fixed += p.text + r.lookup(p.path)
	}
	return fixed, nil
}

// MakeWorkdir creates and marks the rendered workdir of a run, if h's is templated. A directory that was
// already there stays unmarked, so that pruning never takes what a user made.
func (h *Harness) MakeWorkdir(dir string) error {
	if _, err := os.Stat(dir); !h.WorkdirTemplated || err == nil {
		return nil
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, RunDirMarker), []byte(h.Name+"\n"), 0o600)
}

// PruneWorkdirs keeps the newest workdir_retain run directories, live among them. It deletes only
// directories that fit the template and are not marked as another harness's.
func (h *Harness) PruneWorkdirs(live string) error {
	if h.WorkdirRetain == 0 || !h.WorkdirTemplated {
		return nil
	}
	root := h.WorkdirRoot()
	entries, err := os.ReadDir(root)
	if err != nil {
		return err
	}
	pattern, err := h.workdirPattern()
	if err != nil {
		return err
	}
	type runDir struct {
		path string
		made time.Time
	}
	var others []runDir
	for _, entry := range entries {
		path := filepath.Join(root, entry.Name())
		if !entry.IsDir() || path == filepath.Clean(live) || !pattern.MatchString(entry.Name()) {
			continue
		}
		if made, ok := h.markedAt(path); ok {
			others = append(others, runDir{path, made})
		}
	}
	slices.SortFunc(others, func(a, b runDir) int {
		if order := b.made.Compare(a.made); order != 0 {
			return order
		}
		if len(a.path) != len(b.path) { // run 10 is newer than run 9
			return len(b.path) - len(a.path)
		}
		return strings.Compare(b.path, a.path)
	})
	keep := h.WorkdirRetain
	if live != "" {
		keep--
	}
	for _, dir := range others[min(keep, len(others)):] {
		err = errors.Join(err, os.RemoveAll(dir.path))
	}
	return err
}

func (h *Harness) markedAt(dir string) (time.Time, bool) {
	marker := filepath.Join(dir, RunDirMarker)
	info, err := os.Lstat(marker)
	if err != nil || !info.Mode().IsRegular() {
		return time.Time{}, false
	}
	owner, err := ReadText(marker)
	return info.ModTime(), err == nil && (owner == "" || owner == h.Name+"\n")
}

// workdirPattern matches the last element of any workdir of h.
func (h *Harness) workdirPattern() (*regexp.Regexp, error) {
	fixed, rest := h.splitWorkdir()
	pattern := "^" + regexp.QuoteMeta(fixed[strings.LastIndexByte(fixed, '/')+1:])
	r := renderer{h: h}
	for _, p := range rest {
		switch p.path {
		case "run.id":
			pattern += `\d*`
		case "run.date":
			pattern += `\d{4}-\d\d-\d\d`
		case "run.started_at":
			pattern += `\d{4}-\d\d-\d\dT[\d:.]+Z`
		case "run.trigger", "run.source":
			pattern += `[\w.-]*`
		default:
			pattern += regexp.QuoteMeta(p.text + r.lookup(p.path))
		}
	}
	return regexp.Compile(pattern + "$")
}
