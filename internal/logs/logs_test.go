package logs

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/klauspost/compress/zstd"
)

func must[T comparable](t testing.TB, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("got %.300q, want %.300q", fmt.Sprint(got), fmt.Sprint(want))
	}
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("never happened: %s", what)
		}
	}
}

func newWriter(t testing.TB, path string) *Writer {
	archiver := NewArchiver(true, func(err error) { t.Error(err) })
	w := &Writer{Path: path, Archiver: archiver}
	t.Cleanup(func() { w.Close(); archiver.Close() })
	return w
}

func write(t testing.TB, w *Writer, now time.Time, text string) {
	t.Helper()
	_, err := w.Prepare(now)
	must(t, err, nil)
	must(t, w.Write([]byte(text), now), nil)
}

func tailOf(t testing.TB, path string, q Query) string {
	t.Helper()
	text, _, err := Tail(path, q)
	must(t, err, nil)
	return text
}

func numbered(from, to int) string {
	var b strings.Builder
	for i := from; i < to; i++ {
		fmt.Fprintf(&b, "line %d\n", i)
	}
	return b.String()
}

// day is a time after which the log is due to rotate again. They end before now, as file times do.
func day(n int) time.Time { return time.Now().Add(time.Duration(n-20) * (RotateAge + time.Minute)) }

func TestRotationRetentionAndCompression(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "logs")
	path := filepath.Join(dir, "a.log")
	lookalike := filepath.Join(dir, "a-20200101T000000.000.log")
	write(t, newWriter(t, lookalike), time.Now(), "another harness\n")
	w := newWriter(t, path)
	const each = 40_000
	for n := range 8 {
		write(t, w, day(n), numbered(n*each, (n+1)*each))
	}
	eventually(t, "five compressed files and no plain one", func() bool {
		packed, _ := filepath.Glob(dir + "/*.zst")
		plain, _ := filepath.Glob(dir + "/*.log")
		return len(packed) == KeepRotated && len(plain) == 2
	})
	must(t, tailOf(t, path, Query{}), numbered(2*each, 8*each))
	must(t, tailOf(t, path, Query{Lines: each + 3}), numbered(7*each-3, 8*each))
	must(t, tailOf(t, path, Query{Since: day(5).Add(time.Hour)}), numbered(6*each, 8*each))
	must(t, tailOf(t, path, Query{Lines: 2, Grep: regexp.MustCompile(`^line 1.0000$`)}), "line 180000\nline 190000\n")
	must(t, tailOf(t, lookalike, Query{}), "another harness\n")

	reader, err := Open(part{path, newest(rotations(path))}.path())
	must(t, err, nil)
	defer reader.Close()
	text, err := io.ReadAll(reader)
	must(t, err, nil)
	must(t, string(text), numbered(6*each, 7*each))

	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		info, _ := entry.Info()
		must(t, info.Mode().Perm(), 0o600)
	}
	info, _ := os.Stat(dir)
	must(t, info.Mode().Perm(), 0o700)
}

func TestTailAndFollowAgreeWithThePlainText(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	w := newWriter(t, filepath.Join(t.TempDir(), "a.log"))
	var lines []string
	for n := range 3 {
		for range 100 {
			lines = append(lines, strings.Repeat(fmt.Sprint(len(lines)%10), random.IntN(1<<random.IntN(19)))+"\n")
		}
		write(t, w, day(n), strings.Join(lines[n*100:], ""))
	}
	w.Archiver.Close()
	if path := w.Archiver.prune(w.Path)[1]; exists(path) {
		must(t, pack(t.Context(), path), nil)
	}
	for n := 1; n <= len(lines); n += 1 + random.IntN(40) {
		must(t, tailOf(t, w.Path, Query{Lines: n}), strings.Join(lines[len(lines)-n:], ""))
	}
	follow(t, w.Path, Cursor{})(strings.Join(lines, ""))
}

func TestRotatesBySize(t *testing.T) {
	w := newWriter(t, filepath.Join(t.TempDir(), "a.log"))
	write(t, w, time.Now(), strings.Repeat("1234567\n", RotateBytes/8))
	write(t, w, time.Now(), "new\n")
	current, _ := os.ReadFile(w.Path)
	must(t, string(current), "new\n")
	must(t, tailOf(t, w.Path, Query{Lines: 2}), "1234567\nnew\n")
}

func TestSinceWithinAFile(t *testing.T) {
	w := newWriter(t, filepath.Join(t.TempDir(), "a.log"))
	start := time.Now().Add(-time.Hour)
	for n := range 10 {
		write(t, w, start.Add(time.Duration(n)*time.Minute), numbered(n*2000, (n+1)*2000))
		w.Close()
	}
	for n := range 11 {
		must(t, tailOf(t, w.Path, Query{Since: start.Add(time.Duration(n) * time.Minute)}), numbered(n*2000, 20000))
	}
}

func TestReadsLogsWithNoTimesOrSeekTable(t *testing.T) {
	dir := t.TempDir()
	encoder, _ := zstd.NewWriter(nil)
	must(t, os.WriteFile(dir+"/a-20260101T000000.000.log.zst", encoder.EncodeAll([]byte("old token=abc\n"), nil), 0o644), nil)
	must(t, os.WriteFile(dir+"/a.log", []byte("\x1b[31mred\x1b]0;title\a\r\nunfinished"), 0o644), nil)
	must(t, os.Chtimes(dir+"/a.log", time.Time{}, time.Now().Add(-time.Hour)), nil)
	must(t, tailOf(t, dir+"/a.log", Query{}), "old token=[REDACTED]\nred\nunfinished\n")
	must(t, tailOf(t, dir+"/a.log", Query{Since: time.Now().Add(-time.Minute)}), "")
	must(t, tailOf(t, dir+"/a.log", Query{Since: time.Now().Add(-2 * time.Hour), Lines: 2}), "red\nunfinished\n")
	must(t, tailOf(t, dir+"/missing.log", Query{}), "")
}

// follow runs Follow and returns a function that waits for it to have sent want.
func follow(t *testing.T, path string, cursor Cursor) func(want string) {
	var mu sync.Mutex
	var got []byte
	done := make(chan error)
	go func() {
		done <- Follow(t.Context(), path, cursor, Query{}, func(text []byte) error {
			mu.Lock()
			defer mu.Unlock()
			got = append(got, text...)
			return nil
		})
	}()
	t.Cleanup(func() { must(t, <-done, nil) })
	return func(want string) {
		t.Helper()
		eventually(t, "followed lines", func() bool {
			mu.Lock()
			defer mu.Unlock()
			return len(got) >= len(want)
		})
		must(t, string(got), want)
	}
}

func TestFollowAcrossRotations(t *testing.T) {
	w := newWriter(t, filepath.Join(t.TempDir(), "logs", "a.log"))
	early := follow(t, w.Path, Cursor{})
	write(t, w, day(0), numbered(0, 10))
	_, cursor, _ := Tail(w.Path, Query{Lines: 1})
	write(t, w, day(0), numbered(10, 20))
	write(t, w, day(1), numbered(20, 30))
	late := follow(t, w.Path, cursor)
	for n := 3; n < 18; n++ {
		write(t, w, day(n), numbered(n*10, n*10+10))
		if n%3 == 2 {
			early(numbered(0, n*10+10))
			late(numbered(10, n*10+10))
		}
	}
}

// A follower that opens one file and watches another would wait for ever.
func TestFollowersKeepUpWithRotationAtAnyMoment(t *testing.T) {
	w := newWriter(t, filepath.Join(t.TempDir(), "a.log"))
	w.Archiver.compress = false
	followers := []func(string){follow(t, w.Path, Cursor{}), follow(t, w.Path, Cursor{}), follow(t, w.Path, Cursor{})}
	for n := range 300 {
		write(t, w, day(n), numbered(n, n+1))
		if n%3 == 2 {
			for _, sent := range followers {
				sent(numbered(0, n+1))
			}
		}
	}
}

func TestAGapGetsOneNotice(t *testing.T) {
	w := &Writer{Path: filepath.Join(t.TempDir(), "a.log")}
	defer w.Close()
	var limit syscall.Rlimit
	must(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &limit), nil)
	must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 1 << 20, Max: limit.Max}), nil)
	defer func() { must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &limit), nil) }()
	for range 3 {
		_, err := w.Prepare(day(0))
		must(t, err, nil)
		must(t, errors.Is(w.Write(make([]byte, 2<<20), day(0)), syscall.EFBIG), true)
	}
	write(t, w, day(0), "again\n")
	must(t, tailOf(t, w.Path, Query{}), string(Note(day(0), "6291456 bytes of output were lost here: this file could not be written"))+"again\n")
}

func TestFollowAndWriterOutliveDeletion(t *testing.T) {
	w := newWriter(t, filepath.Join(t.TempDir(), "a.log"))
	sent := follow(t, w.Path, Cursor{})
	write(t, w, time.Now(), "before\n")
	sent("before\n")
	must(t, os.Remove(w.Path), nil)
	write(t, w, time.Now(), "after\n")
	sent("before\nafter\n")
}

func TestFinishCompletesAnyPartOfAWrite(t *testing.T) {
	const batch = "one\ntwo\n"
	for made := range len(batch) + 1 {
		w := newWriter(t, filepath.Join(t.TempDir(), "a.log"))
		must(t, os.WriteFile(w.Path, []byte("zero\n"+batch[:made]), 0o600), nil)
		must(t, w.Finish([]byte(batch), 5, time.Now()), nil)
		must(t, tailOf(t, w.Path, Query{}), "zero\n"+batch)
	}
}

func TestSealingLosesNoLaterWrite(t *testing.T) {
	w := &Writer{Path: filepath.Join(t.TempDir(), "1.log")}
	for _, line := range []string{"one\n", "two\n"} {
		write(t, w, time.Now(), line)
		must(t, pack(t.Context(), w.Path), nil)
		must(t, exists(w.Path+zstdSuffix), false)
		w.Close()
		must(t, pack(t.Context(), w.Path), nil)
		must(t, exists(w.Path), false)
	}
	must(t, tailOf(t, w.Path, Query{}), "one\ntwo\n")
}

func TestClean(t *testing.T) {
	must(t, Clean("a\x1b[1;31mb\x1b]52;c;eA==\x1b\\c\x1b(0d\r\x08\u009b\u202e\xff\t世\x1bPnever closed\nnext\x1b"), "abcd\ufffd\t世\nnext")
}

// Fuzz with -fuzzminimizetime 10x: by default each new input is minimised for up to a minute.
func FuzzRead(f *testing.F) {
	var packed bytes.Buffer
	must(f, compress(context.Background(), &packed, strings.NewReader(numbered(0, 50)), 1<<10), nil)
	f.Add([]byte("a\x1b[1mb\n\x1b]0;x\nlast"), packed.Bytes(), []byte("0123456789abcdef"), 3)
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, current, rotated, times []byte, lines int) {
		for name, data := range map[string][]byte{"a.log": current, "a-20260101T000000.000.log.zst": rotated, "a.log.times": times} {
			must(t, remove(filepath.Join(dir, name)), nil) // ext4 flushes a file that is overwritten
			must(t, os.WriteFile(filepath.Join(dir, name), data, 0o600), nil)
		}
		for _, q := range []Query{{Lines: lines}, {Since: time.Unix(1, 0)}} {
			text, _, _ := Tail(dir+"/a.log", q) // a damaged file may be an error
			controls := strings.ContainsFunc(text, func(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' })
			if controls || !utf8.ValidString(text) || q.Lines > 0 && strings.Count(text, "\n") > q.Lines {
				t.Fatalf("Tail(%+v) = %q", q, text)
			}
		}
	})
}

func BenchmarkTail(b *testing.B) {
	for name, files := range map[string]int{"tiny": 0, "just rotated": KeepRotated} {
		b.Run(name, func(b *testing.B) {
			w := newWriter(b, filepath.Join(b.TempDir(), "a.log"))
			for n := range files {
				write(b, w, day(n), numbered(0, 700_000))
			}
			write(b, w, day(files), numbered(0, 200/(files+1)))
			for _, path := range w.Archiver.prune(w.Path) {
				must(b, pack(b.Context(), path), nil)
			}
			for b.Loop() {
				tailOf(b, w.Path, Query{Lines: 200})
			}
		})
	}
}

func TestTheNextArchiverSealsWhatWaitedForCalm(t *testing.T) {
	dir, trouble := t.TempDir(), func(err error) { t.Error(err) }
	path := filepath.Join(dir, "1.log")
	must(t, os.WriteFile(path, []byte("one\n"), 0o600), nil)
	first, next := NewArchiver(true, trouble), NewArchiver(true, trouble)
	first.Seal(path)
	first.Close()
	defer next.Close()
	next.SweepRuns(dir, func(string) bool { return true })
	eventually(t, "the plain file to go", func() bool { return !exists(path) })
	must(t, tailOf(t, path, Query{}), "one\n")
}
