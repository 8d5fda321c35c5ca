package api

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"slices"
)

// FrameType says what an attach frame holds. Either side skips a type that it does not know.
type FrameType byte

// Frames from the daemon.
const (
	// FrameSnapshot is a size, then bytes that rebuild the screen and its modes in a fresh emulator.
	// It comes first, after every resize, and in place of output that a slow viewer missed.
	FrameSnapshot FrameType = 'S'
	// FrameOutput is the guest's bytes as it wrote them.
	FrameOutput FrameType = 'O'
	// FrameLines is whole masked lines of a one-shot that has no terminal, each ending in a newline.
	FrameLines FrameType = 'L'
	// FrameHistory is the rows that scrolled off, oldest first, with colours only, each ending in a newline.
	FrameHistory FrameType = 'H'
	// FramePing asks for a FramePong.
	FramePing FrameType = 'P'
	// FrameClosed ends the session for the reason that it holds. Without it, the client reconnects.
	FrameClosed FrameType = 'C'
)

// Frames from the client.
const (
	FrameInput       FrameType = 'i'
	FrameResize      FrameType = 'r' // a size
	FrameWantHistory FrameType = 'h'
	FramePong        FrameType = 'p'
)

// MaxFrameBytes bounds a frame's data.
const MaxFrameBytes = 64 << 20

const frameHeader = 5

// Frame is a type byte, a big-endian uint32 length, and data.
type Frame struct {
	Type FrameType
	Data []byte
}

// AppendFrame appends the encoding of one frame.
func AppendFrame(dst []byte, kind FrameType, data []byte) []byte {
	return append(binary.BigEndian.AppendUint32(append(dst, byte(kind)), uint32(len(data))), data...)
}

// CutFrame splits the first from whole frames.
func CutFrame(frames []byte) (first Frame, rest []byte) {
	end := frameHeader + int(binary.BigEndian.Uint32(frames[1:]))
	return Frame{FrameType(frames[0]), frames[frameHeader:end]}, frames[end:]
}

// AppendSize appends a size, as FrameResize holds and FrameSnapshot starts with.
func AppendSize(dst []byte, cols, rows int) []byte {
	return binary.BigEndian.AppendUint16(binary.BigEndian.AppendUint16(dst, uint16(cols)), uint16(rows))
}

// Size splits the leading size from the rest. A frame too short for one gives 0x0.
func (f Frame) Size() (cols, rows int, rest []byte) {
	if len(f.Data) < 4 {
		return 0, 0, nil
	}
	return int(binary.BigEndian.Uint16(f.Data)), int(binary.BigEndian.Uint16(f.Data[2:])), f.Data[4:]
}

// FrameReader decodes frames.
type FrameReader struct {
	in   *bufio.Reader
	data []byte
}

// NewFrameReader reads frames from r.
func NewFrameReader(r io.Reader) *FrameReader {
	return &FrameReader{in: bufio.NewReaderSize(r, 32<<10)}
}

// Next returns a frame whose Data is valid until the next call.
func (r *FrameReader) Next() (Frame, error) {
	var header [frameHeader]byte
	if _, err := io.ReadFull(r.in, header[:]); err != nil {
		return Frame{}, err
	}
	size := int(binary.BigEndian.Uint32(header[1:]))
	if size > MaxFrameBytes {
		return Frame{}, fmt.Errorf("a frame of %d bytes is over the limit of %d", size, MaxFrameBytes)
	}
	r.data = slices.Grow(r.data[:0], size)[:size]
	_, err := io.ReadFull(r.in, r.data)
	return Frame{FrameType(header[0]), r.data}, err
}

// Buffered reports whether more has already arrived, so that drawing can wait for it.
func (r *FrameReader) Buffered() bool { return r.in.Buffered() > 0 }
