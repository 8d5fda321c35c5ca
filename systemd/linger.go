package systemd

import (
	"os"
	"os/user"
	"path/filepath"
)

// Linger reports whether the user's manager starts at boot and outlives their last session.
func Linger() bool {
	account, err := user.Current()
	if err == nil {
		_, err = os.Stat(filepath.Join("/var/lib/systemd/linger", account.Username))
	}
	return err == nil
}

// LingerHint is how to keep the user's manager running with nobody logged in.
const LingerHint = "loginctl enable-linger"

// LingerWarning is what a start says while linger is off.
const LingerWarning = "linger is off, so harnesses stop when you log out and do not start at boot; turn it on: " + LingerHint
