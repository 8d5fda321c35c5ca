package launch

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"harness/systemd"
)

// seal makes the mounts of a sandbox that no unit setting can, then gives up the capability that it was lent for them.
func seal(s *systemd.Sandbox, stdout int) error {
	if lent, _ := unix.PrctlRetInt(unix.PR_CAP_AMBIENT, unix.PR_CAP_AMBIENT_IS_SET, unix.CAP_SYS_ADMIN, 0, 0); lent != 1 {
		return nil
	}
	// Root's manager builds the mounts outside the unit's user namespace, where the capability counts for nothing.
	if s != nil && os.Geteuid() != 0 {
		if err := errors.Join(pinParents(s), ownTerminals(stdout)); err != nil {
			return err
		}
	}
	var none [2]unix.CapUserData
	return unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &none[0])
}

// pinParents makes a mount point of each writable directory above a hidden or read-only path. Otherwise the
// program could rename it, and find the path's contents unguarded at its next start.
func pinParents(s *systemd.Sandbox) error {
	writable, guarded := resolved(s.Write), slices.Concat(s.Hide, s.Read)
	for _, b := range s.Bind {
		guarded = append(guarded, b.Source)
	}
	var parents []string
	for _, path := range resolved(guarded) {
		for dir := filepath.Dir(path); dir != "/"; dir = filepath.Dir(dir) {
			if slices.ContainsFunc(writable, func(w string) bool { return w != dir && systemd.Within(dir, w) }) {
				parents = append(parents, dir)
			}
		}
	}
	slices.Sort(parents)
	for _, dir := range slices.Compact(parents) {
		if err := unix.Mount(dir, dir, "", unix.MS_BIND|unix.MS_REC, ""); err != nil {
			return fmt.Errorf("pin %s: %w", dir, err)
		}
	}
	return nil
}

// resolved follows links, and leaves out what is not there.
func resolved(paths []string) (found []string) {
	for _, path := range paths {
		if target, err := filepath.EvalSymlinks(path); err == nil {
			found = append(found, target)
		}
	}
	return found
}

// ownTerminals replaces /dev/pts, where the program could read what its user types elsewhere, with an empty one.
func ownTerminals(stdout int) error {
	// ttyname(3) searches /dev for a terminal that has left /dev/pts. Without this, it only has no name.
	if path, err := os.Readlink("/proc/self/fd/" + strconv.Itoa(stdout)); err == nil && filepath.Dir(path) == "/dev/pts" {
		_ = unix.Mount(path, "/dev/console", "", unix.MS_BIND, "")
	}
	if err := unix.Mount("devpts", "/dev/pts", "devpts", unix.MS_NOSUID|unix.MS_NOEXEC, "newinstance,ptmxmode=0666,mode=0600"); err != nil {
		return fmt.Errorf("mount /dev/pts: %w", err)
	}
	return nil
}
