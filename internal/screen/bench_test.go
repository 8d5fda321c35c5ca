package screen

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

// streams returns about a megabyte of each kind of output, for a 120x40 screen.
func streams(t testing.TB) map[string][]byte {
	random := rand.New(rand.NewPCG(5, 5))
	words := strings.Fields("the agent reads a file and writes internal/screen/print.go again because tests failed 42 times")
	word := func() string { return words[random.IntN(len(words))] }
	repeat := func(n int, piece func(i int) string) string {
		var text strings.Builder
		for i := range n {
			text.WriteString(piece(i))
		}
		return text.String()
	}
	plain := func(int) string { return word() + " " }
	colored := func(int) string { return fmt.Sprintf("\x1b[%dm%s\x1b[0m ", 31+random.IntN(7), word()) }
	all := recordings(t)
	names := slices.Sorted(maps.Keys(all))
	result := map[string][]byte{}
	for name, piece := range map[string]func(int) string{
		"plain":    func(int) string { return repeat(14, plain) + "\r\n" },
		"coloured": func(int) string { return repeat(14, colored) + "\r\n" },
		"long":     plain,
		"repaint": func(i int) string {
			return fmt.Sprintf("\x1b[%d;1H\x1b[38;5;%dm%s\x1b[1;48;2;20;20;%dm%s\x1b[0m\x1b[K", i%40+1, i%256, repeat(6, plain), i%3, repeat(6, plain))
		},
		"cjk": func(int) string {
			return repeat(50, func(int) string { return string(rune(0x4e00 + random.IntN(3000))) }) + "\r\n"
		},
		"agents": func(i int) string { return all[names[i%len(names)]] },
	} {
		for i := 0; len(result[name]) < 1<<20; i++ {
			result[name] = append(result[name], piece(i)...)
		}
	}
	return result
}

// daemonScreen is set up as the daemon's are.
func daemonScreen() *Screen {
	s := New(120, 40, Hooks{Line: func([]byte, bool) {}, Reply: func([]byte) {}})
	s.KeepHistory(1<<20, 10000)
	return s
}

func writeInReads(s *Screen, stream []byte) {
	for read := range slices.Chunk(stream, 4095) {
		_, _ = s.Write(read)
	}
}

func TestSteadyOutputAllocatesNothing(t *testing.T) {
	for name, stream := range streams(t) {
		if name == "agents" { // their titles and queries do
			continue
		}
		s := daemonScreen()
		for range 3 {
			writeInReads(s, stream)
		}
		if n := testing.AllocsPerRun(4, func() { writeInReads(s, stream) }); n > 0 {
			t.Errorf("%s: %v allocations in a megabyte", name, n)
		}
	}
}

func BenchmarkWrite(b *testing.B) {
	cpu := func() time.Duration {
		var usage syscall.Rusage
		if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
			b.Fatal(err)
		}
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	all := streams(b)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		b.Run(name, func(b *testing.B) {
			s, start := daemonScreen(), cpu()
			for b.Loop() {
				writeInReads(s, all[name])
			}
			b.ReportMetric(float64(b.N*len(all[name]))/1e6/(cpu()-start).Seconds(), "MB/cpu-s")
		})
	}
}
