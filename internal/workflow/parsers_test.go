package workflow

import (
	"path/filepath"
	"testing"
)

func FuzzScope(f *testing.F) {
	f.Add("./vendor//**=denied")
	f.Add("a/../../b=c=allowed")
	f.Fuzz(func(t *testing.T, text string) {
		if scope, err := ParseScope([]string{text}); err == nil && (!filepath.IsLocal(scope[0].Path) || filepath.Clean(scope[0].Path) != scope[0].Path) {
			t.Errorf("%q is about %q", text, scope[0].Path)
		}
	})
}
