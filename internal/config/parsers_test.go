package config

import (
	"testing"

	"harness/internal/paths"
)

func FuzzRateLimit(f *testing.F) {
	f.Add("60/m")
	f.Fuzz(func(t *testing.T, text string) {
		var limit, again RateLimit
		if limit.UnmarshalText([]byte(text)) == nil && (again.UnmarshalText([]byte(limit.String())) != nil || again != limit) {
			t.Errorf("%q is %v, and then %v", text, limit, again)
		}
	})
}

// A daemon in the background is given each flag's value as it was shown, so that must mean the same.
func FuzzFlags(f *testing.F) {
	for _, flag := range [][2]string{{"scrollback", "500"}, {"scrollback-bytes", "1.5M"}, {"compress-logs", "off"}, {"pprof-addr", "[::1]:6060"}} {
		f.Add(flag[0], flag[1])
	}
	layout, unset := paths.New("/home/me", "/home/me/state/harness", "/run/me"), func(string) string { return "" }
	f.Fuzz(func(t *testing.T, flag, text string) {
		first, err := ResolveSettings(map[string]string{flag: text}, unset, nil, layout)
		if err != nil {
			return
		}
		for i, setting := range first.List {
			if setting.Source != FromFlag {
				continue
			}
			if second, err := ResolveSettings(map[string]string{flag: setting.Value}, unset, nil, layout); err != nil || second.List[i] != setting {
				t.Errorf("--%s %q is shown as %q, which is then %v", flag, text, setting.Value, err)
			}
		}
	})
}
