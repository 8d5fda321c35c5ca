package main

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"harness/internal/agent/agenttest"
	"harness/internal/paths"
	"harness/systemd/systemdtest"
)

func TestMain(m *testing.M) {
	if filepath.Base(os.Args[0]) == "harness" {
		main() // before testscript shortens os.Args[0], by which a launcher finds its instance
	}
	testscript.Main(systemdtest.Wrap(m), map[string]func(){
		"harness": main,
		"claude":  agenttest.Main,
	})
}

// TestScripts uses harness as an operator does. Each script has an instance of its own: $WORK is its home,
// $WORK/harness.toml its config, $STATE its state directory, $RUNTIME its runtime directory and $UNIT its unit prefix.
func TestScripts(t *testing.T) { testscript.Run(t, params(t, "testdata/script/*.txtar")) }

// TestSerialScripts runs, one at a time, the scripts that disturb the manager itself.
func TestSerialScripts(t *testing.T) {
	for _, file := range params(t, "testdata/serial/*.txtar").Files {
		t.Run(filepath.Base(file), func(t *testing.T) { testscript.Run(t, params(t, file)) })
	}
}

func params(t *testing.T, pattern string) testscript.Params {
	files, err := filepath.Glob(pattern)
	if err != nil {
		t.Fatal(err)
	}
	return testscript.Params{
		Files:               files,
		RequireExplicitExec: true,
		Deadline:            time.Now().Add(4 * time.Minute),
		Setup:               func(env *testscript.Env) error { setUp(t, env); return nil },
		Condition: func(name string) (bool, error) {
			return map[string]bool{"systemd": systemdtest.Real(), "private": systemdtest.Private()}[name], nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"await": await, "grab": grab, "gone": gone, "need": need, "freeport": freePort, "expand": expand, "exits": exits,
			"commit": commit, "answers": answers, "checkout": checkout, "interrupt": interrupt,
			"sshd": sshd, "deliver": deliver, "nats": natsCommand, "board": board, "collector": collector,
		},
	}
}

func setUp(t *testing.T, env *testscript.Env) {
	layout := paths.New(env.WorkDir, filepath.Join(env.WorkDir, "state", "harness"), os.Getenv("XDG_RUNTIME_DIR"))
	for name, value := range map[string]string{
		"HOME": layout.Home, "XDG_STATE_HOME": filepath.Dir(layout.State), "HARNESS_CONFIG": filepath.Join(env.WorkDir, "harness.toml"),
		"XDG_RUNTIME_DIR": os.Getenv("XDG_RUNTIME_DIR"), "DBUS_SESSION_BUS_ADDRESS": os.Getenv("DBUS_SESSION_BUS_ADDRESS"),
		"STATE": layout.State, "RUNTIME": layout.Runtime, "UNIT": layout.Prefix, "LANG": "C.UTF-8", "SHELL": "/bin/sh",
	} {
		env.Setenv(name, value)
	}
	env.Values[skipKey{}] = env.T()
	if !systemdtest.Real() {
		env.Setenv("HARNESS_MANAGER", "embedded")
	}
	env.Values[envKey{}] = env.Vars
	env.Defer(func() {
		ctx, cancel := context.WithTimeout(context.Background(), systemdtest.Patience)
		defer cancel()
		stop := exec.CommandContext(ctx, "harness", "daemon", "stop")
		stop.Env = env.Vars
		_ = stop.Run() // the script may have left none running
		if systemdtest.Real() {
			systemdtest.RemoveUnits(t, layout.Prefix)
		}
		if err := os.RemoveAll(layout.Runtime); err != nil {
			t.Error(err)
		}
	})
}

type envKey struct{}

// quietly returns a command's stdout and stderr, and keeps them out of the script's log.
// The command sees only the variables that setUp set, with their current values.
func quietly(ts *testscript.TestScript, command []string) string {
	ctx, cancel := context.WithTimeout(context.Background(), systemdtest.Patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Dir, cmd.WaitDelay = ts.MkAbs("."), time.Second
	for _, variable := range ts.Value(envKey{}).([]string) {
		name, _, _ := strings.Cut(variable, "=")
		cmd.Env = append(cmd.Env, name+"="+ts.Getenv(name))
	}
	output, _ := cmd.CombinedOutput() // only the output counts
	return string(output)
}

// poll runs a command until its output matches the pattern, or no longer does.
func poll(ts *testscript.TestScript, negated bool, pattern string, command []string) []string {
	want, err := regexp.Compile("(?m)" + pattern)
	ts.Check(err)
	for deadline, pause := time.Now().Add(systemdtest.Patience), 5*time.Millisecond; ; pause = min(pause*2, 200*time.Millisecond) {
		output := quietly(ts, command)
		if match := want.FindStringSubmatch(output); (match == nil) == negated {
			_, err := io.WriteString(ts.Stdout(), output) // for the script's next assertions
			ts.Check(err)
			return match
		}
		if time.Now().After(deadline) {
			ts.Fatalf("gave up waiting on %q, which last printed:\n%s", command, output)
		}
		time.Sleep(pause)
	}
}

// [!] await PATTERN COMMAND...: wait until the command prints a match, or stops doing so.
func await(ts *testscript.TestScript, negated bool, args []string) {
	poll(ts, negated, args[0], args[1:])
}

// grab VARIABLE PATTERN COMMAND...: await, and keep the first submatch.
func grab(ts *testscript.TestScript, _ bool, args []string) {
	ts.Setenv(args[0], poll(ts, false, args[1], args[2:])[1])
}

// gone PID...: wait until the processes have ended.
func gone(ts *testscript.TestScript, _ bool, pids []string) {
	for _, pid := range pids {
		poll(ts, true, `^State:\s+[^Z\s]`, []string{"cat", "/proc/" + pid + "/status"})
	}
}

// need systemd|private|PROGRAM...: skip without them, or under CI=true fail.
func need(ts *testscript.TestScript, _ bool, args []string) {
	for _, name := range args {
		_, err := exec.LookPath(name)
		switch {
		case name == "systemd" && systemdtest.Real(), name == "private" && systemdtest.Private():
		case name != "systemd" && err == nil:
		case os.Getenv("CI") == "true":
			ts.Fatalf("this test needs %s", name)
		default:
			ts.Value(skipKey{}).(testscript.T).Skip("needs " + name)
		}
	}
}

type skipKey struct{}

// freeport VARIABLE: find a loopback port.
func freePort(ts *testscript.TestScript, _ bool, args []string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	ts.Check(err)
	defer listener.Close()
	ts.Setenv(args[0], strconv.Itoa(listener.Addr().(*net.TCPAddr).Port))
}

// expand FILE: replace each @VARIABLE@ in it.
func expand(ts *testscript.TestScript, _ bool, args []string) {
	text := regexp.MustCompile(`@[A-Z][A-Z0-9_]*@`).ReplaceAllStringFunc(ts.ReadFile(args[0]), func(name string) string {
		return ts.Getenv(strings.Trim(name, "@"))
	})
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(text), 0o600))
}

// exits CODE COMMAND...: run a command that must end with this code.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	code := 0
	if failure, ok := errors.AsType[*exec.ExitError](ts.Exec(args[1], args[2:]...)); ok {
		code = failure.ExitCode()
	}
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("exit code %d, want %s", code, args[0])
	}
}
