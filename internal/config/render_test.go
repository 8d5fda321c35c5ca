package config

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
)

const firedByQueue = " | triggers=['queue.q'] | [queue.q] | url='nats://h'"

func TestRender(t *testing.T) {
	w := newWorld(t)
	h := w.harness("harness='command' | schedule='TZ=Asia/Tokyo @daily' | workdir='~/runs/{{run.id}}/' | prompt='{{kept}}' | " +
		"argv=['x', '{{ run.date }}', '{{run.source?}}', '{{literal_open}}a}}', '{{harness.workdir}}', '{{prompt}}']")
	v := Values{Paths: map[string]string{"run.id": "7", "run.started_at": "2027-01-01T20:00:00Z"}}
	equal(t, must(h.Render(v)), Rendered{Workdir: w.path("runs/7"), Prompt: "{{kept}}", Argv: []string{"x", "2027-01-02", "", "{{a}}", w.path("runs/7"), "{{kept}}"}})
	_, err := h.RenderHook([]string{"x", "{{run.outcome}}"}, v)
	if missing, ok := errors.AsType[*MissingValue](err); !ok || missing.Path != "run.outcome" {
		t.Errorf("got %v", err)
	}
	equal(t, must(w.harness("harness='pi' | args=['{workdir}/{{a}}']").Render(v)).Argv, []string{w.path("{{a}}")})
	byFile := w.harness("harness='command' | argv=['x', '-f={{prompt_file}}'] | prompt='p' | prompt_delivery='file'")
	equal(t, must(byFile.Render(v)).ArgvWithPromptFile("/p"), []string{"x", "-f=/p"})
}

func TestPromptFilesAreReadAndCheckedAtEachRun(t *testing.T) {
	w := newWorld(t)
	w.write("conf/p.md", "one")
	h := w.harness("harness='pi' | prompt_template_file='p.md'" + firedByQueue)
	w.write("conf/p.md", "\uFEFFtwo {{harness.name}}\r\n")
	equal(t, must(h.Render(Values{})).Prompt, "two h\n")
	w.write("conf/p.md", "{{untrusted event.body}}")
	_, err := h.Render(Values{Untrusted: map[string]string{"event.body": "x"}})
	fails(t, err, "untrusted")
}

func TestUntrustedTextIsFenced(t *testing.T) {
	h := newWorld(t).harness("harness='pi' | untrusted_inline=true | prompt_template='{{untrusted event.body}}{{untrusted event.ref?}}'" + firedByQueue)
	v := Values{Paths: map[string]string{"event.source": "queue.q"}, Untrusted: map[string]string{"event.body": "\x1b{{model}}" + strings.Repeat("é", 3000)}}
	got := must(h.Render(v))
	match := regexp.MustCompile(`^<untrusted-data source="queue.q" field="event.body" nonce="(\w{26,})">\n{{model}}é+\n\[truncated 1914 bytes]\n</untrusted-data nonce="(\w+)">$`).FindStringSubmatch(got.Prompt)
	if match == nil || match[1] != match[2] || must(h.Render(v)).Prompt == got.Prompt {
		t.Errorf("not fenced with a fresh nonce: %q", got.Prompt)
	}
	equal(t, got.Fenced, []string{"event.body"})
}

func TestPruneTakesOnlyItsOwnDirectories(t *testing.T) {
	w := newWorld(t)
	h := w.harness("harness='pi' | prompt='p' | schedule='@daily' | workdir='~/runs/r{{run.id}}' | workdir_retain=2")
	w.write("runs/r1/by-the-user", "")
	w.write("runs/other/"+RunDirMarker, "")
	w.write("runs/r2/"+RunDirMarker, "another harness\n")
	check(os.Symlink("other", w.path("runs/r3")))
	for _, id := range []int{1, 8, 9, 10, 11} {
		check(h.MakeWorkdir(w.path(fmt.Sprint("runs/r", id))))
	}
	check(h.PruneWorkdirs(w.path("runs/r8")))
	var left []string
	for _, entry := range must(os.ReadDir(h.WorkdirRoot())) {
		left = append(left, entry.Name())
	}
	equal(t, left, []string{"other", "r1", "r11", "r2", "r3", "r8"})
}

func TestEnvFiles(t *testing.T) {
	w := newWorld(t)
	first := w.write("a.env", "\uFEFFexport API_KEY = 'first-secret'\r\n# A=1\r\nB=\"x=$y # z\"\r\nnothing\r\n=1\r\nC='\r\nPASS=short\r\nD=1 # one\nset E=1")
	env := must(ReadEnvFiles([]string{first, w.path("gone"), w.write("b.env", "API_KEY=second-secret\n")}))
	var doubted []int
	for _, doubt := range env.Doubts {
		doubted = append(doubted, doubt.Line)
	}
	equal(t, doubted, []int{4, 5, 8, 9})
	equal(t, env, Env{
		Doubts:  env.Doubts,
		Vars:    map[string]string{"API_KEY": "second-secret", "B": "x=$y # z", "C": "'", "PASS": "short", "D": "1 # one"},
		Missing: []string{w.path("gone")}, Secrets: []string{"first-secret", "second-secret"},
	})
	for want, path := range map[string]string{
		"line 2 is longer": w.write("long.env", "\nA="+strings.Repeat("x", MaxEnvLine)),
		"limit of 8 MiB":   w.write("big.env", strings.Repeat("\n", MaxFileSize+1)),
		"is a directory":   w.Home,
	} {
		_, err := ReadEnvFiles([]string{path})
		fails(t, err, want)
	}
}

func FuzzTemplate(f *testing.F) {
	f.Add("a {{ run.id? }} {{{untrusted event.x}} }}")
	f.Fuzz(func(t *testing.T, text string) {
		h := &Harness{}
		if _, faults := h.checkTemplate(text, inPrompt); len(faults) > 0 && !strings.HasPrefix(text[faults[0].offset:], "{{") {
			t.Errorf("the fault is not at a placeholder: %v", faults[0])
		}
		equal(t, must(h.RenderHook([]string{EscapeTemplate(text)}, Values{})), []string{text})
	})
}

func FuzzEnvFile(f *testing.F) {
	f.Add("export A='b'\n#c\n=\n")
	f.Fuzz(func(t *testing.T, text string) {
		env := Env{Vars: map[string]string{}}
		_ = env.parse("", text) // what it took before an error must be sound too
		for name, value := range env.Vars {
			if name == "" || strings.Contains(name, "=") || strings.ContainsAny(name+value, "\x00\n") {
				t.Errorf("%q=%q cannot be in an environment", name, value)
			}
		}
	})
}
