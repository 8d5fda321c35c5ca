package manifest

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
)

const head = "[package]\nname = 'p'\n[harness]\nharness = 'pi'\n"

func TestViolations(t *testing.T) {
	for text, want := range map[string]string{
		"[package]\nname = 'p'":                          "needs the key harness",
		"[package]\nname = 'P'\n[harness]\nharness='pi'": "package.toml:2: package.name",
		head + "[hooks]":                                 "hooks: unknown key",
		head + "env_file = 'x'\nnope = 1":                ":5: harness.env_file: is forbidden",
		head + "schedule = '@daily'":                     "is forbidden",
		head + "prompt_file = 'a/../../x'":               "outside the package",
		head + "skill_paths = ['~/x']":                   "outside the package",
		head + "mcp_config = '/etc/x'":                   "outside the package",
		head + "args = ['${HOME}']":                      "holds ${",
		head + "prompt = 'a'\nprompt_file = 'b'":         "prompt and prompt_file",
		head + "[requests]\nmcp_allow = ['admin']":       "read or write",
		head + "[[env]]\nname = 'a'":                     "not a variable name",
		head + "[[env]]\nname = 'A'\nvalue = 'x'":        "never values",
		head + "[[env]]\nname='A'\n[[env]]\nname='A'":    ":8: env.name: A is listed twice",
		head + "[defaults]\nenabled = true":              "must not start itself",
		head + "[defaults]\nschedule = '* *'":            "2 fields",
		head + "[defaults]\ntriggers = ['ci']":           "not a source",
	} {
		if _, err := Parse("/pin", text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestPathsAndOffers(t *testing.T) {
	m, err := Parse("/pin", head+"prompt_file = './a/../p.md'\nskill_paths = ['s']\n[defaults]\nrestart_delay = 0\nschedule = '@daily'")
	if err != nil {
		t.Fatal(err)
	}
	if got := fmt.Sprint(m.Resolved(), m.Offers()); got != `["pi" "/pin/p.md" ["/pin/s"]] ["@daily" 0]` {
		t.Error(got)
	}
}

func TestTypedDefaults(t *testing.T) {
	for typed, want := range map[[2]string]string{
		{"triggers", "webhook.a, channel.b"}: `["webhook.a", "channel.b"]`, {"catch_up", "yes"}: "true", {"restart_delay", "05"}: "5",
		{"timeout", "-1s"}: "", {"restart_delay", "soon"}: "", {"triggers", "webhook.a,webhook.a"}: "",
	} {
		if n, err := ParseDefault(typed[0], typed[1]); (err != nil) != (want == "") || err == nil && n.String() != want {
			t.Errorf("%v: got %v, %v", typed, n, err)
		}
	}
}

func TestLicenses(t *testing.T) {
	for text, valid := range map[string]bool{
		"mit": true, "(MIT OR Apache-2.0 WITH LLVM-exception) AND LicenseRef-ours": true,
		"": false, "Nope": false, "GPL-2.0+": false, "MIT or ISC": false, "MIT WITH ISC": false, "MIT WITH": false, "(MIT": false, "MIT)": false,
		"MIT-only OR ISC": false, "MIT ORISC": false, "Apache-2.0 with LLVM-exception": false, "LLVM-exception": false, "gpl-2.0-or-later OR GPL-2.0": true,
		"DocumentRef-a:LicenseRef-b": false, strings.Repeat("(", 33) + "MIT" + strings.Repeat(")", 33): false,
	} {
		if err := checkLicense(text); (err == nil) != valid {
			t.Errorf("%q: %v", text, err)
		}
	}
}

func TestEveryShortLicenseExpression(t *testing.T) {
	var valid []string
	var extend func(text string, left int)
	extend = func(text string, left int) {
		if checkLicense(text) == nil {
			valid = append(valid, strings.TrimSpace(text))
		}
		for _, word := range []string{"MIT", "LLVM-exception", "OR", "WITH", "(", ")"} {
			if left > 0 {
				extend(text+" "+word, left-1)
			}
		}
	}
	extend("", 4)
	if got, want := strings.Join(valid, "; "), "MIT; MIT OR MIT; MIT WITH LLVM-exception; ( MIT )"; got != want {
		t.Errorf("valid: %s\nwant: %s", got, want)
	}
}

func FuzzParse(f *testing.F) {
	f.Add("[package]\nname='p'\nlicense='(MIT OR ISC)'\n[harness]\nharness='pi'\nprompt_file='a/b'\n[[env]]\nname='A'\n[defaults]\ntriggers=['webhook.a']")
	f.Fuzz(func(t *testing.T, text string) {
		if m, err := Parse("/pin", text); err == nil && !strings.HasPrefix(filepath.Join(m.Dir, m.Harness.PromptFile)+"/", "/pin/") {
			t.Errorf("%q leaves the pin", m.Harness.PromptFile)
		}
	})
}
