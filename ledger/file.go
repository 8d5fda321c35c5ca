package ledger

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
)

func checksum(seed uint32, data []byte) uint32 {
	return crc32.Update(seed, crc32.MakeTable(crc32.Castagnoli), data)
}

// seal appends a checksum.
func seal(text []byte, seed uint32) []byte {
	return binary.LittleEndian.AppendUint32(text, checksum(seed, text))
}

func unseal(data []byte, seed uint32) (text []byte, intact bool) {
	if len(data) < crc32.Size {
		return nil, false
	}
	text = data[:len(data)-crc32.Size]
	return text, binary.LittleEndian.Uint32(data[len(text):]) == checksum(seed, text)
}

func replaceFile(path string, data []byte) error {
	if err := renameio.WriteFile(path, data, 0o600, renameio.WithTempDir(filepath.Dir(path))); err != nil {
		return err
	}
	return syncPath(filepath.Dir(path))
}

// syncPath makes a file's contents, or a directory's names, durable. What is gone needs no syncing.
func syncPath(path string) error {
	f, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	defer f.Close()
	return f.Sync()
}
