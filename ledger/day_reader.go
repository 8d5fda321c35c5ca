package ledger

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"math"
	"os"
)

// dayReader reads the good lines of one day file, forward.
type dayReader struct {
	path         string
	day          day
	offset, size int64
	file         *os.File
	in           *bufio.Reader

	done  bool
	line  line
	text  []byte
	place place
	lost  losses // just before this line
}

func (r *dayReader) next() error {
	r.lost = losses{}
	for r.offset < r.size {
		start := r.offset
		fits, err := r.readLine()
		if err != nil {
			return err
		}
		if len(bytes.TrimSpace(r.text)) == 0 {
			continue
		}
		if r.line = (line{}); fits && r.line.decode(r.text) == nil {
			r.place = place{r.day, start, uint16(len(r.text))}
			return nil
		}
		seq, run := salvage(r.text)
		if plausible(seq) {
			r.lost.seq = max(r.lost.seq, seq)
		}
		if run.id > 0 {
			r.lost.runs = append(r.lost.runs, run)
		}
	}
	r.done, r.line = true, line{}
	return nil
}

// readLine puts the next line in text, or its start if no entry could hold its length.
func (r *dayReader) readLine() (fits bool, err error) {
	if r.file == nil {
		if r.file, err = os.Open(r.path); err != nil {
			return false, err
		}
		rest := r.size - r.offset
		r.in = bufio.NewReaderSize(io.NewSectionReader(r.file, r.offset, rest), int(min(rest+1, math.MaxUint16)))
	}
	for fits = true; ; fits = false {
		part, err := r.in.ReadSlice('\n')
		if r.offset += int64(len(part)); fits {
			r.text = append(r.text[:0], part...)
		}
		switch {
		case errors.Is(err, bufio.ErrBufferFull):
		case errors.Is(err, io.EOF):
			r.size = r.offset
			return fits, nil
		default:
			return fits, err
		}
	}
}

func (r *dayReader) close() {
	if r.file != nil {
		r.file.Close()
	}
	r.file, r.in = nil, nil
}
