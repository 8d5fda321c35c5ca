package stable

import (
	"path/filepath"
	"strings"
	"testing"
)

func FuzzTarget(f *testing.F) {
	f.Add("team/reviewer@v1.2")
	f.Add("team/reviewer@--upload-pack=x")
	f.Fuzz(func(t *testing.T, text string) {
		target, err := ParseTarget(text)
		if path := target.Stable + "/" + target.Package; err == nil && (!filepath.IsLocal(path) || strings.Count(path, "/") != 1 || strings.HasPrefix(target.Version, "-")) {
			t.Errorf("%q is %+v", text, target)
		}
	})
}
