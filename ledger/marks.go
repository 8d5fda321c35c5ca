package ledger

import (
	"encoding/json/v2"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"harness/internal/problem"
)

const marksName = "marks.json"

// marks are the highest numbers ever given out. They outlive the lines that
// carried them, so unlike the index they cannot be rebuilt.
type marks struct {
	V      int              `json:"v"`
	Seq    int64            `json:"seq"`
	RunIDs map[string]int64 `json:"run_ids"`
}

func (x *index) marks() marks {
	m := marks{V: Version, Seq: x.Seq, RunIDs: make(map[string]int64, len(x.Harnesses))}
	for name, h := range x.Harnesses {
		m.RunIDs[name] = h.LastID
	}
	return m
}

func (x *index) raise(m marks) {
	x.Seq = max(x.Seq, m.Seq)
	for name, id := range m.RunIDs {
		x.reserve(name, id)
	}
}

func readMarks(dir string) (marks, error) {
	var m marks
	path := filepath.Join(dir, marksName)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return m, nil
	}
	if err == nil {
		err = json.Unmarshal(data, &m)
	}
	if err != nil {
		return marks{}, problem.Newf(codeUnavailable, "read %s: %v", path, err).
			Fix("restore the file, or delete it; without it a harness whose records were all pruned may reuse run ids")
	}
	return m, nil
}

func (m marks) write(dir string) error {
	data, err := json.Marshal(m, json.Deterministic(true))
	if err != nil {
		return err
	}
	return replaceFile(filepath.Join(dir, marksName), append(data, '\n'))
}
