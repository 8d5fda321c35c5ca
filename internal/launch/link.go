package launch

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"github.com/google/renameio/v2"

	"harness/internal/paths"
)

// launcherDigest is the SHA-256 of this build's harness-launch, stamped by packaging/compile.
var launcherDigest string

// Link points the stable paths that units execute at this build.
func Link(l paths.Layout) error {
	binary, err := os.Executable()
	if err == nil {
		err = link(binary, l.Binary())
	}
	if err == nil {
		err = link(launcherFor(binary, launcherDigest), l.Launcher())
	}
	if err != nil {
		return fmt.Errorf("link the launcher: %w", err)
	}
	return nil
}

func link(target, path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return renameio.Symlink(target, path)
}

// launcherFor is the harness-launch that was built with binary, in a checkout or under a prefix. It must match to the
// byte: a sandboxed program may have left a file of that name. A binary that was copied alone does the work itself.
func launcherFor(binary, digest string) string {
	for _, dir := range []string{".", "../lib/harness"} {
		if path, err := exec.LookPath(filepath.Join(filepath.Dir(binary), dir, "harness-launch")); err == nil && hasDigest(path, digest) {
			return path
		}
	}
	return binary
}

func hasDigest(path, digest string) bool {
	const maxBytes = 32 << 20
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return false
	}
	defer file.Close()
	sum, size := sha256.New(), int64(0)
	if info, err := file.Stat(); err == nil {
		size = min(info.Size(), maxBytes)
	}
	_, err = io.CopyN(sum, file, size)
	return err == nil && hex.EncodeToString(sum.Sum(nil)) == digest
}
