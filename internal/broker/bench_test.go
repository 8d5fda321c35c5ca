package broker

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"harness/internal/api"
)

func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkOutput has cat write to a 120x40 terminal. MB/cpu-s counts this process alone.
func BenchmarkOutput(b *testing.B) {
	shapes := map[string]string{
		"plain":   "%08d the quick brown fox jumps over the lazy dog, and then does it all again\n",
		"colour":  "\x1b[32m%08d\x1b[0m \x1b[1;34mthe quick\x1b[0m brown \x1b[38;5;208mfox jumps\x1b[0m over the lazy dog\n",
		"repaint": "\x1b[H" + strings.Repeat("\x1b[36m%[1]d\x1b[m "+strings.Repeat("status ", 14)+"\x1b[K\n", 39),
	}
	for name, shape := range shapes {
		var text []byte
		for i := 0; len(text) < 32<<20; i++ {
			text = fmt.Appendf(text, shape, i)
		}
		path := b.TempDir() + "/input"
		check(b, os.WriteFile(path, text, 0o600))
		measure := func(b *testing.B, tty *os.File) {
			b.SetBytes(int64(len(text)))
			before := cpuTime()
			for b.Loop() {
				cmd := exec.Command("cat", path)
				cmd.Stdout = tty
				check(b, cmd.Run())
			}
			b.ReportMetric(float64(b.N*len(text))/1e6/(cpuTime()-before).Seconds(), "MB/cpu-s")
		}
		b.Run(name+"/broker", func(b *testing.B) {
			journal := &slowJournal{open: make(chan struct{}), entries: map[string][]string{}}
			close(journal.open)
			s := newBroker(b, Options{Journal: journal, Compress: true}).Session("a", "")
			s.setScreen(120, 40, nil)
			measure(b, begin(b, s, Run{Secrets: []string{secret}})[1])
		})
		b.Run(name+"/bare", func(b *testing.B) {
			src, tty, err := openTerminal(120, 40)
			check(b, err)
			defer src.file.Close()
			defer tty.Close()
			go func() {
				buffer := make([]byte, 64<<10)
				for err := error(nil); err == nil; {
					_, err = src.file.Read(buffer)
				}
			}()
			measure(b, tty)
		})
	}
}

func BenchmarkBeginAndEnd(b *testing.B) {
	broker := newBroker(b, Options{})
	for i := 0; b.Loop(); i++ {
		s := broker.Session(fmt.Sprint(i), "")
		stdio, err := s.Begin(Run{Secrets: []string{secret}})
		check(b, err)
		stdio[0].Close()
		broker.Remove(s.name)
	}
}

// BenchmarkEcho is a keystroke's way from a viewer to the terminal's own echo and back.
func BenchmarkEcho(b *testing.B) {
	s := newBroker(b, Options{}).Session("a", "")
	tty := begin(b, s, Run{})[0]
	stty := exec.Command("stty", "-icanon")
	stty.Stdin = tty
	check(b, stty.Run())
	cat := exec.Command("cat")
	cat.Stdin = tty
	check(b, cat.Start())
	defer func() { s.End(); _ = cat.Wait() }()
	c := attach(b, s, api.AttachRequest{})
	frames := api.NewFrameReader(c)
	_, _ = frames.Next()
	for b.Loop() {
		c.send(api.FrameInput, []byte("x"))
		_, err := frames.Next()
		check(b, err)
	}
}
