package telemetry

import (
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"time"
)

const fileSchema = "harness.telemetry/v1"

// eventsFile is opened for each batch, so it may be moved or deleted at any time.
type eventsFile struct {
	path     string
	maxBytes int64
	keep     int
}

func (f *eventsFile) write(batch []*item) error {
	var lines []byte
	for _, it := range batch {
		fields := map[string]string{
			"schema": fileSchema, "severity": string(it.severity), "body": it.body,
			"time": it.start.UTC().Format(time.RFC3339Nano), "observed_time": it.observed.UTC().Format(time.RFC3339Nano),
			"trace_id": hex.EncodeToString(it.trace[:]), "span_id": hex.EncodeToString(it.span[:]),
		}
		maps.Copy(fields, it.attributes)
		line, err := json.Marshal(fields)
		if err != nil {
			return err
		}
		lines = append(append(lines, line...), '\n')
	}
	if info, err := os.Stat(f.path); err == nil && info.Size() > 0 && info.Size()+int64(len(lines)) > f.maxBytes {
		if err := f.rotate(); err != nil {
			return err
		}
	}
	if err := os.MkdirAll(filepath.Dir(f.path), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(f.path, os.O_RDWR|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	if endsTorn(file) {
		lines = append([]byte("\n"), lines...)
	}
	_, err = file.Write(lines)
	return errors.Join(err, file.Close())
}

func endsTorn(file *os.File) bool {
	info, err := file.Stat()
	if err != nil || info.Size() == 0 {
		return false
	}
	var last [1]byte
	_, err = file.ReadAt(last[:], info.Size()-1)
	return err == nil && last[0] != '\n'
}

func (f *eventsFile) rotate() error {
	for n := f.keep; n >= 1; n-- {
		from := fmt.Sprintf("%s.%d", f.path, n-1)
		if n == 1 {
			from = f.path
		}
		if err := os.Rename(from, fmt.Sprintf("%s.%d", f.path, n)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}
