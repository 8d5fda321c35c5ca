package redact

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

const (
	filler = "Zq8LmN3pXw7RtY2uVb6KcJ9dHs4FgA1e"
	begin  = "-----BEGIN RSA " + "PRIVATE KEY-----"
	end    = "-----END RSA " + "PRIVATE KEY-----"
	key    = begin + "\n" + filler + filler + "\n" + filler + "+/ab\nZq8=\n" + end + "\n"
)

// In each case, what stands between « and » is masked and nothing else is.
var cases = []string{
	"export GITHUB_TOKEN=«abc123» && make",
	"DB_PASSWORD = «p@ss,w0rd&x», next",
	`client_secret: "«two words \" more»" rest`,
	`{"api_key":"«abc»","input_tokens":12,"token":null,"secret":{"a":1}}`,
	`"text":"{\"password\": \"«hunter2»\"}\nPASSWD=«x1»\nnext"`,
	"passphrase='«open sesame»' apiKey=«a» AWS_SECRET_ACCESS_KEY=«b» private-key: «c»",
	"GET /x?access_token=«abc»&page=2",
	"tool --token «abc» --api-key=«def» --password --verbose",
	"Authorization: Bearer «abc.def» sent",
	`curl -H "Proxy-Authorization: Basic «dXNlcg==»" -H 'X-Api-Key: «k»'`,
	"authorization: «Custom» «" + filler + "»",
	"postgres://app:«p@ss»@db:5432/x https://«" + filler + "»@example.com/r ssh://git@example.com",
	"curl -s -u me:«pw» x; wget --user=me:«pw» x",
	"sort -u a:b",
	"«eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0." + filler + "» end",
	"«ghp_" + filler + "» «github_pat_" + filler + "» «glpat-" + filler + "» «xoxb-" + filler + "»",
	"«sk-ant-api03-" + filler + "» «AKIA" + "IOSFODNN7EXAMPLE» «hvs." + filler + "»",
	"task-runner-with-a-very-long-name disk-usage-is-over-the-limit sk-learn",
	"TOKEN=$GITHUB_TOKEN secret=${X} --token $(pass show) https://u:$PW@h",
	"commit 3f786850e387550fdab836ed7e6dc881de23001b; max_tokens=5; if token == x; the token expired",
	"Password:\nnext line",
	begin + "\n«" + filler + "»\n«Zq8=»\n" + end + "\n" + filler,
	" 1│" + begin + "\n 2│ «" + filler + "» │\n 3│" + end,
	`KEY="` + begin + `«\n` + filler + `\n»` + end + `\n"`,
	"grep '" + begin + "' *\na\nb\nc\nd\ne\n" + filler,
	"-----BEGIN CERTIFICATE-----\n" + filler,
	"an exact «correct horse» value, and short",
	"│ wrapped «0123456789abcdef» │\n│ «ghijklmnopqrstuvwxyz» │",
	"0123456789abcdef is only like it",
}

func expand(marked string) (input, want string) {
	for i, piece := range strings.Split(strings.ReplaceAll(marked, "»", "«"), "«") {
		input += piece
		if i%2 == 1 {
			piece = Mask
		}
		want += piece
	}
	return input, want
}

func testMasker() *Masker {
	return New([]string{"correct horse", "short", "0123456789abcdefghijklmnopqrstuvwxyz"})
}

func TestMasksSecretsAndNothingElse(t *testing.T) {
	m := testMasker()
	for _, marked := range cases {
		input, want := expand(marked)
		for _, text := range []string{input, want} {
			if got := m.String(text); got != want {
				t.Errorf("String(%q)\n got %q\nwant %q", text, got, want)
			}
		}
		var carry Carry
		var streamed []byte
		for line := range bytes.Lines([]byte(input)) {
			streamed = append(streamed, m.Lines(line, &carry)...)
		}
		if string(streamed) != want {
			t.Errorf("line by line\n got %q\nwant %q", streamed, want)
		}
	}
}

// The search for cues strides over eight bytes at a time.
func TestMaskingIsTheSameAtEveryOffset(t *testing.T) {
	m := testMasker()
	for _, marked := range cases {
		input, want := expand(marked)
		for n := range 40 {
			before, after := strings.Repeat(".", n)+"\n", "\n"+strings.Repeat(".", n/2)
			if got := m.String(before + input + after); got != before+want+after {
				t.Errorf("at offset %d, %q became %q", n+1, input, got)
			}
		}
	}
}

func TestJSONStaysJSON(t *testing.T) {
	m := New([]string{`a"quoted\secret`})
	line, _ := json.Marshal(map[string]string{"a": key, "b": `say a"quoted\secret`, "password": "x y", "z": "token=\"v\"\nok"})
	want, _ := json.Marshal(map[string]string{
		"a": begin + "\n" + strings.Repeat(Mask+"\n", 3) + end + "\n", "b": "say " + Mask, "password": Mask, "z": "token=\"" + Mask + "\"\nok",
	})
	if got := m.AppendJSON(nil, line, new(Carry)); !bytes.Equal(got, want) {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestScreenSeesThroughWrapsAndStyles(t *testing.T) {
	got := testMasker().Screen("世界 corre\nct \x1b[1mhorse\x1b[m!\n\x1b]8;;http://u:pw@h\x1b\\link", 10)
	want := "世界 " + Mask + "\n" + Mask + "\x1b[1m" + Mask + "\x1b[m!\n\x1b]8;;http://u:" + Mask + "@h\x1b\\link"
	if got != want {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func TestScreenMasksAKeyWhoseStartHasScrolledOff(t *testing.T) {
	if got := testMasker().Screen(key[len(begin)+1:], 80); got != strings.Repeat(Mask+"\n", 3)+end+"\n" {
		t.Errorf("got %q", got)
	}
}

func TestCutNeverSplitsASecret(t *testing.T) {
	m := testMasker()
	for _, secret := range []string{"correct horse", "password=" + filler, "ghp_" + filler} {
		for tail := 4000; tail < 4300; tail++ {
			line := []byte(strings.Repeat("é ", 4000) + secret + strings.Repeat(" ", tail))
			cut := m.Cut(line)
			if got, want := m.String(string(line[:cut]))+m.String(string(line[cut:])), m.String(string(line)); got != want {
				t.Fatalf("%q with %d bytes after it was split", secret, tail)
			}
		}
	}
}

func FuzzMask(f *testing.F) {
	for _, marked := range cases {
		input, _ := expand(marked)
		f.Add(input, uint8(9))
	}
	m := testMasker()
	f.Fuzz(func(t *testing.T, text string, at uint8) {
		cut := min(int(at), len(text))
		text = text[:cut] + "correct horse" + text[cut:]
		got := m.String(text)
		if strings.Contains(got, "correct horse") || strings.Count(got, "\n") != strings.Count(text, "\n") {
			t.Fatalf("String(%q) = %q", text, got)
		}
		m.Screen(text, int(at))
		for _, line := range [][]byte{fmt.Appendf(nil, "[%s,1]", quote(text)), fmt.Appendf(nil, "[%s]", text)} {
			if got := m.AppendJSON(nil, line, new(Carry)); json.Valid(line) && !json.Valid(got) {
				t.Fatalf("AppendJSON(%q) = %q", line, got)
			}
		}
	})
}

func BenchmarkLines(b *testing.B) {
	words := strings.Fields("the build of internal/server.go:42 took 1.5s with --flag=value and tokens: ok 世界 https://example.com/a key error")
	random := rand.New(rand.NewPCG(1, 2))
	var prose []byte
	for i := 0; len(prose) < 64<<10; i++ {
		prose = fmt.Appendf(prose, "%s%c", words[random.IntN(len(words))], " \n"[i%12/11])
	}
	inputs := map[string][]byte{"prose": prose}
	for name, piece := range map[string]string{
		"plain": "2027-01-02 compiling module 1234 of the project\n", "names": "token=", "urls": "://", "keys": begin + "\n", "flags": " -u", "quotes": `token={"`,
	} {
		inputs[name] = bytes.Repeat([]byte(piece), 64<<10/len(piece))
	}
	m := testMasker()
	for name, text := range inputs {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				m.Lines(text, new(Carry))
			}
		})
	}
}

func TestValuesAsProgramsPrintThem(t *testing.T) {
	m := New([]string{filler, `pa/ss+w&rd <é>$"it's"\!`, "/home/alice/keys/2027/cloud.json"})
	for _, marked := range []string{
		`«pa/ss+w&rd <é>$\"it's\"\\!» «pa\/ss+w&rd <é>$\"it's\"\\!» «pa/ss+w&rd <é>$\\\"it's\\\"\\\\!»`,
		`«pa/ss+w\u0026rd \u003cé\u003e$\"it's\"\\!» «pa/ss+w&rd <\u00e9>$\"it's\"\\!»`,
		`?a=«pa%2Fss%2Bw%26rd+%3C%C3%A9%3E%24%22it%27s%22%5C%21»&b=«pa%2Fss%2Bw%26rd%20%3C%C3%A9%3E%24%22it's%22%5C!»`,
		`«pa/ss+w\&rd\ \<é\>\$\"it\'s\"\\\!» "«pa/ss+w&rd <é>\$\"it's\"\\!»" '«pa/ss+w&rd <é>$"it'\''s"\!»'`,
		"the key '«" + filler[:10] + "»...' was refused",
		"| 1 | «" + filler[:20] + "» | ok |\n| 2 | «" + filler[20:] + "» | no |",
		"ls /home/alice/keys/2027 failed",
	} {
		if input, want := expand(marked); m.String(input) != want {
			t.Errorf("String(%q)\n got %q\nwant %q", input, m.String(input), want)
		}
	}
}

func TestValuesInBase64(t *testing.T) {
	const secret = "pa??>>word~~~-of-some-length"
	m := New([]string{secret})
	for _, encoding := range []*base64.Encoding{base64.StdEncoding, base64.RawURLEncoding} {
		for _, before := range []string{"", "a", "a:", "me:", strings.Repeat("long ", 9)} {
			for _, after := range []string{"", "\n", " and more"} {
				encoded := encoding.EncodeToString([]byte(before + secret + after))
				from, to := len(before)*4/3+1, (len(before)+len(secret))*4/3-1
				for _, text := range []string{encoded, encoded[:from+12] + "\n" + encoded[from+12:]} {
					got := m.String(text)
					for at := from; at+4 <= to; at++ {
						if strings.Contains(got, encoded[at:at+4]) {
							t.Fatalf("String(%q) = %q", text, got)
						}
					}
				}
			}
		}
	}
	if other := base64.StdEncoding.EncodeToString([]byte("nothing secret in this text")); m.String(other) != other {
		t.Errorf("%q became %q", other, m.String(other))
	}
}

func TestScreenJoinsAValueWrappedInABox(t *testing.T) {
	input, want := expand("│ it is «hunter» │\n│ «twelve» now   │")
	if got := New([]string{"huntertwelve"}).Screen(input, 80); got != want {
		t.Errorf("got %q", got)
	}
}
