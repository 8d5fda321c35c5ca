package trigger

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"sort"
	"strconv"
	"strings"
	"unique"

	"golang.org/x/sys/unix"

	"harness/internal/durable"
)

// A segment is one file of the spool, NUMBER.events. After the banner, each line is
//
//	MARKS <tab> CRC <tab> HEADER <tab> EVENT
//
// MARKS has one byte per harness in HEADER, which changes in place when that firing is done. So
// no file refers to another, and a finished file is simply deleted. CRC is the CRC-32 of
// "HEADER <tab> EVENT <newline>" in hex; a line that fails it is skipped.
const (
	segmentSuffix = ".events"
	bannerPrefix  = "harness-spool "
	banner        = bannerPrefix + "1\n"
	markPending   = '-'
	markDone      = 'x'

	// A sequence number is the segment's number times this, plus the line's.
	segmentSpan = 1_000_000
)

type recordHeader struct {
	Seq       int64    `json:"seq"`
	Harnesses []string `json:"harnesses"`
	Source    string   `json:"source,omitempty"`
	Delivery  []byte   `json:"delivery,omitempty"` // a deliveryKey
	At        int64    `json:"at,omitempty"`
}

// firing is all that stays in memory of one event for one harness.
type firing struct {
	harness unique.Handle[string]
	start   int64 // of the record
	length  int32
	line    int32
	mark    int32 // counted from start
	done    bool
}

type segment struct {
	number  int64
	file    *os.File
	size    int64
	lines   int32
	firings []firing // in line order
	pending int
	hasIDs  bool
	dirty   bool
}

func segmentPath(dir string, number int64) string {
	return filepath.Join(dir, strconv.FormatInt(number, 10)+segmentSuffix)
}

// createSegment makes the name durable before any of its sequence numbers is handed out.
func createSegment(dir string, number int64) (*segment, error) {
	file, err := os.OpenFile(segmentPath(dir, number), os.O_RDWR|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return nil, err
	}
	// On a full disk the daemon must still start, so the banner goes out with the first record.
	if err := durable.SyncDir(dir); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &segment{number: number, file: file}, nil
}

// loadSegment calls visit for each whole record, and counts the damaged ones before the tail.
func loadSegment(dir string, number int64, visit func(recordHeader)) (_ *segment, damaged int, err error) {
	file, err := os.OpenFile(segmentPath(dir, number), os.O_RDWR, 0)
	if err != nil {
		return nil, 0, err
	}
	// What a killed daemon wrote may not be on disk yet, and a duplicate is answered after a sync.
	g := &segment{number: number, file: file, dirty: true}
	reader := bufio.NewReaderSize(file, 64<<10)
	for {
		line, err := reader.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			return g, damaged, nil
		}
		if err != nil {
			return nil, 0, errors.Join(err, file.Close())
		}
		marks, header, _, ok := parseRecord(line)
		switch {
		case g.size == 0 && string(line) == banner:
		case g.size == 0 && bytes.HasPrefix(line, []byte(bannerPrefix)):
			return nil, 0, errors.Join(newerFormat(file.Name()), file.Close())
		case ok && header.Seq/segmentSpan == number && header.Seq%segmentSpan > int64(g.lines):
			g.index(header, marks, len(line))
			visit(header)
		default:
			damaged++
		}
		g.size += int64(len(line))
	}
}

func newerFormat(path string) error {
	return fmt.Errorf("%s was written by a newer harness: upgrade again, or move the file away to drop its events", path)
}

func parseRecord(line []byte) (marks []byte, header recordHeader, event []byte, ok bool) {
	marks, rest, _ := bytes.Cut(line, []byte("\t"))
	sum, rest, _ := bytes.Cut(rest, []byte("\t"))
	if want, err := strconv.ParseUint(string(sum), 16, 32); err != nil || uint32(want) != crc32.ChecksumIEEE(rest) {
		return nil, header, nil, false
	}
	head, event, _ := bytes.Cut(rest, []byte("\t"))
	ok = json.Unmarshal(head, &header) == nil && len(marks) == len(header.Harnesses)
	return marks, header, event, ok
}

// index notes the record that starts at g.size.
func (g *segment) index(header recordHeader, marks []byte, length int) {
	g.lines = int32(header.Seq % segmentSpan)
	g.hasIDs = g.hasIDs || header.Delivery != nil
	for i, name := range header.Harnesses {
		if marks[i] != markDone {
			g.firings = append(g.firings, firing{harness: unique.Make(name), start: g.size, length: int32(length), line: g.lines, mark: int32(i)})
			g.pending++
		}
	}
}

// append writes at g.size, so the next record covers whatever a failed write left.
func (g *segment) append(header recordHeader, event []byte) error {
	head, err := json.Marshal(header)
	if err != nil {
		return err
	}
	head = append(head, '\t')
	lead := ""
	if g.size == 0 {
		lead = banner
	}
	marks := strings.Repeat(string(markPending), len(header.Harnesses))
	sum := crc32.Update(crc32.ChecksumIEEE(head), crc32.IEEETable, event)
	prefix := fmt.Appendf(nil, "%s%s\t%08x\t%s", lead, marks, sum, head)
	n, err := unix.Pwritev(int(g.file.Fd()), [][]byte{prefix, event}, g.size)
	if err == nil && n < len(prefix)+len(event) {
		err = unix.ENOSPC // the only cause of a short write to a file
	}
	if err != nil {
		return &os.PathError{Op: "write", Path: g.file.Name(), Err: err}
	}
	g.size += int64(len(lead))
	g.index(header, []byte(marks), n-len(lead))
	g.size += int64(n - len(lead))
	g.dirty = true
	return nil
}

// firingsOf returns the firings of one record, in place.
func (g *segment) firingsOf(seq int64) []firing {
	from := func(line int64) int {
		return sort.Search(len(g.firings), func(i int) bool { return int64(g.firings[i].line) >= line })
	}
	return g.firings[from(seq%segmentSpan):from(seq%segmentSpan+1)]
}

func (g *segment) finish(f *firing) error {
	f.done, g.dirty = true, true
	g.pending--
	_, err := g.file.WriteAt([]byte{markDone}, f.start+int64(f.mark))
	return err
}
