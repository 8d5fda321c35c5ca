// Package launch is the short-lived helpers that run inside a unit, and the daemon's end of their socket.
//
// The exchange is one JSON value a line. A helper sends a hello. A launcher is then told to wait,
// and later gets a grant with three descriptors. It answers only if it cannot run the program:
// a successful exec closes the connection.
package launch

import (
	"net"
	"os"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"

	"harness/internal/paths"
	"harness/internal/problem"
	"harness/systemd"
)

// version rises when a peer that ignored a new field would do harm. After an upgrade a new launcher
// meets an old daemon, so a launcher accepts every grant up to its own version.
const version = 1

// The exit codes of a launcher that ran no program. The first two are systemd's own for the same faults.
const (
	exitNoDirectory = 200
	exitCannotExec  = 203
	exitNoDaemon    = 199
)

// FinalExitCodes are the codes with which a launcher, or systemd on its way to one, gives up.
// Restarting would only repeat them.
func FinalExitCodes() []int32 {
	const nice, user, capabilities, cgroup, network, namespace = 201, 217, 218, 219, 225, 226
	return []int32{exitNoDaemon, exitNoDirectory, nice, exitCannotExec, user, capabilities, cgroup, network, namespace}
}

// Codes of the problems that Grant returns, besides systemd.CodeUnenforceable.
const (
	CodeCannotStart  = "cannot_start"
	CodeLauncherGone = "launcher_gone" // it was stopped first; nothing ran
)

type verb string

const (
	verbLaunch verb = "launch"
	verbExited verb = "exited"
	verbDue    verb = "due"
)

type hello struct {
	Version    int    `json:"version"`
	Verb       verb   `json:"verb"`
	ID         string `json:"id"`
	Invocation string `json:"invocation,omitempty"`
}

// The single bytes that the daemon sends. Descriptors travel with signalGrant, and the grant follows it.
const (
	signalWait  = 'w'
	signalGrant = 'g'
	signalDone  = 'd' // an exit has been dealt with
)

// grant holds bytes, since JSON would rewrite a string that is not UTF-8.
type grant struct {
	Version  int      `json:"version"`
	Path     []byte   `json:"path"`
	Argv     [][]byte `json:"argv"`
	Env      [][]byte `json:"env"`
	Dir      []byte   `json:"dir"`
	Terminal bool     `json:"terminal"`
	Verify   Verify   `json:"verify"`
}

// report is a launcher's answer: one with no problem just before exec, and one with a problem on failure.
type report struct {
	Problem *problem.Error `json:"problem,omitempty"`
}

// Verify is what the launcher checks from inside the unit, because systemd skips in silence
// what it cannot apply.
type Verify struct {
	Limits  systemd.Limits   `json:"limits"`
	Sandbox *systemd.Sandbox `json:"sandbox,omitempty"`
}

const socketName = "socket"

// withSocket gives use an address for the launch socket that fits a sockaddr, however deep the directory is.
func withSocket(l paths.Layout, use func(*net.UnixAddr) error) error {
	path := filepath.Join(l.LaunchDir(), socketName)
	if len(path) >= len(unix.RawSockaddrUnix{}.Path) {
		dir, err := os.Open(l.LaunchDir())
		if err != nil {
			return err
		}
		defer dir.Close()
		path = "/proc/self/fd/" + strconv.Itoa(int(dir.Fd())) + "/" + socketName
	}
	return use(&net.UnixAddr{Name: path, Net: "unix"})
}

// isID reports whether text is short and hexadecimal, and so safe in a path.
func isID(text string) bool {
	for _, c := range text {
		if (c < '0' || c > '9') && (c < 'a' || c > 'f') {
			return false
		}
	}
	return text != "" && len(text) <= 32
}

func convert[To, From string | []byte](list []From) []To {
	out := make([]To, len(list))
	for i, item := range list {
		out[i] = To(item)
	}
	return out
}
