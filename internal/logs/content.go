package logs

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"time"

	"github.com/klauspost/compress/zstd"
)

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

// openCurrent opens the current file, nil if there is none, and lists the rotations that precede it.
func openCurrent(path string, rotates bool) (*content, []string, error) {
	for {
		c, err := openContent(path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, nil, err
		}
		if !rotates {
			return c, nil, nil
		}
		stamps := rotations(path)
		if c == nil || !c.plain || c.isAt(path) {
			return c, stamps, nil
		}
		c.close()
	}
}

func (c *content) isAt(path string) bool {
	opened, err := c.file.Stat()
	named, namedErr := os.Stat(path)
	return err == nil && namedErr == nil && os.SameFile(opened, named)
}
