package logs

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"time"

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

// Open reads a file that may have been compressed since: path itself, or else path.zst.
func Open(path string) (io.ReadCloser, error) {
	file, compressed, err := openEither(path)
	if err != nil {
		return nil, err
	}
	if !compressed {
		return file, nil
	}
	return decompress(file)
}

func openEither(path string) (file *os.File, compressed bool, err error) {
	if file, err = os.Open(path); !errors.Is(err, fs.ErrNotExist) {
		return file, false, err
	}
	file, zstdErr := os.Open(path + zstdSuffix)
	if errors.Is(zstdErr, fs.ErrNotExist) {
		return nil, false, err
	}
	return file, true, zstdErr
}

type decompressor struct {
	*zstd.Decoder
	file *os.File
}

func decompress(file *os.File) (io.ReadCloser, error) {
	decoder, err := zstd.NewReader(bufio.NewReader(file), zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(128<<20))
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return decompressor{decoder, file}, nil
}

func (d decompressor) Close() error {
	d.Decoder.Close()
	return d.file.Close()
}

// content is the text of one file, whichever form it has on disk.
type content struct {
	io.ReaderAt
	file     *os.File
	plain    bool
	size     int64
	modified time.Time
}

func openContent(path string) (*content, error) {
	file, compressed, err := openEither(path)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	c := &content{ReaderAt: file, file: file, plain: !compressed, size: info.Size(), modified: info.ModTime()}
	if c.plain {
		return c, nil
	}
	if frames, size, ok := readTable(file, c.size); ok {
		c.ReaderAt, c.size = frames, size
		return c, nil
	}
	if c.file, c.size, err = expand(file); err != nil {
		return nil, fmt.Errorf("read %s: %w", file.Name(), err)
	}
	c.ReaderAt = c.file
	return c, nil
}

func (c *content) close() {
	if c != nil {
		_ = c.file.Close() // only read
	}
}

// expand unpacks a file with no seek table into a nameless one, and closes it.
func expand(file *os.File) (*os.File, int64, error) {
	source, err := decompress(file)
	if err != nil {
		return nil, 0, err
	}
	defer source.Close()
	spool, err := os.CreateTemp("", "harness-log-")
	if err != nil {
		return nil, 0, err
	}
	_ = os.Remove(spool.Name())
	size, err := io.Copy(spool, source)
	if err != nil {
		return nil, 0, errors.Join(err, spool.Close())
	}
	return spool, size, nil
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
