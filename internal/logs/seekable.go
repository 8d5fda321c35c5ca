package logs

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/klauspost/compress/zstd"
)

// We write zstd's seekable format: independent frames, then a table of their sizes in a frame that
// other readers skip. The end of a compressed log is then as near as the end of a plain one.
const (
	frameSize      = 256 << 10
	skippableMagic = 0x184d2a5e
	seekableMagic  = 0x8f92eab1
	tableFooter    = 9
	tableEntry     = 8
)

func compress(ctx context.Context, dst io.Writer, src io.Reader, size int64) error {
	encoder, err := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1),
		zstd.WithWindowSize(frameSize), zstd.WithLowerEncoderMem(true))
	if err != nil {
		return err
	}
	le := binary.LittleEndian
	plain := make([]byte, min(size+1, frameSize))
	var frame, entries []byte
	for ctx.Err() == nil {
		n, err := io.ReadFull(src, plain)
		if errors.Is(err, io.EOF) {
			table := le.AppendUint32(le.AppendUint32(nil, skippableMagic), uint32(len(entries)+tableFooter))
			table = le.AppendUint32(append(table, entries...), uint32(len(entries)/tableEntry))
			_, err := dst.Write(le.AppendUint32(append(table, 0), seekableMagic))
			return err
		}
		if err != nil && !errors.Is(err, io.ErrUnexpectedEOF) {
			return err
		}
		frame = encoder.EncodeAll(plain[:n], frame[:0])
		if _, err := dst.Write(frame); err != nil {
			return err
		}
		entries = le.AppendUint32(le.AppendUint32(entries, uint32(len(frame))), uint32(n))
	}
	return ctx.Err()
}

// frames reads a seekable file. It keeps two frames, since a read often spans them, forwards or backwards.
type frames struct {
	file    *os.File
	starts  []int64 // of each frame, and of the table
	decoder *zstd.Decoder
	packed  []byte
	kept    [2]frame // an even one and an odd one
}

type frame struct {
	index int64
	plain []byte
}

func readTable(file *os.File, fileSize int64) (f *frames, size int64, ok bool) {
	le := binary.LittleEndian
	var footer [tableFooter]byte
	if _, err := file.ReadAt(footer[:], fileSize-tableFooter); err != nil || footer[4] != 0 || le.Uint32(footer[5:]) != seekableMagic {
		return nil, 0, false
	}
	length := int64(le.Uint32(footer[:])) * tableEntry
	if length > fileSize-tableFooter {
		return nil, 0, false
	}
	table := make([]byte, length)
	if _, err := file.ReadAt(table, fileSize-tableFooter-length); err != nil {
		return nil, 0, false
	}
	f = &frames{file: file, starts: []int64{0}}
	for end := int64(0); len(table) > 0; table = table[tableEntry:] {
		packed, plain := int64(le.Uint32(table)), int64(le.Uint32(table[4:]))
		if end += packed; end > fileSize || plain > frameSize || size%frameSize != 0 || plain == 0 {
			return nil, 0, false
		}
		f.starts, size = append(f.starts, end), size+plain
	}
	var err error
	f.decoder, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(frameSize))
	return f, size, err == nil
}

func (f *frames) ReadAt(p []byte, offset int64) (n int, err error) {
	for n < len(p) {
		plain, err := f.frame(offset / frameSize)
		if err != nil {
			return n, fmt.Errorf("read %s: %w", f.file.Name(), err)
		}
		within := int(offset % frameSize)
		if within >= len(plain) {
			return n, io.EOF
		}
		copied := copy(p[n:], plain[within:])
		n, offset = n+copied, offset+int64(copied)
	}
	return n, nil
}

// frame returns the text of one, or none past the last.
func (f *frames) frame(index int64) (plain []byte, err error) {
	kept := &f.kept[index%2]
	if index >= int64(len(f.starts)-1) {
		return nil, nil
	} else if kept.index == index && kept.plain != nil {
		return kept.plain, nil
	}
	length := int(f.starts[index+1] - f.starts[index])
	f.packed = slices.Grow(f.packed[:0], length)[:length]
	if _, err = f.file.ReadAt(f.packed, f.starts[index]); err == nil {
		plain, err = f.decoder.DecodeAll(f.packed, kept.plain[:0])
	}
	if *kept = (frame{index, plain}); err != nil {
		kept.plain = nil
	}
	return kept.plain, err
}
