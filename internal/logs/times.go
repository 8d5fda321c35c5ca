package logs

import (
	"encoding/binary"
	"os"
	"sort"
	"time"
)

// mark says that the bytes from offset on were written in this Unix second or later. A times file is a
// sequence of marks, each two little-endian 64-bit numbers, at most one a second.
type mark struct{ second, offset int64 }

const markSize = 16

func readMark(file *os.File, index int64) (mark, bool) {
	var b [markSize]byte
	if _, err := file.ReadAt(b[:], index*markSize); err != nil {
		return mark{}, false
	}
	return mark{int64(binary.LittleEndian.Uint64(b[:])), int64(binary.LittleEndian.Uint64(b[8:]))}, true
}

func writeMark(file *os.File, index int64, m mark) error {
	var b [markSize]byte
	binary.LittleEndian.PutUint64(b[:], uint64(m.second))
	binary.LittleEndian.PutUint64(b[8:], uint64(m.offset))
	_, err := file.WriteAt(b[:], index*markSize)
	return err
}

func countMarks(file *os.File) int64 {
	info, err := file.Stat()
	if err != nil {
		return 0
	}
	return info.Size() / markSize
}

// offsetSince is where the lines written at or after since begin. With no times, all of a file counts
// as written when it was last changed.
func offsetSince(timesPath string, c *content, since time.Time) int64 {
	if c.modified.Unix() < since.Unix()-1 { // the kernel's file clock runs a little behind
		return c.size
	}
	file, err := os.Open(timesPath)
	if err != nil {
		return 0
	}
	defer file.Close()
	count := int(countMarks(file))
	if count == 0 {
		return 0
	}
	first := sort.Search(count, func(i int) bool {
		m, _ := readMark(file, int64(i))
		return m.second >= since.Unix()
	})
	if m, ok := readMark(file, int64(first)); ok {
		return min(max(m.offset, 0), c.size)
	}
	return c.size
}
