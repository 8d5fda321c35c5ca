package keys

import (
	"testing"

	"harness/internal/schedule"
)

func FuzzDuration(f *testing.F) {
	f.Add("1d12h30m")
	f.Add("65535d2562047h")
	f.Fuzz(func(t *testing.T, text string) {
		if d, err := ParseDuration(text); err == nil && d >= 0 {
			if again, err := ParseDuration(schedule.FormatDuration(d)); err != nil || again != d {
				t.Errorf("%q is %v, and then %v, %v", text, d, again, err)
			}
		}
	})
}
