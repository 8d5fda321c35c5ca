package main

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// program is a command line that more arguments may follow, with a home of its own.
type program struct {
	*bench
	home string
	argv []string
	env  []string
}

func (b *bench) program(argv ...string) program {
	home := must(os.MkdirTemp(b.dir, ""))
	env := []string{"HOME=" + home, "TERM=xterm-256color", "LANG=C.UTF-8", "SHELL=/bin/sh"}
	for _, name := range []string{"PATH", "XDG_RUNTIME_DIR", "DBUS_SESSION_BUS_ADDRESS"} {
		env = append(env, name+"="+os.Getenv(name))
	}
	argv[0] = must(filepath.Abs(must(exec.LookPath(argv[0]))))
	return program{b, home, argv, env}
}

func (p program) command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(p.ctx, p.argv[0], slices.Concat(p.argv[1:], args)...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = p.home, p.env, time.Second
	return cmd
}

// run returns the output of a command that must succeed.
func (p program) run(args ...string) []byte {
	var stdout, stderr bytes.Buffer
	cmd := p.command(args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); err != nil {
		check(fmt.Errorf("%.200s: %w\n%.1000s%.300s", cmd, err, &stderr, &stdout))
	}
	return stdout.Bytes()
}

func (p program) shows(text string, args ...string) bool {
	return bytes.Contains(p.run(args...), []byte(text))
}

// timing is a trial of a command whose output must hold proof.
func (p program) timing(proof string, args ...string) trial {
	return timed(func() {
		if !p.shows(proof, args...) {
			check(fmt.Errorf("%s did not print %q", p.command(args...), proof))
		}
	})
}

func (p program) pid(args ...string) process {
	return process(must(strconv.Atoi(strings.TrimSpace(string(p.run(args...))))))
}

func writeFile(path, text string) string {
	check(os.MkdirAll(filepath.Dir(path), 0o700))
	check(os.WriteFile(path, []byte(text), 0o600))
	return path
}

// numbered repeats a format with the numbers from 0 to n-1.
func numbered(n int, format string) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, format, i)
	}
	return text.String()
}

// fifo carries lines between the benchmark and a supervised shell, past the supervisor.
type fifo struct {
	path  string
	file  *os.File
	lines *bufio.Reader
}

func (b *bench) fifo() fifo {
	path := filepath.Join(must(os.MkdirTemp(b.dir, "")), "fifo")
	check(syscall.Mkfifo(path, 0o600))
	file := must(os.OpenFile(path, os.O_RDWR, 0))
	context.AfterFunc(b.ctx, func() { file.Close() })
	return fifo{path, file, bufio.NewReader(file)}
}

func (f fifo) send(line string) { must(f.file.WriteString(line + "\n")) }

func (f fifo) receive() {
	check(f.file.SetReadDeadline(time.Now().Add(time.Minute)))
	must(f.lines.ReadString('\n'))
}

func freeAddress() string {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	return listener.Addr().String()
}
