package ledger

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// dayFile is the day file being appended to.
type dayFile struct {
	*os.File
	day  day
	info fs.FileInfo
	torn bool // it does not end in a newline
}

func (l *Ledger) append(ln *line) error {
	if ln.text == nil {
		if err := ln.encode(); err != nil {
			return err
		}
	}
	d := dayOf(ln.At)
	f, err := l.dayFile(d)
	if err != nil {
		return err
	}
	size := l.index.Days[d].Size
	at, text := place{d, size, uint16(len(ln.text))}, ln.text
	if f.torn {
		at.offset, text = size+1, slices.Concat([]byte{'\n'}, text)
	}
	if n, err := f.Write(text); err != nil {
		if n > 0 {
			_ = f.Truncate(size) // if this fails too, the retry notices and starts on a fresh line
		}
		l.index.cover(d, size)
		return err
	}
	f.torn, l.dirty[f.Name()] = false, true
	l.index.cover(d, size+int64(len(text)))
	l.index.add(ln, at)
	return nil
}

// dayFile returns the file for d, having checked that nobody moved or changed it behind the index's back.
func (l *Ledger) dayFile(d day) (*dayFile, error) {
	size := l.index.Days[d].Size
	if l.file != nil && l.file.day == d {
		if info, err := os.Stat(l.file.Name()); err == nil && os.SameFile(info, l.file.info) && info.Size() == size {
			return l.file, nil
		}
		return nil, errStale
	}
	l.closeFile()
	if err := os.MkdirAll(l.dir, 0o700); err != nil {
		return nil, err
	}
	f, err := os.OpenFile(d.path(l.dir), os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	info, err := f.Stat()
	last := []byte{'\n'}
	switch {
	case err != nil:
	case info.Size() != size:
		err = errStale
	case size > 0:
		_, err = f.ReadAt(last, size-1)
	default:
		l.dirty[l.dir], l.dirty[filepath.Dir(l.dir)] = true, true // the new names must be durable too
	}
	if err != nil {
		f.Close()
		return nil, err
	}
	l.file = &dayFile{File: f, day: d, info: info, torn: last[0] != '\n'}
	return l.file, nil
}

func (l *Ledger) closeFile() {
	if l.file != nil {
		l.file.Close() // syncing goes by path, and reports what this could
		l.file = nil
	}
}
