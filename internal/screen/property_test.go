package screen

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"runtime"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

// randomOutput is dense in sequences that interact on a small screen. # stands for a small number.
func randomOutput(random *rand.Rand, pieces int) string {
	words := strings.Split("a|hello |0123456789abc| |é|日本語|─|❤|✓|👍|🏽|🇳|👩|\u200d|\ufe0f|\u0301|\xe2\x82|\xff|\xf0\x9f|\xe0\x80\x80|\xed\xa0\x80|"+
		"\r|\n|\r\n|\b|\t|\x0e|\x0f|\x18|\x7f|\a|~|~[|~[3|~7|~8|~M|~E|~H|~(0|~(B|~)0|~=|~c|~[!p|"+
		"~[#;#H|~[#A|~[#B|~[#C|~[#D|~[#G|~[#d|~[#J|~[#K|~[K|~[#X|~[#@|~[#P|~[#L|~[#M|~[#S|~[#T|~[#b|~[#g|~[#Z|~[#;#r|"+
		"~[m|~[#m|~[3#;4#m|~[38;2;#;#;#m|~[48;5;#m|~[4:#m|~[4h|~[4l|~[20h|~[20l|~[?6h|~[?6l|~[?7h|~[?7l|~[?25l|"+
		"~[?1049h|~[?1049l|~[?47h|~[?47l|~[?1002;1006h|~[?2004h|~[>#u|~[<u|~[=#;#u|~[>4;#m|~[# q|~[6n|~[?u|~[22t|~[23t|"+
		"~]2;title #\a|~]8;;http://example.org/#~\\|~]8;;\a|~]11;rgb:#/#/#\a|~]11;?\a|~]7501;state=blocked:id=#:msg=aGk=\a|~P+q436f~\\|~]0;", "|")
	var output strings.Builder
	for range pieces {
		for _, b := range []byte(words[random.IntN(len(words))]) {
			switch b {
			case '#':
				b = '0' + byte(random.IntN(8))
			case '~':
				b = esc
			}
			output.WriteByte(b)
		}
	}
	return output.String()
}

// dump is everything that decides what a screen shows and does next, without going through Snapshot.
func (s *Screen) dump() string {
	var text strings.Builder
	describe := func(p pen) string {
		link := ""
		if p.link != 0 {
			link, p.link = s.palette.links.text(int(p.link)), 0
		}
		return fmt.Sprint(p, link)
	}
	for _, g := range []grid{s.grid, s.hidden} {
		for _, r := range g.rows {
			for _, c := range r.cells {
				fmt.Fprintf(&text, "%q/%d", s.palette.appendChar(nil, c), c.width())
				if c&inkMask != 0 {
					text.WriteString(describe(s.palette.penOf(c)))
				}
			}
			fmt.Fprintln(&text, r.flags())
		}
		fmt.Fprintln(&text, g.saved, g.keyboard, g.keyboards)
	}
	for x := range s.cols {
		fmt.Fprint(&text, s.isTabStop(x))
	}
	fmt.Fprintln(&text, s.x, s.y, describe(s.pen), s.origin, s.graphics, s.shift, s.top, s.bottom)
	fmt.Fprintln(&text, s.modes, s.title, s.titles, s.reports, s.unsettled, s.parser.state)
	return text.String()
}

// checkSound fails unless every wide character is whole, and all that is put out is harmless text.
func (s *Screen) checkSound(t *testing.T) {
	t.Helper()
	for _, g := range []grid{s.grid, s.hidden} {
		for y, r := range g.rows {
			wantTail := false
			for x, c := range r.cells {
				if wantTail != (c&tailBit != 0) || x >= s.cols {
					t.Fatalf("cell %d,%d is broken", x, y)
				}
				wantTail = c&wideBit != 0
			}
			if wantTail {
				t.Fatalf("row %d ends in half a character", y)
			}
		}
	}
	if text := strings.ReplaceAll(s.Text(), "\n", "") + s.Title(); !utf8.ValidString(text) || strings.ContainsFunc(text, unicode.IsControl) {
		t.Fatalf("unsafe text %q", text)
	}
}

func checkSplit(t *testing.T, cols, rows int, output string, size func() int) {
	t.Helper()
	whole, split := newProbe(cols, rows), newProbe(cols, rows)
	whole.shortcuts.seen = shortcutsAfter - 1
	whole.feed(output)
	for rest := output; rest != ""; {
		n := min(size(), len(rest))
		split.feed(rest[:n])
		rest = rest[n:]
	}
	whole.checkSound(t)
	expect(t, "screen", split.dump(), whole.dump())
	expect(t, "replies", split.replies, whole.replies)
	expect(t, "log", split.log.String(), whole.log.String())
}

// checkSnapshot copies s, and then gives both the rest of the output.
func checkSnapshot(t *testing.T, s *Screen, rest string) {
	t.Helper()
	twin := newProbe(s.Size())
	twin.feed(string(s.Snapshot()))
	expect(t, "the copy", twin.dump(), s.dump())
	expect(t, "what the replay put out", strings.Join(twin.replies, "")+twin.log.String(), "")
	s.feed(rest)
	twin.feed(rest)
	expect(t, "the copy after more output", twin.dump(), s.dump())
}

func TestAnySplitGivesTheSameScreen(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	size := func() int { return 1 + random.IntN(9) }
	for _, output := range recordings(t) {
		checkSplit(t, recordedCols, recordedRows, output, size)
	}
	for range 1000 {
		output := randomOutput(random, 120)
		if checkSplit(t, 2+random.IntN(14), 1+random.IntN(6), output, size); t.Failed() {
			t.Fatalf("output %q", output)
		}
	}
}

func TestAFloodOfPlainRowsIsTheSameInOneWrite(t *testing.T) {
	random := rand.New(rand.NewPCG(8, 8))
	for range 500 {
		cols, rows := 2+random.IntN(30), 1+random.IntN(6)
		whole, split := newProbe(cols, rows), newProbe(cols, rows)
		whole.KeepHistory(1<<20, 1000)
		split.KeepHistory(1<<20, 1000)
		for range 4 {
			before, flood := randomOutput(random, random.IntN(5))+strings.Repeat("\n", random.IntN(12)), ""
			for range random.IntN(60) {
				flood += strings.Repeat("ab  c ", 12)[:random.IntN(3)*cols/2+random.IntN(3)] + "\r\n"[:2*min(random.IntN(5), 1)]
			}
			flood += randomOutput(random, random.IntN(3))
			whole.feed(before)
			whole.feed(flood)
			for _, b := range []byte(before + flood) {
				_, _ = split.Write([]byte{b})
			}
			expect(t, "screen", whole.dump(), split.dump())
		}
		expect(t, "log", whole.log.String(), split.log.String())
		expect(t, "history", string(bytes.Join(whole.History(), []byte("\n"))), string(bytes.Join(split.History(), []byte("\n"))))
	}
}

func TestSnapshotEqualsTheOriginal(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	for _, output := range recordings(t) {
		s, cut := New(recordedCols, recordedRows, Hooks{}), random.IntN(len(output))
		s.feed(output[:cut])
		checkSnapshot(t, s, output[cut:])
	}
	for range 2000 {
		output := randomOutput(random, 120)
		s, cut := New(2+random.IntN(14), 1+random.IntN(6), Hooks{}), random.IntN(len(output))
		s.feed(output[:cut/2])
		s.Flush()
		s.Resize(2+random.IntN(14), 1+random.IntN(6))
		s.feed(output[cut/2 : cut])
		s.checkSound(t)
		if checkSnapshot(t, s, output[cut:]); t.Failed() {
			t.Fatalf("output %q, cut at %d", output, cut)
		}
	}
}

func TestCollectingThePaletteChangesNothing(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 3))
	collected, untouched := New(12, 5, Hooks{}), New(12, 5, Hooks{})
	for range 500 {
		output := randomOutput(random, 20)
		collected.feed(output)
		collected.collect()
		untouched.feed(output)
		if expect(t, "screen", collected.dump(), untouched.dump()); t.Failed() {
			return
		}
	}
}

func TestHistoryIsWhatWasOnScreen(t *testing.T) {
	random := rand.New(rand.NewPCG(6, 6))
	s := New(300, 1, Hooks{})
	s.KeepHistory(1<<20, 1)
	for range 300 {
		for range random.IntN(70) {
			s.feed(fmt.Sprintf("\x1b[%dm%s", []int{0, 0, 1, 31, 44}[random.IntN(5)], "a few words"[:random.IntN(9)]))
		}
		shown := string(s.AppendRow(nil, 0, 300))
		s.feed("\x1b[m\r\n")
		expect(t, "row", strings.TrimRight(string(s.History()[0]), " "), shown)
	}
}

func heapInUse() int {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func TestMemoryIsBounded(t *testing.T) {
	random := rand.NewChaCha8([32]byte{})
	noise, letters := make([]byte, 4096), bytes.Repeat([]byte("x"), 4096)
	for _, c := range []struct {
		name, start string
		next        func(i int) []byte
	}{
		{"one line", "", func(int) []byte { return letters }},
		{"random bytes", "", func(int) []byte { _, _ = random.Read(noise); return noise }},
		{"OSC", "\x1b]0;", func(int) []byte { return letters }},
		{"DCS", "\x1bP", func(int) []byte { return letters }},
		{"arguments", "\x1b[", func(int) []byte { return bytes.Repeat([]byte("1;"), 2048) }},
		{"marks", "e", func(int) []byte { return bytes.Repeat([]byte("\u0301"), 64) }},
		{"links", "", func(i int) []byte { return fmt.Appendf(nil, "\x1b]8;;%d%s\ax", i, letters[:2000]) }},
		{"colours", "", func(i int) []byte { return fmt.Appendf(nil, "\x1b[38;2;%d;%d;%dmx", i>>16, i>>8&255, i&255) }},
		{"graphemes", "", func(i int) []byte { return fmt.Appendf(nil, "%c\u0301%c", 0x4e00+i%20000, 0x300+i/20000%64) }},
		{"stacks", "", func(i int) []byte { return fmt.Appendf(nil, "\x1b[>1u\x1b[22t\x1b]7501;state=idle:id=%d\a", i) }},
	} {
		before := heapInUse()
		s := New(80, 24, Hooks{Line: func([]byte, bool) {}})
		s.KeepHistory(64<<10, 1000)
		s.feed(c.start)
		for i, written := 0, 0; written < 4<<20; i++ {
			n, _ := s.Write(c.next(i))
			written += n
		}
		if grown := heapInUse() - before; grown > 1<<20 {
			t.Errorf("%s: the screen holds %d bytes", c.name, grown)
		}
		s.checkSound(t)
	}
}

func TestIdleScreensAreSmall(t *testing.T) {
	screens := make([]*Screen, 200)
	before := heapInUse()
	for i := range screens {
		screens[i] = New(80, 24, Hooks{})
		screens[i].KeepHistory(1<<20, 10000)
		screens[i].feed("\x1b[32mready\x1b[m\r\n$ ")
	}
	if each := (heapInUse() - before) / len(screens); each > 4<<10 {
		t.Errorf("an idle screen holds %d bytes", each)
	}
	runtime.KeepAlive(screens)
}

func FuzzScreen(f *testing.F) {
	random := rand.New(rand.NewPCG(4, 4))
	for range 20 {
		f.Add(randomOutput(random, 40), uint8(random.Uint32()), uint8(random.Uint32()))
	}
	f.Fuzz(func(t *testing.T, output string, a, b uint8) {
		checkSplit(t, int(a%16), int(a/16), output, func() int { return 1 + int(b%4) })
		s, cut := New(int(a%16), int(a/16), Hooks{}), len(output)/2
		s.KeepHistory(1024, 10)
		s.feed(output)
		s.Settle()
		s.Resize(int(b%16), int(b/16))
		s.feed(output[:cut])
		s.checkSound(t)
		checkSnapshot(t, s, output[cut:])
		if len(s.parser.held) > maxStringBytes+1 || len(s.palette.pens) > 4096 {
			t.Errorf("holds %d bytes of a sequence and %d pens", len(s.parser.held), len(s.palette.pens))
		}
	})
}
