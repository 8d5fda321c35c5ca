package ledger

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"
)

const (
	daySuffix     = ".jsonl"
	secondsPerDay = 24 * 60 * 60
)

// day counts UTC days from 1970, and names a day file.
type day int32

func dayOf(t time.Time) day { return day(t.Unix() / secondsPerDay) }

func (d day) start() time.Time { return time.Unix(int64(d)*secondsPerDay, 0).UTC() }

func (d day) path(dir string) string {
	return filepath.Join(dir, d.start().Format(time.DateOnly)+daySuffix)
}

// listDays finds the day files in dir. A missing directory has none.
func listDays(dir string) (map[day]fs.FileInfo, error) {
	names, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	days := map[day]fs.FileInfo{}
	for _, name := range names {
		date, ok := strings.CutSuffix(name.Name(), daySuffix)
		start, err := time.Parse(time.DateOnly, date)
		if !ok || err != nil {
			continue
		}
		info, err := os.Stat(filepath.Join(dir, name.Name()))
		switch {
		case errors.Is(err, fs.ErrNotExist): // pruned just now
		case err != nil:
			return nil, err
		case info.Mode().IsRegular():
			days[dayOf(start)] = info
		}
	}
	return days, nil
}

// extent is the part of a day file that the index covers.
type extent struct {
	Size       int64  `json:"size"`
	FirstEntry int64  `json:"first_entry"` // older entries for this day belong to a file that was pruned
	ModTime    int64  `json:"mod_time"`
	Ending     uint32 `json:"ending"` // checksum of the bytes just before Size
	stamped    bool   // ModTime and Ending belong to Size
}

// stamp notes how to recognise the file later.
func (e *extent) stamp(path string) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	e.ModTime = info.ModTime().UnixNano()
	e.Ending, err = ending(path, e.Size)
	e.stamped = err == nil
	return err
}

// holds reports whether the file has changed by nothing but appending.
func (e extent) holds(path string, info fs.FileInfo) bool {
	if info == nil || info.Size() < e.Size {
		return false
	}
	if info.Size() == e.Size {
		return info.ModTime().UnixNano() == e.ModTime
	}
	sum, err := ending(path, e.Size)
	return err == nil && sum == e.Ending
}

func ending(path string, size int64) (uint32, error) {
	f, err := os.Open(path)
	if err != nil {
		return 0, err
	}
	defer f.Close()
	last := make([]byte, min(size, 1024))
	_, err = f.ReadAt(last, size-int64(len(last)))
	return checksum(0, last), err
}
