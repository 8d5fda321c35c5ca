package screen

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// The size of the terminal that the recordings in testdata were made in.
const recordedCols, recordedRows = 100, 30

// probe is a Screen with everything that its hooks have received.
type probe struct {
	*Screen
	replies  []string
	log      strings.Builder
	statuses []Status
}

func newProbe(cols, rows int) *probe {
	p := new(probe)
	p.Screen = New(cols, rows, p.hooks())
	return p
}

func (p *probe) hooks() Hooks {
	return Hooks{
		Reply:  func(reply []byte) { p.replies = append(p.replies, string(reply)) },
		Status: func(status Status) { p.statuses = append(p.statuses, status) },
		Line: func(text []byte, wrapped bool) {
			if p.log.Write(text); !wrapped {
				p.log.WriteByte('\n')
			}
		},
	}
}

func (s *Screen) feed(output string) { _, _ = s.Write([]byte(output)) }

func recordings(t testing.TB) map[string]string {
	t.Helper()
	files, err := filepath.Glob("testdata/*.raw")
	if err != nil || len(files) == 0 {
		t.Fatal("no recordings", err)
	}
	all := map[string]string{}
	for _, file := range files {
		data, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		all[strings.TrimSuffix(filepath.Base(file), ".raw")] = string(data)
	}
	return all
}

func expect[T string | int | Status | []string](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func TestText(t *testing.T) {
	const family, flag = "👨\u200d👩\u200d👧", "🇳🇴"
	for _, c := range []struct{ name, output, text, cursor string }{
		{"a full row waits to wrap", "0123456789", "0123456789", "9,0"},
		{"a full row and a newline take one row", "0123456789\r\nx", "0123456789\nx", "1,1"},
		{"erasing to the end of a full row loses nothing", "0123456789\x1b[Kx", "0123456789\nx", "1,1"},
		{"no autowrap", "\x1b[?7l0123456789abc", "012345678c", "9,0"},
		{"a wide character does not straddle rows", "012345678日", "012345678\n日", "2,1"},
		{"overwriting half a wide character", "日本語\x1b[2Gx\x1b[5Gy", " x本y", "5,0"},
		{"deleting half a wide character", "日本語\x1b[2G\x1b[P", " 本語", "1,0"},
		{"inserting pushes half a wide character out", "01234567日\r\x1b[@", " 01234567", "0,0"},
		{"combining marks", "e\u0301\u0302x", "e\u0301\u0302x", "2,0"},
		{"an emoji sequence is one wide cell", family + "x", family + "x", "3,0"},
		{"skin tone", "👍🏽x", "👍🏽x", "3,0"},
		{"flags pair up", flag + flag, flag + flag, "4,0"},
		{"the emoji selector widens", "❤\ufe0fx", "❤\ufe0fx", "3,0"},
		{"the emoji selector in the last column", "012345678❤\ufe0f", "012345678\n❤\ufe0f", "2,1"},
		{"invalid UTF-8", "a\xffb\xe2\x82c\xed\xa0\x80", "a�b��c���", "9,0"},
		{"C1 controls and bidi overrides are dropped", "a\u009b1m\u202eb", "a1mb", "4,0"},
		{"tabs", "a\tb\t\tc", "a       bc", "9,0"},
		{"own tab stops", "\x1b[3g\x1b[4G\x1bH\r\ta\x1b[Zb", "   b", "4,0"},
		{"line drawing", "\x1b(0lqk\x1b(Bq\x1b)0\x0ex\x0fx", "┌─┐q│x", "6,0"},
		{"repeat", "-\x1b[4b", "-----", "5,0"},
		{"insert mode", "abc\r\x1b[4hxy", "xyabc", "2,0"},
		{"erase characters", "abcdef\x1b[2G\x1b[3X", "a   ef", "1,0"},
		{"erase above", "a\r\nbcd\r\ne\x1b[2;2H\x1b[1J", "\n  d\ne", "1,1"},
		{"scroll region", "a\r\nb\r\nc\r\nd\x1b[2;3r\x1b[3H\nx", "a\nc\nx\nd", "1,2"},
		{"reverse index", "a\r\nb\x1b[H\x1bMx", "x\na\nb", "1,0"},
		{"insert and delete rows", "a\r\nb\r\nc\r\nd\x1b[2H\x1b[2L\x1b[H\x1b[M", "\n\nb", "0,0"},
		{"origin mode", "\x1b[2;3r\x1b[?6h\x1b[9;1Hx", "\n\nx", "1,2"},
		{"the alternate screen leaves no trace", "ab\x1b[?1049h\x1b[3Hxyz\x1b[?1049lc", "abc", "3,0"},
		{"a control inside a sequence", "ab\x1b[\r1Cx", "ax", "2,0"},
		{"a cancelled sequence", "\x1b[3\x18x\x1b]0;t\x1ay", "xy", "2,0"},
		{"huge arguments", "\x1b[99999999999999999999;99999999999999999999Hx", "\n\n\n         x", "9,3"},
		{"strings print nothing", "\x1bPabc\x1b\\\x1b_Gdef\x1b\\\x1b]52;c;Z2g=\ax", "x", "1,0"},
	} {
		s := New(10, 4, Hooks{})
		s.feed(c.output)
		x, y := s.Cursor()
		expect(t, c.name, []string{s.Text(), fmt.Sprintf("%d,%d", x, y)}, []string{c.text, c.cursor})
	}
}

func TestStyles(t *testing.T) {
	for output, want := range map[string]string{
		"\x1b[1;31;104mx":                    "\x1b[0;1;31;104mx\x1b[0m",
		"\x1b[38;5;200;48;2;1;2;3mx":         "\x1b[0;38;5;200;48;2;1;2;3mx\x1b[0m",
		"\x1b[38:2::1:2:3;4:3;58:5:9mx":      "\x1b[0;4:3;38;2;1;2;3;58;5;9mx\x1b[0m",
		"\x1b[1;2;3;4;7mx\x1b[22;24;27my":    "\x1b[0;1;2;3;7;4mx\x1b[0;3my\x1b[0m",
		"\x1b[1;44m\x1b[K":                   "\x1b[0;44m    \x1b[0m",
		"\x1b[>4;2mx":                        "x",
		"\x1b]8;;https://example.org\x1b\\x": "\x1b[0mx\x1b[0m",
	} {
		s := New(4, 1, Hooks{})
		s.feed(output)
		expect(t, fmt.Sprintf("%q", output), string(s.AppendRow(nil, 0, 4)), want)
	}
}

func TestPaintKeepsLinksAndCrops(t *testing.T) {
	s := New(10, 1, Hooks{})
	s.feed("\x1b]8;id=1;https://example.org\aab\x1b]8;;\a日")
	expect(t, "paint", string(s.AppendPaint(nil, 0, 3)), "\x1b]8;id=1;https://example.org\x1b\\\x1b[0mab\x1b]8;;\x1b\\\x1b[0m\x1b[K")
}

func TestEachQueryIsAnsweredOnce(t *testing.T) {
	for query, want := range map[string]string{
		"\x1b[c":                         "\x1b[?62;22c",
		"\x1b[>c":                        "\x1b[>1;10;0c",
		"\x1b[>0q":                       "\x1bP>|harness\x1b\\",
		"\x1b[5n":                        "\x1b[0n",
		"\x1b[3;7H\x1b[6n":               "\x1b[3;7R",
		"\x1b[?996n":                     "\x1b[?997;1n",
		"\x1b[>7u\x1b[>1u\x1b[<u\x1b[?u": "\x1b[?7u",
		"\x1b[>4;2m\x1b[?4m":             "\x1b[>4;2m",
		"\x1b[?2004h\x1b[?2004$p":        "\x1b[?2004;1$y",
		"\x1b[?2026$p":                   "\x1b[?2026;2$y",
		"\x1b[?2027$p":                   "\x1b[?2027;3$y",
		"\x1b[?1016$p":                   "\x1b[?1016;0$y",
		"\x1b[14t":                       "\x1b[4;480;800t",
		"\x1b[18t":                       "\x1b[8;24;80t",
		"\x1b[?2;1;0S":                   "\x1b[?2;3;0S",
		"\x1b]4;196;?\a":                 "\x1b]4;196;rgb:ffff/0000/0000\a",
		"\x1b]10;?\x1b\\":                "\x1b]10;rgb:e5e5/e5e5/e5e5\x1b\\",
		"\x1b]11;#201f26\a\x1b]11;?\a":   "\x1b]11;rgb:2020/1f1f/2626\a",
		"\x1b]99;i=tui:p=?;\x1b\\":       "\x1b]99;i=tui:p=?;p=\x1b\\",
		"\x1b]1337;Capabilities\a":       "\x1b]1337;Capabilities=T3MBFHSy\a",
		"\x1b]7501;?\a":                  "\x1b]7501;?\a",
		"\x1bP+q436f\x1b\\":              "\x1bP1+r436f=323536\x1b\\",
		"\x1bP+q4d73\x1b\\":              "\x1bP0+r4d73\x1b\\",
		"\x1b[4:3m\x1bP$qm\x1b\\":        "\x1bP1$r0;4:3m\x1b\\",
		"\x1b_Gi=31,s=1,v=1,a=q,t=d,f=24;AAAA\x1b\\": "\x1b_Gi=31;ENOTSUPPORTED:no graphics\x1b\\",
	} {
		p := newProbe(80, 24)
		p.feed(query)
		expect(t, fmt.Sprintf("%q", query), p.replies, []string{want})
		if !strings.Contains(want, "7501") { // that reply is its own query
			p.feed(want)
			expect(t, fmt.Sprintf("replies after an echo of %q", want), len(p.replies), 1)
		}
	}
}

func TestOutputCannotTypeIntoTheGuest(t *testing.T) {
	p := newProbe(80, 24)
	p.feed("\x1b]2;rm -rf\a\x1b[21t\x1b]52;c;?\a\x1bP+qrm -rf\x1b\\\x1bP$qrm -rf\x1b\\\x1b]99;i=rm -rf:p=?;\a\x1b_Ga=q,i=rm -rf\x1b\\")
	if all := strings.Join(p.replies, ""); strings.Contains(all, "rm") {
		t.Errorf("replies %q repeat the output", all)
	}
}

func TestStatus(t *testing.T) {
	p := newProbe(recordedCols, recordedRows)
	p.feed(recordings(t)["claude-code-osc7501"])
	if !slices.Contains(p.statuses, Status{State: StateBlocked, App: "claude-code", Kind: "permission", Message: "approve Bash: touch out.txt"}) {
		t.Errorf("no permission report in %v", p.statuses)
	}
	expect(t, "last", p.Status(), Status{State: StateDone, App: "claude-code"})
	p.feed("\x1b]7501;state=blocked:id=startup/trust\a\x1b]7501;state=working\a")
	expect(t, "a blocked scope", p.Status(), Status{State: StateBlocked, ID: "startup/trust"})
	p.feed("\x1b]7501;state=clear:id=startup\a")
	expect(t, "after its clear", p.Status(), Status{State: StateWorking})
}

func TestKeys(t *testing.T) {
	const kitty, other = "\x1b[>1u", "\x1b[>4;2m"
	for _, c := range []struct{ modes, name, want string }{
		{"", "enter", "\r"}, {"", "Y", "Y"}, {"", "ctrl-c", "\x03"}, {"", "C-c", "\x03"}, {"", "^B", "\x02"}, {"", "-", "-"},
		{"", "alt+x", "\x1bx"}, {"", "shift-tab", "\x1b[Z"}, {"", "up", "\x1b[A"}, {"\x1b[?1h", "up", "\x1bOA"},
		{"", "ctrl-left", "\x1b[1;5D"}, {"", "pgup", "\x1b[5~"}, {"", "F1", "\x1bOP"}, {"", "f12", "\x1b[24~"},
		{kitty, "enter", "\r"}, {kitty, "y", "y"}, {kitty, "esc", "\x1b[27u"}, {kitty, "shift-enter", "\x1b[13;2u"}, {kitty, "ctrl-c", "\x1b[99;5u"},
		{other, "shift-enter", "\x1b[27;2;13~"}, {other, "esc", "\x1b"},
	} {
		s := New(80, 24, Hooks{})
		s.feed(c.modes)
		sent, err := s.Key(c.name)
		if err != nil || string(sent) != c.want {
			t.Errorf("%s after %q = %q, %v; want %q", c.name, c.modes, sent, err, c.want)
		}
	}
	for _, name := range []string{"", "ctrl-", "f13", "entre", "12"} {
		if key, err := ParseKey(name); err == nil {
			t.Errorf("%q was read as %v", name, key)
		}
	}
}

func TestPasteCannotEndItself(t *testing.T) {
	s := New(80, 24, Hooks{})
	expect(t, "bare", string(s.Paste("a\r\nb\n")), "a\rb\r")
	s.feed("\x1b[?2004h")
	expect(t, "bracketed", string(s.Paste("a\x1b[201~\x03\tb")), "\x1b[200~a[201~\tb\x1b[201~")
}
