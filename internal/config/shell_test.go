package config

import (
	"os/exec"
	"strings"
	"testing"
)

func FuzzShellLine(f *testing.F) {
	f.Add("plain", "")
	f.Add("two words", "it's; $(exit 1) `x` \\")
	f.Add("NAME=a b", "--flag=~/*")
	f.Add("a b=c", "#\n\r\xff")
	f.Fuzz(func(t *testing.T, a, b string) {
		if strings.Contains(a+b, "\x00") || len(a+b) > 10_000 {
			t.Skip("no argument can hold that")
		}
		line := ShellLine([]string{"printf", `%s\0`, a, b})
		if got, err := exec.Command("sh", "-c", line).Output(); err != nil || string(got) != a+"\x00"+b+"\x00" {
			t.Errorf("%s printed %q, %v", line, got, err)
		}
	})
}
