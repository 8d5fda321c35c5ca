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

	"harness/internal/config/edit"
	"harness/internal/config/keys"
	"harness/internal/config/manifest"
	"harness/internal/problem"
	"harness/internal/redact"
)

// Stable is a trusted repository and the state of its clone.
type Stable struct {
	Name     string `json:"name"`
	Remote   string `json:"remote"` // with no credentials
	Public   bool   `json:"public"`
	Cloned   bool   `json:"cloned"`
	Head     string `json:"head,omitempty"`
	Previous string `json:"previous,omitempty"` // the head before an update

	remote string
}

func (s Store) clone(name string) clone { return clone(filepath.Join(s.root(), "stables", name)) }

func (s Store) stables() ([]Stable, error) {
	tables, err := s.glance("stable", "stable")
	var stables []Stable
	for _, t := range tables {
		if remote := t.text("remote"); manifest.IsName(t.Key) {
			stables = append(stables, Stable{
				Name: t.Key, Remote: redactRemote(remote), remote: remote, Public: t.text("public") != "false", Cloned: exists(string(s.clone(t.Key))),
			})
		}
	}
	return stables, err
}

func (s Store) stable(name string) (Stable, error) {
	stables, err := s.stables()
	if err != nil {
		return Stable{}, err
	}
	var names []string
	for _, st := range stables {
		if names = append(names, st.Name); st.Name == name {
			return st, nil
		}
	}
	return Stable{}, problem.Newf(CodeUnknownStable, "there is no stable %q", name).Fix(keys.Suggest(name, names, "trust one with: harness stable add NAME REMOTE"))
}

// cloneOf is the clone of a stable that is trusted and has been fetched.
func (s Store) cloneOf(name string) (clone, error) {
	st, err := s.stable(name)
	if err == nil && !st.Cloned {
		err = problem.Newf(CodeUnknownStable, "the stable %s has not been fetched", name).Fix("run: harness stable update " + name)
	}
	return s.clone(name), err
}

// Stables lists the trusted stables.
func (s Store) Stables(ctx context.Context) ([]Stable, error) {
	stables, err := s.stables()
	for i, st := range stables {
		if st.Cloned {
			stables[i].Head, _ = s.clone(st.Name).commit(ctx, "HEAD") // a damaged clone is listed with none, so that it can be removed
		}
	}
	return stables, cmp.Or(err, ctx.Err())
}

// Add clones a repository, then writes its table.
func (s Store) Add(ctx context.Context, name, remote string, public bool) (Stable, error) {
	if !manifest.IsName(name) {
		return Stable{}, problem.Newf(CodeBadName, "%q is not a name for a stable", name).Fix(manifest.NameRule)
	}
	if err := checkRemote(remote); err != nil {
		return Stable{}, err
	}
	if absolute, err := filepath.Abs(remote); err == nil && exists(remote) {
		remote = absolute
	}
	unlock, err := s.lock(ctx)
	if err != nil {
		return Stable{}, err
	}
	defer unlock()
	file, err := edit.Open(s.Config)
	if err != nil {
		return Stable{}, err
	}
	table := []string{"stable", name}
	if file.Table(table) != nil {
		return Stable{}, problem.Newf(CodeExists, "there is already a stable %q", name).Fix("choose another name, or first run: harness stable remove " + name)
	}
	if err = file.Set(table, "remote", edit.String(remote)); err == nil && !public {
		err = file.Set(table, "public", edit.Bool(false))
	}
	if err != nil {
		return Stable{}, err
	}
	st := Stable{Name: name, Remote: redactRemote(remote), remote: remote, Public: public}
	if err := s.cloneAnew(ctx, &st); err != nil {
		return Stable{}, err
	}
	if err := file.Save(s.Layout); err != nil {
		_ = s.discard(string(s.clone(name))) // without its table it is never read
		return Stable{}, err
	}
	return st, nil
}

// Update fetches one stable, or clones it if that has not been done on this machine.
func (s Store) Update(ctx context.Context, name string) (Stable, error) {
	unlock, err := s.lock(ctx)
	if err != nil {
		return Stable{}, err
	}
	defer unlock()
	st, err := s.stable(name)
	switch {
	case err != nil:
	case st.Cloned:
		err = s.clone(name).fetch(ctx, &st)
	default:
		err = s.cloneAnew(ctx, &st)
	}
	return st, err
}

// Remove drops a stable's table and clone, and names the harnesses that still run its pins.
func (s Store) Remove(ctx context.Context, name string) (sourced []string, err error) {
	unlock, err := s.lock(ctx)
	if err != nil {
		return nil, err
	}
	defer unlock()
	if _, err := s.stable(name); err != nil {
		return nil, err
	}
	tables, err := s.sourced()
	if err != nil {
		return nil, err
	}
	for _, t := range tables {
		if t.source.Stable == name {
			sourced = append(sourced, t.Key)
		}
	}
	if err := s.removeTable("stable", name); err != nil {
		return nil, err
	}
	return sourced, s.discard(string(s.clone(name)))
}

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
