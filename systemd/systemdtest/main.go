// Package systemdtest gives tests a real systemd user manager: the user's own, under a private unit
// prefix, or as root a private one. With neither they use the embedded manager, and Require skips.
package systemdtest

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"

	"harness/internal/launch"
	"harness/systemd"
)

//go:embed with-systemd
var withSystemd []byte

// Tests is a *testing.M.
type Tests interface{ Run() int }

// Main runs the tests beside a real manager and returns their exit code. As root, that means running
// the test binary again as an ordinary user. The binary also serves as the launcher.
//
//	func TestMain(m *testing.M) { os.Exit(systemdtest.Main(m)) }
func Main(tests Tests) int {
	if len(os.Args) > 1 && os.Args[1] == "launch" {
		return launch.Main(os.Args[2:])
	}
	if Real() || slices.ContainsFunc(os.Args, func(arg string) bool { return strings.HasPrefix(arg, "-test.fuzz=") }) { // fuzzing needs no manager
		return tests.Run()
	}
	why := errors.New("no user manager answers, and only root can start a private one")
	if os.Geteuid() == 0 {
		var code int
		if code, why = runPrivately(); why == nil {
			return code
		}
	}
	if os.Getenv("CI") == "true" {
		fmt.Fprintf(os.Stderr, "FAIL: CI must test on real systemd: %v\n", why)
		return 1
	}
	fmt.Fprintf(os.Stderr, "SKIP: the tests that need real systemd; the rest use the embedded manager: %v\n", why)
	return tests.Run()
}

// Wrap is Main for a caller that runs the tests itself, as in testscript.Main(systemdtest.Wrap(m), commands).
func Wrap(tests Tests) Tests { return wrapped{tests} }

type wrapped struct{ tests Tests }

func (w wrapped) Run() int { return Main(w.tests) }

// Real reports whether a systemd user manager answers.
func Real() bool { return answers() }

var answers = sync.OnceValue(func() bool {
	conn, err := systemd.Connect(context.Background())
	return err == nil && conn.Close() == nil
})

// Private reports whether the manager is the tests' alone, so that they may reload or re-execute it.
// Set SYSTEMDTEST_PRIVATE=1 to say so of a throw-away machine's.
func Private() bool { return Real() && os.Getenv("SYSTEMDTEST_PRIVATE") == "1" }

func runPrivately() (int, error) {
	binary, err := os.Executable()
	if err != nil {
		return 0, err
	}
	dir, err := os.MkdirTemp("/tmp", "systemdtest")
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(dir)
	script, out := filepath.Join(dir, "with-systemd"), filepath.Join(dir, "out")
	const tester = 4242 // as in the script
	if err := errors.Join(os.WriteFile(script, withSystemd, 0o600), os.Chmod(dir, 0o755), os.Mkdir(out, 0o700), os.Chown(out, tester, tester)); err != nil {
		return 0, err
	}
	args, outputs := redirectOutputs(os.Args[1:], out)
	cmd := exec.Command("bash", append([]string{script, binary}, args...)...)
	cmd.Env = append(os.Environ(), "WITH_SYSTEMD_TREE="+moduleRoot())
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	runtime.LockOSThread() // the death signal follows this thread
	defer runtime.UnlockOSThread()
	if err := cmd.Run(); cmd.ProcessState == nil || cmd.ProcessState.ExitCode() == 125 {
		return 0, fmt.Errorf("a private manager needs systemd, dbus-user-session, iproute2 and the right to create namespaces: %w", err)
	}
	for written, wanted := range outputs {
		data, err := os.ReadFile(written)
		if err == nil {
			err = os.WriteFile(wanted, data, 0o644)
		}
		if err != nil {
			fmt.Fprintln(os.Stderr, "systemdtest:", err)
		}
	}
	return cmd.ProcessState.ExitCode(), nil
}

// redirectOutputs points the files that `go test` asks for at dir, as its own directory is root's.
func redirectOutputs(args []string, dir string) (redirected []string, outputs map[string]string) {
	outputs = map[string]string{}
	for _, arg := range args {
		switch name, path, _ := strings.Cut(arg, "="); {
		case name == "-test.testlogfile": // without it the result is not cached
			continue
		case name == "-test.gocoverdir":
			arg = name + "=" + dir
		case path != "" && (strings.HasSuffix(name, "profile") || name == "-test.trace"):
			outputs[filepath.Join(dir, name)] = path
			arg = name + "=" + filepath.Join(dir, name)
		}
		redirected = append(redirected, arg)
	}
	return redirected, outputs
}

func moduleRoot() string {
	start, _ := os.Getwd() // the script then uses its own
	for dir := start; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
	}
	return start
}
