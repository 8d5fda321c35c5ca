package runner

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"
)

// ErrBusy means that another process holds a journal.
var ErrBusy = errors.New("another process is at work on it")

// Journal is a file of JSON lines that one process at a time adds to.
type Journal[Line any] struct{ file *os.File }

// OpenJournal locks a journal, making it if need be, and returns what it holds.
func OpenJournal[Line any](path string) (*Journal[Line], []Line, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, nil, err
	}
	lines, err := takeOver[Line](file)
	if err != nil {
		return nil, nil, errors.Join(fmt.Errorf("%s: %w", path, err), file.Close())
	}
	return &Journal[Line]{file}, lines, nil
}

func takeOver[Line any](file *os.File) ([]Line, error) {
	if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); errors.Is(err, syscall.EWOULDBLOCK) {
		return nil, ErrBusy
	} else if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(file)
	if err != nil {
		return nil, err
	}
	whole := WholeLines(data)
	var lines []Line
	for text := range bytes.Lines(whole) {
		var line Line
		if err := json.Unmarshal(text, &line); err != nil {
			return nil, fmt.Errorf("line %d is damaged: %w", len(lines)+1, err)
		}
		lines = append(lines, line)
	}
	if len(whole) < len(data) {
		err = file.Truncate(int64(len(whole)))
	}
	return lines, err
}

// WholeLines drops a last line that its writer did not live to finish.
func WholeLines(data []byte) []byte { return data[:bytes.LastIndexByte(data, '\n')+1] }

// Note adds a line that outlasts the process, but may not outlast a power failure.
func (j *Journal[Line]) Note(line Line) error { return json.NewEncoder(j.file).Encode(line) }

// Commit adds a line, and returns once it is on disk.
func (j *Journal[Line]) Commit(line Line) error {
	if err := j.Note(line); err != nil {
		return err
	}
	return j.file.Sync()
}

// Close releases the journal.
func (j *Journal[Line]) Close() error { return j.file.Close() }
