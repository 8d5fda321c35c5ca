package stable

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"harness/internal/problem"
)

// Limits on one run of git.
const (
	fetchTimeout = 10 * time.Minute
	readTimeout  = time.Minute
	maxListing   = 8 << 20
)

// clone is the directory of a stable's repository. Nothing is ever checked out in it, so no attribute or filter applies.
type clone string

// run runs git and has read take its output. The operator's own git config applies, for credentials and proxies.
func (c clone) run(ctx context.Context, stdin string, read func(io.Reader) error, args ...string) error {
	timeout := readTimeout
	if args[0] == "fetch" {
		timeout = fetchTimeout
	}
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, problem.Newf(CodeGit, "git %s took more than the limit of %s", args[0], timeout))
	defer cancel()
	cmd := exec.CommandContext(ctx, "git", append([]string{
		"--git-dir=" + filepath.Join(string(c), ".git"), "--no-replace-objects",
		"-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false", "-c", "gc.autoDetach=false", "-c", "maintenance.autoDetach=false",
	}, args...)...)
	var stderr lastBytes
	cmd.Dir, cmd.Env, cmd.Stdin, cmd.Stderr = string(c), gitEnvironment(), strings.NewReader(stdin), &stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // with no terminal, ssh cannot prompt either
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }
	cmd.WaitDelay = time.Second
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); errors.Is(err, exec.ErrNotFound) {
		return problem.New(CodeGit, "git is not installed, and stables are git repositories").Fix("install git")
	} else if err != nil {
		return err
	}
	readErr := read(stdout)
	stdout.Close() // ends a git that has more to say than was wanted
	err = cmd.Wait()
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case err == nil || errors.Is(err, exec.ErrWaitDelay) || readErr != nil && len(stderr) == 0:
		return readErr
	}
	return problem.Newf(CodeGit, "git %s: %s", args[0], cmp.Or(strings.TrimSpace(string(stderr)), err.Error()))
}

func gitEnvironment() []string {
	// These are set in a git hook, and would point git at another repository.
	local := []string{"GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_NAMESPACE", "GIT_QUARANTINE_PATH"}
	env := slices.DeleteFunc(os.Environ(), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return slices.Contains(local, name)
	})
	return append(env, "LC_ALL=C", "GIT_ALLOW_PROTOCOL=file:git:http:https:ssh",
		"GIT_TERMINAL_PROMPT=0", "GIT_ASKPASS=", "SSH_ASKPASS_REQUIRE=never", "GCM_INTERACTIVE=never")
}

// lastBytes keeps the end of what a remote makes git say.
type lastBytes []byte

func (b *lastBytes) Write(data []byte) (int, error) {
	*b = append(*b, data...)
	*b = (*b)[max(0, len(*b)-2048):]
	return len(data), nil
}

func (c clone) output(ctx context.Context, stdin string, args ...string) (string, error) {
	var out []byte
	err := c.run(ctx, stdin, func(r io.Reader) (err error) {
		if out, err = io.ReadAll(io.LimitReader(r, maxListing+1)); len(out) > maxListing {
			return problem.Newf(CodeBadPackage, "its list of files is longer than the limit of %d MiB", maxListing>>20)
		}
		return err
	}, args...)
	return string(bytes.TrimSuffix(out, []byte("\n"))), err
}

func (c clone) do(ctx context.Context, args ...string) error {
	_, err := c.output(ctx, "", args...)
	return err
}

// find gives the id of the object that a revision names, or "" if there is none of that type.
func (c clone) find(ctx context.Context, revision, kind string) (string, error) {
	if strings.ContainsAny(revision, "\r\n") {
		return "", nil
	}
	out, err := c.output(ctx, revision+"\n", "cat-file", "--batch-check=%(objectname) %(objecttype)")
	if id, found, _ := strings.Cut(out, " "); err == nil && found == kind {
		return id, nil
	}
	return "", err
}

func (c clone) commit(ctx context.Context, revision string) (string, error) {
	return c.find(ctx, revision+"^{commit}", "commit")
}

// entry is one line of a tree.
type entry struct {
	mode, kind, id, path string
	size                 int64
}

func (c clone) list(ctx context.Context, tree string, flags ...string) ([]entry, error) {
	out, err := c.output(ctx, "", slices.Concat([]string{"ls-tree", "-z", "-l", "--full-tree"}, flags, []string{tree})...)
	var entries []entry
	for line := range strings.SplitSeq(out, "\x00") {
		facts, path, _ := strings.Cut(line, "\t")
		if fields := strings.Fields(facts); len(fields) == 4 {
			size, _ := strconv.ParseInt(fields[3], 10, 64) // only files have one
			entries = append(entries, entry{fields[0], fields[1], fields[2], path, size})
		}
	}
	return entries, err
}

// blobs reads many files in one run. Each gets nil for one that is missing, or larger than limit.
func (c clone) blobs(ctx context.Context, names []string, limit int64, each func(i int, data []byte)) error {
	if len(names) == 0 {
		return nil
	}
	return c.run(ctx, strings.Join(names, "\n")+"\n", func(r io.Reader) error {
		in := bufio.NewReaderSize(r, 64<<10)
		for i := range names {
			header, err := in.ReadString('\n')
			if err != nil {
				return fmt.Errorf("read from git: %w", err)
			}
			var data []byte
			if fields := strings.Fields(header); len(fields) == 3 {
				size, err := strconv.ParseInt(fields[2], 10, 64)
				if err == nil && fields[1] == "blob" && size <= limit {
					data, size = make([]byte, size), 0
					_, err = io.ReadFull(in, data)
				}
				if _, skipErr := in.Discard(int(size) + 1); err != nil || skipErr != nil {
					return fmt.Errorf("read from git: %w", cmp.Or(err, skipErr))
				}
			}
			each(i, data)
		}
		return nil
	}, "cat-file", "--batch", "--buffer")
}
