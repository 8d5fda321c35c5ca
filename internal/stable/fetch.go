package stable

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"harness/internal/problem"
	"harness/internal/redact"
)

func (s Store) cloneAnew(ctx context.Context, st *Stable) error {
	fresh, final := clone(filepath.Join(s.scratch(), "clone")), string(s.clone(st.Name))
	for _, dir := range []string{string(fresh), filepath.Dir(final)} {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return err
		}
	}
	if err := fresh.do(ctx, "init", "--quiet", "--template=", "--object-format=sha1", "--shared=0600"); err != nil {
		return err
	}
	if err := fresh.fetch(ctx, st); err != nil {
		return err
	}
	if err := s.discard(final); err != nil {
		return err
	}
	st.Cloned = true
	return os.Rename(string(fresh), final)
}

// fetch brings the remote's refs in beside the clone's, and takes them up only if its head has moved forward.
func (c clone) fetch(ctx context.Context, st *Stable) (err error) {
	if err := checkRemote(st.remote); err != nil {
		return err
	}
	if st.Previous, err = c.commit(ctx, "HEAD"); err != nil {
		return err
	}
	fetch := func(args ...string) error {
		return c.do(ctx, append([]string{"fetch", "--quiet", "--prune", "--no-tags", "--no-recurse-submodules", "--no-write-fetch-head", "--update-head-ok", "--"}, args...)...)
	}
	err = fetch(st.remote, "+HEAD:refs/incoming/HEAD", "+refs/heads/*:refs/incoming/heads/*", "+refs/tags/*:refs/incoming/tags/*")
	switch {
	case problem.Is(err, CodeGit) && st.Previous == "" && strings.Contains(err.Error(), "couldn't find remote ref HEAD"):
		return nil // no commit yet
	case problem.Is(err, CodeGit):
		failure := problem.From(err)
		return problem.Newf(CodeGit, "cannot fetch %s: %s", st.Remote, redact.String(strings.ReplaceAll(failure.Message, st.remote, st.Remote))).
			Fix(cmp.Or(failure.Hint, "check that `git ls-remote` can read it without asking anything"))
	case err != nil:
		return err
	}
	if st.Head, err = c.commit(ctx, "refs/incoming/HEAD"); err != nil {
		return err
	}
	if st.Previous != "" {
		lost, err := c.output(ctx, "", "rev-list", "--max-count=1", st.Previous, "^"+st.Head)
		if err != nil {
			return err
		} else if lost != "" {
			return problem.Newf(CodeDiverged, "%s cannot fast-forward from %s to %s: its history was rewritten", st.Name, Short(st.Previous), Short(st.Head)).
				Fix(fmt.Sprintf("if you still trust it: harness stable remove %s, then add it again", st.Name))
		}
	}
	if err := c.do(ctx, "update-ref", "--no-deref", "HEAD", st.Head); err != nil {
		return err
	}
	return fetch(".git", "+refs/incoming/heads/*:refs/heads/*", "+refs/incoming/heads/*:refs/remotes/origin/*", "+refs/incoming/tags/*:refs/tags/*")
}

func checkRemote(remote string) error {
	if strings.TrimSpace(remote) == "" || remote[0] == '-' || strings.ContainsFunc(remote, unicode.IsControl) {
		return problem.Newf(CodeBadName, "%q is not a remote: it is empty, starts with a dash or holds a control character", redactRemote(remote)).
			Fix("give a git URL, or the path of a repository")
	}
	return nil
}

// redactRemote hides a URL's password, and over HTTP its user too, which is often a token.
func redactRemote(remote string) string {
	if u, err := url.Parse(remote); err == nil && u.User != nil {
		if _, secret := u.User.Password(); secret || slices.Contains([]string{"http", "https"}, u.Scheme) {
			u.User = nil
			return strings.Replace(redact.String(u.String()), "://", "://"+redact.Mask+"@", 1)
		}
	}
	return redact.String(remote)
}
