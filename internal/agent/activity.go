package agent

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"

	"github.com/tidwall/gjson"

	"harness/internal/logs"
)

// maxActivityBytes bounds a run's activity file, unless Target.KeepAll. Past it, the older half is dropped.
const maxActivityBytes = 8 << 20

// ReadActivity returns the events after seq of a run's activity file, plain or compressed, oldest first.
// A run that has no file has no events.
func ReadActivity(path string, seq int64) (events []Event, err error) {
	err = ScanActivity(path, seq, func(event Event) bool {
		events = append(events, event)
		return true
	})
	return events, err
}

// ScanActivity is ReadActivity an event at a time, for as long as each returns true.
func ScanActivity(path string, seq int64, each func(Event) bool) error {
	file, err := logs.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer file.Close()
	lines := bufio.NewScanner(file)
	lines.Buffer(make([]byte, 64<<10), maxLineBytes)
	for lines.Scan() {
		if seq > 0 && gjson.GetBytes(lines.Bytes(), "seq").Int() <= seq {
			continue
		}
		var event Event
		if json.Unmarshal(lines.Bytes(), &event) == nil && !each(event) { // the last line may be half written
			break
		}
	}
	return lines.Err()
}

// recoverActivity drops a half-written last line and returns the Seq of the last whole one.
func recoverActivity(path string) (seq int64) {
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return 0
	}
	defer file.Close()
	size, _ := file.Seek(0, io.SeekEnd)
	var end int64
	for start, line := range linesBackward(file, size) {
		seq, end = gjson.Get(line, "seq").Int(), start+int64(len(line))+1
		break
	}
	if end < size {
		_ = file.Truncate(end) // at worst one later event is glued to the torn line
	}
	return seq
}

func appendActivity(path string, events []Event, keepAll bool) error {
	var lines bytes.Buffer
	encoder := json.NewEncoder(&lines)
	encoder.SetEscapeHTML(false)
	for i := range events {
		if err := encoder.Encode(&events[i]); err != nil {
			return err
		}
	}
	file, err := create(path, os.O_APPEND)
	if err != nil {
		return err
	}
	_, err = file.Write(lines.Bytes())
	size, _ := file.Seek(0, io.SeekCurrent)
	if err = errors.Join(err, file.Close()); err != nil {
		recoverActivity(path)
		return err
	}
	if keepAll || size <= maxActivityBytes {
		return nil
	}
	all, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	_, newer, _ := bytes.Cut(all[max(0, len(all)-maxActivityBytes/2):], []byte{'\n'})
	return replace(path, newer)
}
