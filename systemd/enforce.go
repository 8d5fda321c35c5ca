package systemd

import (
	"context"
	"crypto/rand"
	"os"
	"path/filepath"
	"slices"
	"strings"

	sd "github.com/coreos/go-systemd/v22/dbus"
	"golang.org/x/sys/unix"

	"harness/internal/problem"
)

// Below these, a Go program dies before it can say why.
const (
	minMemory = 16 << 20
	minTasks  = 8
)

// Enforceable implements Manager.
func (c *Conn) Enforceable(ctx context.Context, s Service) error {
	if err := c.enforceableLimits(ctx, s.Limits); err != nil || s.Sandbox == nil {
		return err
	}
	if err := s.Sandbox.checkPaths(); err != nil {
		return err
	}
	return c.Sandboxes(ctx)
}

func (c *Conn) enforceableLimits(ctx context.Context, l Limits) error {
	switch {
	case l.MemoryMax > 0 && l.MemoryMax < minMemory:
		return problem.New(CodeUnenforceable, "memory_max is too small to start a program").Fix("set it to 16MiB or more")
	case l.TasksMax > 0 && l.TasksMax < minTasks:
		return problem.New(CodeUnenforceable, "tasks_max is too small to start a program, as threads count too").Fix("set it to 8 or more")
	case l.Nice < 0 && !mayRaisePriority(l.Nice):
		return problem.Newf(CodeUnenforceable, "nice = %d needs a privilege that you lack", l.Nice).
			Fix("use 0 to 19, or raise LimitNICE= for user@.service")
	case l == Limits{Nice: l.Nice}:
		return nil
	}
	have, err := c.Controllers(ctx)
	if err != nil {
		return err
	}
	controllers := map[string]string{"memory_max": "memory", "memory_high": "memory", "cpu_quota": "cpu", "tasks_max": "pids"}
	for _, key := range l.Keys() {
		if need := controllers[key]; need != "" && !slices.Contains(have, need) {
			return problem.Newf(CodeUnenforceable, "%s cannot be enforced: your user manager has no %s cgroup controller", key, need).
				Fix("on a cgroup v2 host, run `sudo systemctl edit user@.service`, add `Delegate=cpu memory pids` under [Service] and log in again; or remove " + key)
		}
	}
	return nil
}

func mayRaisePriority(nice int) bool {
	var limit unix.Rlimit
	return os.Geteuid() == 0 || unix.Getrlimit(unix.RLIMIT_NICE, &limit) == nil && limit.Cur >= uint64(20-nice)
}

// Controllers lists the cgroup controllers that are delegated to the manager.
func (c *Conn) Controllers(ctx context.Context) ([]string, error) {
	var cgroup string
	if err := c.send(ctx, get("", "Manager", "ControlGroup", &cgroup)); err != nil {
		return nil, failed("read", "the manager's cgroup", err)
	}
	return strings.Fields(ReadCgroup(cgroup, "cgroup.controllers")), nil
}

// Sandboxes finds out whether the manager can build a sandbox, by running a command in one.
func (c *Conn) Sandboxes(ctx context.Context) error {
	if c.sandboxes.Load() {
		return nil
	}
	probe := append(new(Sandbox).settings(), collected(), word("Type", "oneshot"), word("Description", "Sandbox probe"),
		command("ExecStart", []string{"/usr/bin/env", "test", "!", "-e", filepath.Join(RuntimeDir(), "systemd", "private")}))
	result, err := c.job(ctx, "sandbox-probe-"+rand.Text()+".service", "StartTransientUnit", probe.properties(), []sd.PropertyCollection{})
	if err != nil {
		return failed("probe", "the sandbox", err)
	}
	if result != "done" {
		return problem.New(CodeUnenforceable, "the sandbox cannot be enforced: your user manager cannot create user and mount namespaces").
			Fix("allow unprivileged user namespaces (sysctl user.max_user_namespaces, kernel.unprivileged_userns_clone or kernel.apparmor_restrict_unprivileged_userns), or remove the sandbox")
	}
	c.sandboxes.Store(true)
	return nil
}
