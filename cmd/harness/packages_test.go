package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/creack/pty"
	"github.com/rogpeppe/go-internal/testscript"
	"golang.org/x/sys/unix"

	"harness/systemd/systemdtest"
)

// commit VARIABLE DIR: commit all that is in a directory, made a repository if need be, and keep the commit's id.
func commit(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(ts.Exec("sh", "-ec", `cd "$0"; git init -q -b main; git add -A
		git -c user.name=test -c user.email=test@example.com commit -q --allow-empty -m change; git rev-parse HEAD`, args[1]))
	ts.Setenv(args[0], strings.TrimSpace(ts.ReadFile("stdout")))
}

// answers FILE LINE...: write what an operator types, for ttyin.
func answers(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(strings.Join(args[1:], "\n")+"\n"), 0o600))
}

// checkout DIR PATH: copy a directory of this repository.
func checkout(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(os.CopyFS(ts.MkAbs(args[0]), os.DirFS(filepath.Join("..", "..", args[1]))))
}

// interrupt INT|KILL TEXT COMMAND...: run a command on a terminal, answer y, and signal it once it has shown the text.
func interrupt(ts *testscript.TestScript, _ bool, args []string) {
	ctx, cancel := context.WithTimeout(context.Background(), systemdtest.Patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, args[2], args[3:]...)
	cmd.Dir, cmd.Env = ts.MkAbs("."), ts.Value(envKey{}).([]string)
	terminal, err := pty.Start(cmd)
	ts.Check(err)
	defer terminal.Close()
	_, err = terminal.WriteString("y\n")
	ts.Check(err)
	var shown strings.Builder
	for !strings.Contains(shown.String(), args[1]) {
		if _, err := io.CopyN(&shown, terminal, 1); err != nil {
			ts.Fatalf("it ended without %q:\n%s", args[1], &shown)
		}
	}
	ts.Check(cmd.Process.Signal(unix.SignalNum("SIG" + args[0])))
	_, err = fmt.Fprintln(ts.Stdout(), cmd.Wait())
	ts.Check(err)
}
