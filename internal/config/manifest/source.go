package manifest

import (
	"fmt"
	"path/filepath"
	"strings"

	"harness/internal/config/keys"
	"harness/internal/paths"
)

// NameRule says what IsName accepts.
const NameRule = "use a lowercase letter, then lowercase letters, digits or -"

// IsName reports whether name can be a stable's or a package's.
func IsName(name string) bool { return keys.Fits(name, keys.Lower, keys.Lower+keys.Digits+"-") }

// Source is a package at one commit: the value of a harness's source key.
type Source struct{ Stable, Package, SHA string }

// ParseSource reads STABLE/PACKAGE@SHA.
func ParseSource(text string) (Source, error) {
	const hex = keys.Digits + "abcdef"
	ref, sha, _ := strings.Cut(text, "@")
	stable, name, _ := strings.Cut(ref, "/")
	if !IsName(stable) || !IsName(name) || len(sha) != 40 || !keys.Fits(sha, hex, hex) {
		return Source{}, fmt.Errorf("%q is not STABLE/PACKAGE@SHA, with all 40 lowercase hex digits of a commit", text)
	}
	return Source{stable, name, sha}, nil
}

// Ref is STABLE/PACKAGE.
func (s Source) Ref() string { return s.Stable + "/" + s.Package }

func (s Source) String() string { return s.Ref() + "@" + s.SHA }

// Dir is where the pin is installed.
func (s Source) Dir(l paths.Layout) string {
	return filepath.Join(PinsDir(l), s.Stable, s.Package, s.SHA)
}

// PinsDir holds every installed pin.
func PinsDir(l paths.Layout) string { return filepath.Join(l.State, "agents", "installed") }
