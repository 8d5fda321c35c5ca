package ledger

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
)

const (
	minWindow = 1 << 10
	maxWindow = 128 << 10
)

// window reads a file that is visited from its end toward its start. It reads
// more at a time while requests come close together, so one record costs one
// small read and a scan runs at the speed of the page cache.
type window struct {
	id     int64 // of the open file
	file   *os.File
	offset int64
	data   []byte
	reach  int64
}

// read returns bytes that are valid until the next call.
func (w *window) read(id int64, path func() string, offset, length int64) ([]byte, error) {
	if w.file == nil || w.id != id {
		w.close()
		f, err := os.Open(path())
		if err != nil {
			return nil, staleIfGone(err)
		}
		w.id, w.file = id, f
	}
	end := offset + length
	if offset < w.offset || end > w.offset+int64(len(w.data)) {
		if gap := w.offset - offset; len(w.data) > 0 && gap < max(w.reach, 4*minWindow) && gap > -2*maxWindow {
			w.reach = min(2*w.reach, maxWindow)
		} else {
			w.reach = minWindow
		}
		w.offset = max(0, end-max(w.reach, length))
		if int64(cap(w.data)) < end-w.offset {
			w.data = make([]byte, end-w.offset)
		}
		w.data = w.data[:end-w.offset]
		if _, err := w.file.ReadAt(w.data, w.offset); err != nil {
			w.close()
			return nil, staleIfGone(err)
		}
	}
	return w.data[offset-w.offset:][:length], nil
}

func (w *window) close() {
	if w.file != nil {
		w.file.Close()
	}
	w.file, w.data = nil, w.data[:0]
}

func staleIfGone(err error) error {
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, io.EOF) {
		return fmt.Errorf("%w: %w", errStale, err)
	}
	return err
}
