package main

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"time"

	"harness/internal/api"
)

// shape is a kind of terminal output: piece gives its nth part.
type shape struct {
	name  string
	piece func(n int) string
	times float64 // of tmux's speed that it must reach
}

func shapes() []shape {
	random := rand.New(rand.NewPCG(1, 2))
	words := strings.Fields("ok the build of cmd/server/main.go passed 128 checks in 0.42s while a worker read and wrote its files again")
	word := func() string { return words[random.IntN(len(words))] + " " }
	coloured := func() string { return fmt.Sprintf("\x1b[%dm%s\x1b[0m", 31+random.IntN(7), word()) }
	han := func() string { return string(rune(0x4e00 + random.IntN(3000))) }
	some := func(n int, part func() string) (text string) {
		for range n {
			text += part()
		}
		return text
	}
	recordings := must(filepath.Glob("internal/screen/testdata/*.raw"))
	expect(len(recordings) > 0, "found no recordings of agents")
	return []shape{
		{"plain lines", func(n int) string { return fmt.Sprintf("%08d %s\n", n, some(14, word)) }, 2},
		{"coloured lines", func(int) string { return some(12, coloured) + "\n" }, 4},
		{"repaints", func(n int) string {
			return fmt.Sprintf("\x1b[%d;1H\x1b[38;5;%dm%s\x1b[1;48;2;20;20;%dm%s\x1b[0m\x1b[K", n%guestRows+1, n%256, some(7, word), n%64, some(7, word))
		}, 4},
		{"CJK lines", func(int) string { return some(45, han) + "\n" }, 2},
		{"100 KB lines", func(int) string { return strings.Repeat(some(200, word), 100) + "\n" }, 2},
		{"agent recordings", func(n int) string { return string(must(os.ReadFile(recordings[n%len(recordings)]))) }, 4},
	}
}

const sampleBytes = 16e6

// sample writes sampleBytes of a shape, or a little more, to a file.
func (b *bench) sample(s shape) (path string, megabytes float64) {
	var text strings.Builder
	for n := 0; text.Len() < sampleBytes; n++ {
		text.WriteString(s.piece(n))
	}
	return writeFile(filepath.Join(b.dir, "sample"), text.String()), float64(text.Len()) / 1e6
}

// printer is a guest that prints the sample whenever it is told to, and then a mark.
type printer struct {
	orders, done fifo
	printed      int
}

func (b *bench) printer() *printer { return &printer{orders: b.fifo(), done: b.fifo()} }

func (p *printer) script(sample string) string {
	return fmt.Sprintf(`stty -echo; echo ready; while read mark; do cat %s; printf '\033[m\r\n%%s\r\n' $mark; echo >%s; done <%s`, sample, p.done.path, p.orders.path)
}

// print returns the mark, which the guest has written and its terminal may have yet to show.
func (p *printer) print() string {
	p.printed++
	mark := fmt.Sprintf("end-%d.", p.printed)
	p.orders.send(mark)
	p.done.receive()
	return mark
}

// printing is a trial that lasts until the capture command shows the end of the sample.
func (p *printer) printing(supervisor program, capture ...string) trial {
	return timed(func() {
		mark := p.print()
		supervisor.await("the end of the output", func() bool { return supervisor.shows(mark, capture...) })
	})
}

// resize gives a harness the size at which all terminals are measured, as its last viewer would.
func (h *instance) resize(name string) {
	h.run("wait", name, "--for", "running")
	viewer := h.terminal(h.command("attach", name), guestRows+1)
	viewer.awaitText(name)
	viewer.close()
	screen := ask[api.Capture](h, "capture", name)
	expect(screen.Cols == guestCols && screen.Rows == guestRows, name+" did not keep its size")
}

// measureOutput has cat print to a terminal that nobody watches.
func measureOutput(b *bench) {
	sample := filepath.Join(b.dir, "sample")
	ours, theirs, floor := b.printer(), b.printer(), b.printer()
	h, tmux := b.instance(resident("guest", ours.script(sample))).start(), b.tmux()
	h.resize("guest")
	tmux.run("new-session", "-d", theirs.script(sample))
	go b.terminal(b.program("sh").command("-c", floor.script(sample)), guestRows).discard(b.ctx)

	withUs, withTmux := ours.printing(h.program, "capture", "guest"), theirs.printing(tmux.program, "capture-pane", "-p")
	b.measureOutputCPU(h.daemon, tmux.server, withUs, withTmux)
	for _, s := range shapes() {
		_, megabytes := b.sample(s)
		taken := interleave(9, withUs, withTmux, timed(func() { floor.print() }))
		speed := func(i int) figure { return figure{megabytes / taken[i].percentile(50).Seconds(), "MB/s"} }
		want, ofBare := atLeastTimes(s.times), speed(0).value/speed(2).value
		if s.times == 2 { // text with no escapes is bound by the PTY itself
			want = target{"≥ 2x, or 0.85x the bare PTY", func(_, ratio float64) bool { return ratio >= 2 || ofBare >= 0.85 }}
		}
		b.compare(s.name, speed(0), "tmux", speed(1), want)
		b.compare(s.name, speed(0), "bare PTY", speed(2), target{})
	}
}

// measureOutputCPU prints no more than retention keeps, so that no log is dropped before it is compressed.
func (b *bench) measureOutputCPU(daemon, tmux process, withUs, withTmux trial) {
	const rounds = 3
	plain := shapes()[0]
	_, megabytes := b.sample(plain)
	cost := func(cpu time.Duration) figure { return figure{millis(cpu).value / rounds / megabytes, "ms/MB"} }
	ourCPU, theirCPU := daemon.cpu(), tmux.cpu()
	interleave(rounds, withUs, withTmux)
	theirCost := cost(tmux.cpu() - theirCPU)
	b.compare(plain.name+", CPU while they flow", cost(daemon.cpu()-ourCPU), "tmux", theirCost, atMostTimes(0.5))
	b.settle(daemon)
	b.compare("the same, and compressing the logs afterwards", cost(daemon.cpu()-ourCPU), "tmux", theirCost, atMostTimes(0.5))
}
