package manifest

import (
	"strings"
	"testing"

	"harness/internal/config/tomldoc"
)

func FuzzSource(f *testing.F) {
	f.Add("team/reviewer@" + strings.Repeat("a1", 20))
	f.Fuzz(func(t *testing.T, text string) {
		if s, err := ParseSource(text); err == nil && (s.String() != text || strings.Count(text, "/") != 1 || strings.Contains(text, ".")) {
			t.Errorf("%q is %+v", text, s)
		}
	})
}

// What is typed in place of an offer is written to the config, where it must stay one value.
func FuzzDefault(f *testing.F) {
	for key, typed := range map[string]string{"triggers": "webhook.a, channel.b", "catch_up": "yes", "restart_delay": "007", "workdir": "~/a\"\nb = 1", "schedule": "@daily"} {
		f.Add(key, typed)
	}
	f.Fuzz(func(t *testing.T, key, typed string) {
		n, err := ParseDefault(key, typed)
		if err != nil {
			return
		}
		root, syntax := tomldoc.Parse("v = " + n.String())
		if syntax != nil || len(root.Items) != 1 || root.Get("v").String() != n.String() {
			t.Errorf("%s typed as %q is written as %s: %v", key, typed, n, syntax)
		}
	})
}
