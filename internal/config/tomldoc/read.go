package tomldoc

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"syscall"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// ReadText reads a file of up to limit bytes. A byte order mark picks the encoding and is dropped.
func ReadText(path string, limit int64) (string, error) {
	// Without O_NONBLOCK, a FIFO that nobody writes would hang the daemon.
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return "", err
	}
	defer file.Close()
	var text strings.Builder
	if info, err := file.Stat(); err == nil {
		text.Grow(int(min(info.Size(), limit)))
	}
	limited := &io.LimitedReader{R: file, N: limit + 1}
	if _, err := io.Copy(&text, transform.NewReader(limited, unicode.BOMOverride(transform.Nop))); err != nil {
		return "", err
	}
	if limited.N == 0 {
		return "", &fs.PathError{Op: "read", Path: path, Err: fmt.Errorf("larger than the limit of %d MiB", limit>>20)}
	}
	return text.String(), nil
}

// DecodeText is ReadText for a file that is already in memory.
func DecodeText(data []byte) string {
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), data) // bad bytes are replaced, never an error
	return string(text)
}
