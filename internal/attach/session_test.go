package attach

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"strings"
	"testing"

	"harness/internal/api"
	"harness/internal/broker"
)

// inProcess runs a session on pipes, as the SSH dashboard does.
func (d *daemon) inProcess(options Options) <-chan error {
	ended := make(chan error, 1)
	go func() { ended <- Run(d.t.Context(), api.NewClient(d.socket), options) }()
	return ended
}

func TestKeysTypedAheadArrive(t *testing.T) {
	d := startDaemon(t, "", true)
	g := d.begin("one", broker.Run{})
	for range 300 {
		must(t, <-d.inProcess(Options{Name: "one", In: strings.NewReader("early\x02d"), Out: io.Discard}))
		g.receives("early")
	}
}

// brittle is a terminal that panics at a word.
type brittle struct {
	recorder
	word string
}

func (b *brittle) Write(p []byte) (int, error) {
	if bytes.Contains(p, []byte(b.word)) {
		panic(b.word)
	}
	return b.recorder.Write(p)
}

func TestAPanicEndsOnlyItsSession(t *testing.T) {
	for name, c := range map[string]struct{ output, keys, word string }{
		"output":       {output: "crack", word: "crack"},
		"a held frame": {output: "\x1b[?2026hcrack", word: "crack"},
		"a key":        {keys: "\x02?", word: "Press"},
		"a notice":     {keys: "\x02s", word: "over budget"},
	} {
		t.Run(name, func(t *testing.T) {
			d := startDaemon(t, "", true)
			g := d.begin("one", broker.Run{})
			g.print("ready")
			in, keys := io.Pipe()
			defer keys.Close()
			out := &brittle{word: c.word}
			ended := d.inProcess(Options{Name: "one", In: in, Out: out})
			eventually(t, func() string {
				out.mu.Lock()
				defer out.mu.Unlock()
				return unless(bytes.Contains(out.data, []byte("ready")), "the terminal got", string(out.data))
			})
			g.print(c.output)
			_, err := io.WriteString(keys, c.keys)
			must(t, err)
			if err := <-ended; !errors.Is(err, errPanicked) || !bytes.HasSuffix(out.data, []byte(leaveScreen)) {
				t.Errorf("ended with %v, after %q", err, out.data)
			}
		})
	}
}

func TestNoKeysAtAnySizeBreakASession(t *testing.T) {
	d := startDaemon(t, "", true)
	g := d.begin("one", broker.Run{})
	d.begin("job", broker.Run{Piped: true}).print("a line 世界\n")
	words := []string{
		"\x02[", "\x02?", "\x02l", "\x02h", "\x02f", "\x02s", "/", "n", "N", "g", "G", "k", "q", "\r", "\x7f", "世", "\xff", "\x1b[5~", "\x1b[6~",
		"\x1b[<64;1;1M", "\x1b[<4;0;0M", "\x1b[200~a\r\xe4\x1b[201~", "\x1b[1114112u", "\x1b[55296u",
	}
	output := []string{"世界 👍🏽 e\u0301\r\n", "\x1b[?1049h", "\x1b[?1049l", "\x1b[3J\x1b[2J", "\x1b[999;999H界", "\x1b[41mred\n", "\x1b]2;title\a"}
	random := rand.New(rand.NewPCG(1, 2))
	in, keys := io.Pipe()
	sizes := make(chan Size, 1)
	ended := d.inProcess(Options{Name: "one", In: in, Out: io.Discard, Resize: sizes})
	go func() {
		defer keys.Close()
		sides := []int{0, 1, 2, 3, 7, 40, 2000}
		for range 1500 {
			_, _ = g.WriteString(output[random.IntN(len(output))])
			_, _ = io.WriteString(keys, words[random.IntN(len(words))])
			if len(sizes) == 0 && random.IntN(10) == 0 {
				sizes <- Size{sides[random.IntN(len(sides))], sides[random.IntN(len(sides)-1)]}
			}
		}
	}()
	defer in.Close()
	must(t, <-ended)
}
