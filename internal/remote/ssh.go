package remote

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"time"
	"unicode"

	"harness/internal/config"
	"harness/internal/problem"
)

// CodeUnreachable is the code of a host where no bridge could be started.
const CodeUnreachable = "host_unreachable"

// Patience is how long a host has to answer.
const Patience = 10 * time.Second

// The exit codes of ssh itself, and of a shell that finds no such program.
const (
	sshFailed = 255
	notFound  = 127
)

// Find returns the [host.NAME] table called target, or else target as a destination for ssh.
func Find(target string, hosts []config.Host) config.Host {
	for _, host := range hosts {
		if host.Name == target {
			return host
		}
	}
	return config.Host{Name: target, Address: target, Command: "harness"}
}

// checkAddress is strict because ssh puts the user and the host into ProxyCommand's shell line.
func checkAddress(address string) error {
	odd := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("._-@:/%+[]", r)
	}
	if address == "" || address[0] == '-' || strings.Contains(address, "@-") || strings.Contains(address, "/-") || strings.ContainsFunc(address, odd) {
		return problem.Newf(CodeUnreachable, "%q is not a destination for ssh", address).
			Fix("write [USER@]HOST or ssh://[USER@]HOST:PORT; options go in ~/.ssh/config")
	}
	return nil
}

// quote makes one word of a path for any login shell. Fish reads a backslash even inside single quotes.
func quote(path string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok || strings.HasPrefix(path, "-") {
		path = "./" + rest // a login starts in the home directory
	}
	return "'" + strings.NewReplacer(`'`, `'\''`, `\`, `'\\'`).Replace(path) + "'"
}

// sshLine is the argv that gives host an order.
func sshLine(host config.Host, order Order, options ...string) ([]string, error) {
	if err := checkAddress(host.Address); err != nil {
		return nil, err
	}
	ssh, err := exec.LookPath("ssh")
	if err != nil {
		return nil, problem.New(CodeUnreachable, "ssh is not on PATH").Fix("install the OpenSSH client")
	}
	order.Socket = host.Socket
	// What an alias sets up for a person's own logins is not for this one.
	line := []string{
		ssh, "-x", "-e", "none", "-o", "ClearAllForwardings=yes", "-o", "RemoteCommand=none", "-o", "PermitLocalCommand=no",
		"-o", "ConnectTimeout=" + strconv.Itoa(int(Patience.Seconds())),
	}
	return append(append(line, options...), "--", host.Address, quote(host.Command)+" "+Verb+" "+order.word()), nil
}

func command(ctx context.Context, line []string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, line[0], line[1:]...)
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) } // it restores a terminal that it was asking on
	cmd.WaitDelay = time.Second
	return cmd
}

// Run runs a command line of harness on host, and returns its exit code. With terminal, it gets one there.
func Run(ctx context.Context, host config.Host, order Order, terminal bool, in io.Reader, out io.Writer) (int, error) {
	allocate := "-T"
	if terminal {
		allocate = "-t"
	}
	line, err := sshLine(host, order, allocate, "-o", "LogLevel=ERROR", "-o", "ServerAliveInterval=5")
	if err != nil {
		return 0, err
	}
	cmd := command(ctx, line)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = in, out, os.Stderr
	err = cmd.Run()
	exit, exited := errors.AsType[*exec.ExitError](err)
	switch {
	case ctx.Err() != nil:
		return 0, ctx.Err()
	case !exited:
		return 0, err
	case exit.ExitCode() == sshFailed, exit.ExitCode() == notFound, exit.ExitCode() < 0:
		return 0, explain(host, exit.ExitCode(), "")
	}
	return exit.ExitCode(), nil
}

// explain turns the end of ssh, and what it said, into the cause and the fix.
func explain(host config.Host, code int, said string) *problem.Error {
	said = strings.TrimSpace(said)
	last := cmp.Or(strings.TrimSpace(said[strings.LastIndexByte(said, '\n')+1:]), "ssh exited with code "+strconv.Itoa(code))
	switch {
	case code == notFound:
		return problem.Newf(CodeUnreachable, "%s has no program %s for a login by ssh", host.Name, host.Command).
			Fix("install it there, or give its path as command in a [host.NAME] table")
	case code == sshFailed || code < 0:
		return problem.Newf(CodeUnreachable, "cannot reach %s: %s", host.Name, last).Fix("see that this works: ssh " + host.Address + " true")
	}
	return problem.Newf(CodeUnreachable, "%s on %s started no bridge: %s", host.Command, host.Name, cmp.Or(said, last)).
		Fix("see that it is this release: ssh " + host.Address + " " + quote(host.Command) + " --version")
}

// lastWords keeps the end of what ssh writes on stderr.
type lastWords struct{ text []byte }

func (w *lastWords) Write(p []byte) (int, error) {
	const keep = 2 << 10
	w.text = append(w.text, p...)
	w.text = w.text[max(0, len(w.text)-keep):]
	return len(p), nil
}
