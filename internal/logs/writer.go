package logs

import (
	"fmt"
	"os"
	"syscall"
	"time"
)

// Rotation is when a log moves aside, and how many rotated files stay.
const (
	RotateBytes = 8 << 20
	RotateAge   = 24 * time.Hour
	KeepRotated = 5
)

// Writer appends to one file, which it opens on first use. It is not safe for concurrent use.
type Writer struct {
	Path     string
	Archiver *Archiver // if set, the file rotates
	Raw      bool      // a machine reads it: no times, and no notice of a gap

	file, times *os.File
	size        int64
	marks       int64
	first, last int64 // seconds of the first and last mark
	stamp       string
	lost        int64
	noticed     struct{ lost, length int64 } // the notice of a gap that the last Prepare wrote
}

// Prepare opens or rotates the file as needed, and returns the offset at which the next Write lands.
// A caller that records the offset can tell after a crash how much of that write was made.
func (w *Writer) Prepare(now time.Time) (int64, error) {
	if err := w.refresh(); err != nil {
		return 0, err
	}
	aged := w.marks > 0 && now.Sub(time.Unix(w.first, 0)) >= RotateAge
	if w.Archiver != nil && w.size > 0 && (w.size >= RotateBytes || aged) {
		if err := w.rotate(now); err != nil {
			return 0, err
		}
	}
	if w.noticed.lost, w.noticed.length = 0, 0; w.lost > 0 && !w.Raw {
		notice := Note(now, fmt.Sprintf("%d bytes of output were lost here: this file could not be written", w.lost))
		if err := w.append(notice, now); err != nil {
			return 0, err
		}
		w.noticed.lost, w.noticed.length = w.lost, int64(len(notice))
	}
	w.lost = 0
	return w.size, nil
}

// Write follows a successful Prepare. It appends all of p or none of it.
func (w *Writer) Write(p []byte, now time.Time) error {
	err := w.append(p, now)
	if err != nil {
		w.Lose(len(p))
		// A full disk may have room for the notice alone. The gap goes on, so it gets one at its end.
		if w.file.Truncate(w.size-w.noticed.length) == nil {
			w.size, w.lost = w.size-w.noticed.length, w.lost+w.noticed.lost
		}
	}
	w.noticed.lost, w.noticed.length = 0, 0
	return err
}

// Lose counts bytes that could not be written; the log says so once it can.
func (w *Writer) Lose(n int) { w.lost += int64(n) }

// Lost is how many bytes the log has yet to say that it lacks.
func (w *Writer) Lost() int64 { return w.lost }

// Finish completes a Write of p at offset that a crash may have cut short, or prevented.
func (w *Writer) Finish(p []byte, offset int64, now time.Time) error {
	if err := w.refresh(); err != nil {
		return err
	}
	return w.Write(p[min(max(w.size-offset, 0), int64(len(p))):], now)
}

// Close releases the file. The Writer may be used again.
func (w *Writer) Close() {
	_, _ = w.file.Close(), w.times.Close() // nothing is buffered, and a nil file is harmless
	w.file, w.times = nil, nil
}

// Note formats a lifecycle line.
func Note(now time.Time, text string) []byte {
	return fmt.Appendf(nil, "[harness %s] %s\n", now.Format(time.RFC3339), text)
}

func (w *Writer) append(p []byte, now time.Time) error {
	if len(p) == 0 {
		return nil
	}
	// Lines matter more than their times: a mark that fails is tried again with the next write.
	if second := now.Unix(); w.times != nil && (w.marks == 0 || second > w.last) &&
		writeMark(w.times, w.marks, mark{second, w.size}) == nil {
		if w.marks == 0 {
			w.first = second
		}
		w.marks, w.last = w.marks+1, second
	}
	if _, err := w.file.Write(p); err != nil {
		_ = w.file.Truncate(w.size) // best effort to leave no half line
		return err
	}
	w.size += int64(len(p))
	return nil
}

// refresh follows what an operator may have done to the file: deleted it, or emptied it.
func (w *Writer) refresh() error {
	if w.file != nil {
		var stat syscall.Stat_t
		if err := syscall.Fstat(int(w.file.Fd()), &stat); err == nil && stat.Nlink > 0 && stat.Size >= w.size {
			w.size = stat.Size
			return nil
		}
		w.Close()
	}
	file, info, err := openForAppend(w.Path)
	if err != nil {
		return err
	}
	w.file, w.size, w.marks = file, info.Size(), 0
	if w.Raw {
		return nil
	}
	flag := os.O_RDWR
	if w.size == 0 {
		flag |= os.O_TRUNC
	}
	if w.times, err = create(part{log: w.Path}.times(), flag); err != nil {
		w.Close()
		return err
	}
	if w.size == 0 {
		return nil
	}
	if first, ok := readMark(w.times, 0); ok {
		w.marks = countMarks(w.times)
		last, _ := readMark(w.times, w.marks-1)
		w.first, w.last = first.second, last.second
	} else if second := info.ModTime().Unix(); writeMark(w.times, 0, mark{second, 0}) == nil {
		w.marks, w.first, w.last = 1, second, second
	}
	return nil
}

func (w *Writer) rotate(now time.Time) error {
	if w.stamp == "" {
		w.stamp = newest(rotations(w.Path))
	}
	// Stamps order the files, so they rise even when the clock does not.
	at := now.UTC()
	if previous, err := time.Parse(stampFormat, w.stamp); err == nil && at.Sub(previous) < time.Millisecond {
		at = previous.Add(time.Millisecond)
	}
	current, rotated := part{log: w.Path}, part{w.Path, at.Format(stampFormat)}
	w.Close()
	if err := os.Rename(current.path(), rotated.path()); err != nil && exists(w.Path) {
		return err
	}
	_ = os.Rename(current.times(), rotated.times()) // without them, the file's own time serves
	w.stamp = rotated.stamp
	w.Archiver.rotated(w.Path)
	return w.refresh()
}
