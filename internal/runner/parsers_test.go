package runner

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"
)

func FuzzJournal(f *testing.F) {
	f.Add([]byte("1\n2\n3"))
	path := filepath.Join(f.TempDir(), "journal")
	f.Fuzz(func(t *testing.T, data []byte) {
		defer os.Remove(path) // ext4 flushes a file that is overwritten
		if err := os.WriteFile(path, data, 0o600); err != nil {
			t.Fatal(err)
		}
		journal, lines, err := OpenJournal[int](path)
		want := data // one that is damaged stays as it is
		if err == nil {
			want = append(bytes.Clone(WholeLines(data)), "7\n"...)
			if journal.Note(7) != nil || journal.Close() != nil || len(lines) != bytes.Count(data, []byte("\n")) {
				t.Fatalf("%q gives %v", data, lines)
			}
		}
		if got, _ := os.ReadFile(path); !bytes.Equal(got, want) {
			t.Errorf("%q became %q", data, got)
		}
	})
}
