package keys

import (
	"testing"
	"time"
)

func TestSizes(t *testing.T) {
	for text, want := range map[string]int64{"0": 0, "12B": 12, "1k": 1024, "1 KB": 1024, "1.5MiB": 3 << 19, "2T": 2 << 40, "": -1, "-1": -1, "1iB": -1, "1P": -1, "1e30": -1, "nan": -1} {
		if got, err := ParseSize(text); (err != nil) != (want < 0) || err == nil && got != want {
			t.Errorf("ParseSize(%q) = %d, %v; want %d", text, got, err, want)
		}
	}
}

func TestDurations(t *testing.T) {
	for text, want := range map[string]time.Duration{"0": 0, "45m": 45 * time.Minute, "1d12h": 36 * time.Hour, "5": -1, "d": -1, "1d-1h": -1, "65535d2000000h": -1} {
		if got, err := ParseDuration(text); (err != nil) != (want < 0) || err == nil && got != want {
			t.Errorf("ParseDuration(%q) = %v, %v; want %v", text, got, err, want)
		}
	}
}

func FuzzSize(f *testing.F) {
	f.Add("1.5GiB")
	f.Fuzz(func(t *testing.T, text string) {
		if size, err := ParseSize(text); err == nil {
			if again, err := ParseSize(FormatSize(size)); err != nil || again != size || size < 0 {
				t.Errorf("%q is %d, and then %d, %v", text, size, again, err)
			}
		}
	})
}
