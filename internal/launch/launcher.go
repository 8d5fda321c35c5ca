package launch

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"net"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"harness/internal/problem"
	"harness/systemd"
)

// launch returns only if no program ran.
func (h helper) launch() int {
	deadline := time.Now().Add(h.launchPatience)
	for time.Now().Before(deadline) {
		if conn, err := h.call(verbLaunch, deadline); err == nil {
			g, stdio, held, err := awaitGrant(conn)
			if err == nil {
				return become(conn, g, stdio)
			}
			conn.Close()
			if held > time.Second { // a daemon was there, so its successor gets the full time
				deadline = time.Now().Add(h.launchPatience)
			}
		}
		time.Sleep(retryPause)
	}
	fmt.Fprintf(os.Stderr, "harness: no daemon admitted this start within %s; run `harness daemon --detach`\n", h.launchPatience)
	h.markGaveUp()
	return exitNoDaemon
}

// awaitGrant has no deadline once a daemon has answered: a backoff is this wait.
func awaitGrant(conn *net.UnixConn) (g grant, stdio []int, held time.Duration, err error) {
	signal := make([]byte, 1)
	if _, err = conn.Read(signal); err != nil {
		return g, nil, 0, err
	}
	if err = conn.SetDeadline(time.Time{}); err != nil {
		return g, nil, 0, err
	}
	since, control := time.Now(), make([]byte, unix.CmsgSpace(3*4))
	_, n, _, _, err := conn.ReadMsgUnix(signal, control)
	held = time.Since(since)
	if err != nil {
		return g, nil, held, err
	}
	if messages, _ := unix.ParseSocketControlMessage(control[:n]); len(messages) == 1 {
		stdio, _ = unix.ParseUnixRights(&messages[0])
	}
	if err = json.NewDecoder(conn).Decode(&g); err == nil && (signal[0] != signalGrant || len(stdio) != 3) {
		err = errors.New("malformed grant")
	}
	if err != nil {
		for _, fd := range stdio {
			unix.Close(fd)
		}
	}
	return g, stdio, held, err
}

// become replaces this process with the program, or tells the daemon why it cannot.
func become(conn net.Conn, g grant, stdio []int) int {
	runtime.LockOSThread() // the signal mask, capabilities and Landlock belong to the thread that execs
	out := json.NewEncoder(conn)
	fail := func(code int, err error) int {
		_ = out.Encode(report{problem.From(err)}) // with the daemon gone, the exit code is what is left
		return code
	}
	if g.Version > version {
		return fail(exitCannotExec, problem.New(CodeCannotStart, "the harness binary is older than the running daemon").Fix("run `harness daemon restart`"))
	}
	if err := g.Verify.check(); err != nil {
		return fail(exitCannotExec, err)
	}
	if err := seal(g.Verify.Sandbox, stdio[1]); err != nil {
		return fail(exitCannotExec, unenforced("the sandbox", err.Error()))
	}
	if dir := string(g.Dir); dir != "" {
		if err := syscall.Chdir(dir); err != nil {
			return fail(exitNoDirectory, problem.Newf(CodeCannotStart, "cannot enter the working directory %s: %v", dir, err).Fix("create it, or correct workdir"))
		}
	}
	env := convert[string](g.Env)
	path, err := find(string(g.Path), env)
	if err != nil && g.Verify.Sandbox != nil { // the daemon found it, outside
		err = problem.Newf(CodeCannotStart, "cannot run %s: the sandbox has its own /tmp and hides some paths, and does not show this one", g.Path).
			Fix("move the program, or add its directory to the sandbox's write")
	}
	if err != nil {
		return fail(exitCannotExec, err)
	}
	if err := takeStdio(stdio, g.Terminal); err != nil {
		return fail(exitCannotExec, problem.Newf(CodeCannotStart, "cannot take the terminal: %v", err))
	}
	if err := systemd.Ready(); err != nil {
		return fail(exitCannotExec, problem.New(CodeCannotStart, err.Error()))
	}
	if g.Verify.Sandbox != nil {
		if err := scopeToSandbox(); err != nil {
			return fail(exitCannotExec, unenforced("the sandbox", err.Error()))
		}
	}
	resetSignals()
	// Ours are close-on-exec already; this is for any that the daemon's own parent leaked.
	_ = unix.CloseRange(3, math.MaxUint32, unix.CLOSE_RANGE_CLOEXEC)
	_ = out.Encode(report{}) // a daemon that died after granting has recorded the run, so go on
	return fail(exitCannotExec, execProblem(path, syscall.Exec(path, convert[string](g.Argv), env)))
}

// find resolves the program as the program's own environment and sandbox see it.
func find(program string, env []string) (string, error) {
	search := ""
	for _, entry := range env {
		if value, ok := strings.CutPrefix(entry, "PATH="); ok {
			search = value
		}
	}
	os.Setenv("PATH", search)
	path, err := exec.LookPath(program)
	switch {
	case err == nil:
		return path, nil
	case !strings.Contains(program, "/"):
		return "", problem.Newf(CodeCannotStart, "cannot find %q in PATH=%s", program, search).
			Fix("install it, give its full path, or set PATH in env or env_file")
	case errors.Is(err, fs.ErrNotExist):
		return "", problem.Newf(CodeCannotStart, "cannot run %s: no such file", program).Fix("install it, or correct the path")
	default:
		return "", problem.Newf(CodeCannotStart, "cannot run %s: it is not an executable file", program).Fix("check the path, or `chmod +x` it")
	}
}

func execProblem(path string, err error) error {
	p := problem.Newf(CodeCannotStart, "cannot run %s: %v", path, err)
	switch {
	case errors.Is(err, syscall.ENOENT):
		return p.Fix("the interpreter on its #! line is missing, or that line ends in a carriage return")
	case errors.Is(err, syscall.ENOEXEC):
		return p.Fix("a script needs a #! line, and a binary must be built for this machine")
	case errors.Is(err, syscall.E2BIG):
		return p.Fix("one argument or variable holds at most 128 KiB; pass long text in a file or on stdin")
	case errors.Is(err, syscall.EINVAL):
		return p.Fix("remove the NUL byte from its arguments or environment")
	}
	return p
}

func takeStdio(stdio []int, terminal bool) error {
	for target, fd := range stdio {
		// Go opens pipes and terminals non-blocking, which other programs do not expect.
		if err := errors.Join(unix.SetNonblock(fd, false), unix.Dup3(fd, target, 0)); err != nil {
			return err
		}
	}
	if !terminal {
		return nil
	}
	return unix.IoctlSetInt(1, unix.TIOCSCTTY, 0) // both managers start a unit as a session leader
}

// resetSignals undoes what exec would keep: signals ignored or blocked by nohup or a shell above the daemon.
func resetSignals() {
	const signals, maskBytes = 64, 8
	var defaultAction [4]uint64 // a zeroed struct sigaction
	for signal := uintptr(1); signal <= signals; signal++ {
		if signal != uintptr(unix.SIGPIPE) { // Go handles this one, so exec resets it; until then we may write to a dead daemon
			_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, signal, uintptr(unsafe.Pointer(&defaultAction)), 0, maskBytes, 0, 0)
		}
	}
	_ = unix.PthreadSigmask(unix.SIG_SETMASK, &unix.Sigset_t{}, nil) // fails only on a bad argument
}
