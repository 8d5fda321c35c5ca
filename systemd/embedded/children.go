package embedded

import (
	"math/rand/v2"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// strayPatience is how long a dead child that is not a unit's is left for whoever started it.
// After that it is taken for an orphan of such a child, which nobody else will reap.
const strayPatience = 10 * time.Minute

// children starts processes and reaps them. It never waits for just any child, which would
// take the exit status that os/exec is waiting for elsewhere in the program.
type children struct {
	family  uint32 // the top half of every mark that this manager gives
	sweeper *sweeper
	deaths  chan os.Signal

	mu      sync.Mutex
	spawned uint32
	live    map[int]*process
	strays  map[int]time.Time
}

// process is a child, and through its mark all that descends from it.
type process struct {
	pid    int
	mark   mark
	exited chan struct{}

	// Set when exited is closed.
	status syscall.WaitStatus
	cpu    time.Duration
}

func watchChildren() (*children, error) {
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return nil, os.NewSyscallError("prctl", err)
	}
	c := &children{family: 1 + rand.Uint32N(1<<31-2), deaths: make(chan os.Signal, 1), live: map[int]*process{}}
	var err error
	if c.sweeper, err = startSweeper(c.family); err != nil {
		return nil, err
	}
	signal.Notify(c.deaths, syscall.SIGCHLD)
	go func() {
		for range c.deaths {
			c.reap()
		}
	}()
	return c, nil
}

func (c *children) close() {
	c.sweeper.finish()
	signal.Stop(c.deaths)
	close(c.deaths)
	c.reap()
}

// spawn reports a program that cannot be run as systemd does, with exit code 203.
func (c *children) spawn(argv, env []string) *process {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.spawned++
	p := &process{mark: mark(c.family)<<32 | mark(c.spawned), exited: make(chan struct{})}
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err == nil {
		defer null.Close()
		p.pid, err = syscall.ForkExec(argv[0], argv, &syscall.ProcAttr{
			Dir: "/", Env: env, Files: []uintptr{null.Fd(), null.Fd(), null.Fd()}, Sys: &syscall.SysProcAttr{Setsid: true},
		})
	}
	if err != nil {
		p.status = 203 << 8
		close(p.exited)
		return p
	}
	p.mark.apply(p.pid)
	c.live[p.pid] = p
	return p
}

func (c *children) reap() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for pid, p := range c.live {
		var usage syscall.Rusage
		if reaped, _ := syscall.Wait4(pid, &p.status, syscall.WNOHANG, &usage); reaped == pid {
			p.cpu = time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
			delete(c.live, pid)
			close(p.exited)
		}
	}
	if !deadChild(unix.P_ALL, 0) {
		return
	}
	strays := map[int]time.Time{}
	for _, pid := range everyProcess() {
		if c.live[pid] != nil || !deadChild(unix.P_PID, pid) {
			continue
		}
		since, seen := c.strays[pid]
		if !seen {
			since = time.Now()
		}
		if markOf(pid).family() == c.family || time.Since(since) > strayPatience {
			_, _ = syscall.Wait4(pid, nil, syscall.WNOHANG, nil) // an orphan's status interests nobody
		} else {
			strays[pid] = since
		}
	}
	c.strays = strays
}

// deadChild looks without reaping.
func deadChild(by, id int) bool {
	var info unix.Siginfo
	return unix.Waitid(by, id, &info, unix.WEXITED|unix.WNOHANG|unix.WNOWAIT, nil) == nil && info.Signo != 0
}

// terminate ends the process and its descendants, and reports whether that took SIGKILL.
func (p *process) terminate(grace time.Duration) (timedOut bool) {
	if p.pid == 0 {
		return false
	}
	// The session has whatever was forked in the instant before the mark was applied.
	for _, pid := range living(func(pid int) bool { session, _ := unix.Getsid(pid); return session == p.pid }) {
		p.mark.apply(pid)
	}
	exited := p.exited
	ours := func(pid int) bool { return markOf(pid) == p.mark || exited != nil && pid == p.pid }
	deadline := time.Now().Add(grace)
	signals := []syscall.Signal{syscall.SIGTERM, syscall.SIGCONT}
	for pause := time.Millisecond; ; pause = min(2*pause, 50*time.Millisecond) {
		select {
		case <-exited:
			exited = nil
		default:
		}
		left := living(ours)
		if len(left) == 0 && exited == nil {
			return timedOut
		}
		if len(left) > 0 && time.Now().After(deadline) {
			timedOut, signals = true, []syscall.Signal{syscall.SIGKILL}
		}
		for _, pid := range left {
			for _, s := range signals {
				_ = syscall.Kill(pid, s) // it may have just exited
			}
		}
		signals = nil
		select {
		case <-exited:
		case <-time.After(pause):
		}
	}
}
