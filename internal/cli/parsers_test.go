package cli

import (
	"testing"
	"time"
)

func FuzzInstant(f *testing.F) {
	f.Add("7d")
	f.Add("2026-03-01 09:30")
	f.Add("0001-01-01")
	f.Fuzz(func(t *testing.T, text string) {
		var at instant
		if at.Set(text) != nil {
			return
		}

		if _, err := time.Time(at).MarshalJSON(); err != nil {
			t.Errorf("%q cannot be sent: %v", text, err)
		}
	})
}
