package screen

import (
	"fmt"
	"strings"
	"testing"
)

func TestLog(t *testing.T) {
	const clearAll = "\x1b[H\x1b[2J"
	for _, c := range []struct{ name, output, log string }{
		{"lines", "a\r\n\r\nb  \r\nc\r\nd\r\ne\r\n", "a\n\nb\nc\nd\ne\n"},
		{"a wrapped line is one line", "012345678 0123456789 x\r\ny", "012345678 0123456789 x\ny\n"},
		{"a full row with a newline ends its line", "0123456789\r\nx", "0123456789\nx\n"},
		{"a wide character wraps without a gap", "012345678日本", "012345678日本\n"},
		{"a rewritten row ends its line", "0123456789ab\x1b[Hx\r\n", "x123456789\nab\n"},
		{"a progress bar is its last state", "1%\r50%\r100%\r\n", "100%\n"},
		{"the alternate screen is not logged", "a\x1b[?1049h" + strings.Repeat("x\r\n", 9), "a\n"},
		{"a region at the top scrolls into the log", "\x1b[4Hbar\x1b[1;2ra\r\nb\r\nc\r\n\x1b[4H\x1b[K", "a\nb\nc\n"},
		{"a clear loses no line", "a\r\n\r\nb" + clearAll + "c\x1b[H\x1b[Jd\x1bce", "a\n\nb\nc\nd\ne\n"},
		{"frames log only what changed", clearAll + "head\r\n1" + clearAll + "head\r\n1" + clearAll + "head\r\n2" + clearAll, "head\n1\n2\n"},
		{"painted rows are no lines", "\x1b[2H1" + clearAll + "\x1b[2H2" + clearAll, ""},
		{"a repaint in place logs nothing", strings.Repeat("\x1b[Ha\r\nb\x1b[K", 99), "a\nb\n"},
	} {
		p := newProbe(10, 4)
		p.feed(c.output)
		p.Flush()
		p.Flush()
		expect(t, c.name, p.log.String(), c.log)
	}
}

func TestRunsShareAScreenAndLogOnce(t *testing.T) {
	p := newProbe(10, 4)
	p.feed("one\r\ntwo\x1b[H\x1b[?1049h\x1b[?2004h\x1b[>1u\x1b[31m\x1b]0;cut")
	p.Flush()
	p.SoftReset()
	p.feed("3\r\n4\r\n5\r\n6")
	p.Flush()
	expect(t, "log", p.log.String(), "one\ntwo\n3\n4\n5\n6\n")
	expect(t, "row", string(p.AppendRow(nil, 0, 10)), "3")
	if p.Modes() != (Modes{}) {
		t.Errorf("modes %+v outlived their guest", p.Modes())
	}
}

func TestSettle(t *testing.T) {
	p := newProbe(10, 4)
	step := func(output string, settles bool, log string) {
		t.Helper()
		p.feed(output)
		if p.Settle() != settles {
			t.Errorf("after %q, Settle is not %v", output, settles)
		}
		expect(t, "log", p.log.String(), log)
	}
	step("\x1b[H\x1b[2Ja\r\n0123456789b", true, "a\n")
	step("c\r\n", true, "a\n0123456789bc\n")
	step("\x1b[?1049h\x1b[Hx\r\n\x1b[4H", false, "a\n0123456789bc\n")
	step("\x1b[?1049l", true, "a\n0123456789bc\n")
	step("1%\r\n\x1b[A9%\r\n", false, "a\n0123456789bc\n")
	step("d\r\ne\r\nf\r\ng\r\n", true, "a\n0123456789bc\n9%\nd\ne\nf\ng\n")
}

func TestResizeLosesNoText(t *testing.T) {
	p := newProbe(10, 4)
	p.feed("0123456789abcde\r\n日本語x")
	p.Resize(20, 4)
	expect(t, "wider", p.Text(), "0123456789abcde\n日本語x")
	p.Resize(5, 3)
	p.feed("y")
	expect(t, "narrower", p.Text(), "abcde\n日本\n語xy")
	p.feed("\x1b[?1049h\x1b[Habcde")
	p.Resize(3, 2)
	expect(t, "alternate", p.Text(), "abc")
	p.Flush()
	expect(t, "log", p.log.String(), "0123456789abcde\n日本語xy\n")
}

func TestHistoryKeepsTheNewestRows(t *testing.T) {
	for _, limit := range []struct{ bytes, lines, want int }{{1 << 20, 3000, 3000}, {50000, 1 << 20, 50000 / len("\x1b[0;31m00000\x1b[0m\n")}} {
		s := New(10, 1, Hooks{})
		s.KeepHistory(limit.bytes, limit.lines)
		for i := range 20000 {
			s.feed(fmt.Sprintf("\x1b[31m%05d\r\n", i))
		}
		rows := s.History()
		expect(t, "rows", len(rows), limit.want)
		for i, row := range rows {
			if want := fmt.Sprintf("\x1b[0;31m%05d\x1b[0m", 20000-len(rows)+i); string(row) != want {
				t.Fatalf("row %d is %q, want %q", i, row, want)
			}
		}
	}
}
