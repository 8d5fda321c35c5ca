package launch

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

func TestOnlyTheLauncherOfThisBuildIsUsed(t *testing.T) {
	prefix, digest := t.TempDir(), fmt.Sprintf("%x", sha256.Sum256([]byte("ours")))
	binary, installed, beside := prefix+"/bin/harness", prefix+"/lib/harness/harness-launch", prefix+"/bin/harness-launch"
	for _, step := range []struct {
		path, content string
		mode          os.FileMode
		want          string
	}{
		{beside, "another's", 0o700, binary},
		{installed, "ours", 0o600, binary},
		{installed, "ours", 0o700, installed},
		{beside, "ours", 0o700, beside},
	} {
		if err := errors.Join(os.MkdirAll(filepath.Dir(step.path), 0o700), os.WriteFile(step.path, []byte(step.content), 0o600), os.Chmod(step.path, step.mode)); err != nil {
			t.Fatal(err)
		}
		if got := launcherFor(binary, digest); got != step.want {
			t.Errorf("after %v, the launcher is %s", step, got)
		}
	}
}
