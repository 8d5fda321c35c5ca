package remote

import (
	"strings"
	"testing"
)

func FuzzGreeting(f *testing.F) {
	f.Add("Last login: yesterday\r\n\x1b[1mno line end")
	f.Fuzz(func(t *testing.T, noise string) {
		_, _ = ParseOrder(noise) // only that it returns
		if _, ok := awaitGreeting(strings.NewReader(noise + "\n" + greeting + "{}\n")); !ok && !strings.Contains(noise, greeting) {
			t.Errorf("a login script that prints %q hides the greeting", noise)
		}
	})
}
