package suite

import (
	"slices"
	"testing"
)

func FuzzSeeds(f *testing.F) {
	f.Add("1-4, 9")
	f.Add("0-99999,100000")
	f.Fuzz(func(t *testing.T, text string) {
		seeds, err := ParseSeeds(text)
		if count := len(seeds); err == nil && (count == 0 || count > MaxEpisodes || seeds[0] < 0 || !slices.IsSorted(seeds) || len(slices.Compact(seeds)) != count) {
			t.Errorf("%q gives %d seeds", text, count)
		}
	})
}
