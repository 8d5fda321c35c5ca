package broker

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A tape is a memfd that holds a checkpoint and all output since. The source is read straight into it,
// so a byte is always either in the kernel or on the tape, whenever the daemon dies.
//
// The header and the data are mapped. Two checkpoint slots lie far beyond, in a sparse region.
// The data is all zeros past the head, which is how a read that was never recorded is found.
//
// A blank tape is one that has only had its first checkpoint, which runs to the end of the file.
// Its header is a hole, and nothing is mapped.
type tape struct {
	*tapeHeader // in the heap while the tape is blank
	file        *os.File
	mapping     []byte
	data        []byte // nil while the tape is blank
	touched     int    // data up to here has pages
}

// tapeHeader changes one word at a time, in an order that makes sense after each.
// The next version of the daemon reads it: change tapeFormat with it.
type tapeHeader struct {
	format     atomic.Uint64
	checkpoint atomic.Uint64 // its length << 2 | wipeBit | slotBit
	lastOutput atomic.Int64  // Unix nanoseconds
	head       atomic.Int64  // the queries before it are answered
	settled    atomic.Int64  // a position: the last at which the screen gave up rows early
	written    atomic.Int64  // a position: the lines before it are in the files
	writing    atomic.Int64  // a position: the lines before it are going to the files, at these offsets
	offsets    [2]atomic.Int64
	lost       [2]atomic.Int64 // bytes that each file lacks and has yet to own up to
}

// position is a place on the tape, or none if 0. A final one also stands for the end of the run.
type position int64

const finalBit position = 1 << 40

func positionAt(offset int) position { return position(offset + 1) }
func (p position) offset() int       { return int(p&^finalBit) - 1 }
func (p position) final() bool       { return p&finalBit != 0 }

const (
	tapeFormat = 0x3165_7061_7468 // "htape1"
	tapeSize   = 256 << 10
	headerSize = 128
	slotSize   = 1 << 28
	slotBit    = 1
	wipeBit    = 2 // the data is already part of the checkpoint
	page       = 4 << 10
	maxRead    = 32 << 10
)

func newTape() (*tape, error) {
	file, err := memfd("tape")
	if err != nil {
		return nil, err
	}
	return &tape{tapeHeader: new(tapeHeader), file: file}, nil
}

// load readies a blank tape for output. If that fails, the tape works on but keeps nothing for the next daemon.
func (t *tape) load() error {
	if t.data != nil {
		return nil
	}
	first := t.checkpoint.Load()
	err := errors.New("its checkpoint could not be stored") // and the file is too short to map
	if first>>2 > 0 {
		err = t.mapFile()
	}
	if err != nil {
		t.data = make([]byte, tapeSize-headerSize)
	}
	t.checkpoint.Store(first)
	t.format.Store(tapeFormat)
	return err
}

func (t *tape) mapFile() error {
	mapping, err := unix.Mmap(int(t.file.Fd()), 0, tapeSize, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err == nil {
		t.tapeHeader, t.mapping, t.data = (*tapeHeader)(unsafe.Pointer(&mapping[0])), mapping, mapping[headerSize:]
	}
	return os.NewSyscallError("mmap", err)
}

// openTape takes over a stored tape and returns its checkpoint. On failure it closes file.
func openTape(file *os.File) (*tape, []byte, error) {
	t := &tape{tapeHeader: new(tapeHeader), file: file}
	checkpoint, err := t.recover()
	if err != nil {
		t.close()
		return nil, nil, err
	}
	return t, checkpoint, nil
}

func (t *tape) recover() (checkpoint []byte, err error) {
	info, err := t.file.Stat()
	if err != nil || info.Size() < tapeSize {
		return nil, errors.New("it is too short")
	}
	var format [8]byte
	_, err = t.file.ReadAt(format[:], 0)
	switch format, first := binary.NativeEndian.Uint64(format[:]), info.Size()-slotOffset(slotBit); {
	case err != nil:
	case format == tapeFormat:
		err = t.mapFile()
	case format == 0 && first > 0:
		t.checkpoint.Store(uint64(first)<<2 | slotBit)
	default:
		err = errors.New("another version of harness wrote it")
	}
	if err != nil {
		return nil, err
	}
	word := t.checkpoint.Load()
	if word&wipeBit != 0 {
		t.wipe(len(t.data))
	}
	t.touched = int(t.head.Load())
	checkpoint = make([]byte, word>>2)
	_, err = t.file.ReadAt(checkpoint, slotOffset(word))
	return checkpoint, err
}

func slotOffset(word uint64) int64 { return int64(1+word&slotBit) * slotSize }

func (t *tape) close() { _, _ = unix.Munmap(t.mapping), t.file.Close() } // there may be no mapping

// room is where the next read goes. Its pages are touched first: a terminal gives up its bytes before it
// copies them, and a kill during a page fault would lose them.
func (t *tape) room(least int) []byte {
	head := int(t.head.Load())
	for t.touched < min(head+least, len(t.data)) {
		t.data[t.touched] = 0
		t.touched = (t.touched+headerSize)/page*page + page - headerSize
	}
	return t.data[head:min(t.touched, head+maxRead)]
}

func (t *tape) full() bool { return t.head.Load() > tapeSize-headerSize-page }

// unrecorded returns what a read put past the head just before the daemon died.
// Zero bytes at its end are lost, and they mean nothing to a terminal or in a line of text.
func (t *tape) unrecorded() []byte {
	head := int(t.head.Load())
	ahead := make([]byte, min(maxRead, len(t.data)-head))
	n, _ := t.file.ReadAt(ahead, int64(headerSize+head)) // reading through the mapping would fill its holes
	n = len(bytes.TrimRight(ahead[:n], "\x00"))
	t.touched = max(t.touched, head+n)
	return t.data[head : head+n]
}

// rewind replaces the checkpoint with the parts, joined, and empties the data.
func (t *tape) rewind(parts ...[]byte) error {
	var err error
	if t.checkpoint.Load() != 0 { // only a header can say which of two checkpoints holds
		err = t.load()
	}
	slot := t.checkpoint.Load()&slotBit ^ slotBit
	out, length := io.NewOffsetWriter(t.file, slotOffset(slot)), 0
	for _, part := range parts {
		if length += len(part); err == nil && len(part) > 0 {
			_, err = out.Write(part)
		}
	}
	if err != nil {
		length = 0 // the guest must go on, even if it can no longer be adopted
	}
	t.checkpoint.Store(uint64(length)<<2 | wipeBit | slot)
	t.wipe(int(t.head.Load()))
	return err
}

func (t *tape) wipe(length int) {
	clear(t.data[:length])
	t.head.Store(0)
	t.settled.Store(0)
	t.written.Store(0)
	t.checkpoint.And(^uint64(wipeBit))
}

// bulky reports whether shrink would free anything worth a checkpoint.
func (t *tape) bulky() bool { return t.touched > page }

// shrink gives back the pages that a rewound tape does not need.
func (t *tape) shrink() {
	const punch = unix.FALLOC_FL_PUNCH_HOLE | unix.FALLOC_FL_KEEP_SIZE
	word, fd := t.checkpoint.Load(), int(t.file.Fd())
	_ = unix.Fallocate(fd, punch, page, tapeSize-page) // failure only costs memory
	_ = unix.Fallocate(fd, punch, slotOffset(word^slotBit), slotSize)
	_ = unix.Fallocate(fd, punch, slotOffset(word)+int64(word>>2), slotSize-int64(word>>2))
	t.touched = 0
}
