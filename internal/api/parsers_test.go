package api

import (
	"testing"
)

func FuzzRunRef(f *testing.F) {
	f.Add("review", int64(12))
	f.Add("shop/ci:lint", int64(1))
	f.Fuzz(func(t *testing.T, name string, id int64) {
		_, _ = ParseRunRef(name) // only that it returns
		want := RunRef{name, id}
		if got, err := ParseRunRef(want.String()); (err == nil) != (name != "" && id > 0) || err == nil && got != want {
			t.Errorf("%s is %+v, %v", want, got, err)
		}
	})
}
