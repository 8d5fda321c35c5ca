package stable

import (
	"cmp"
	"context"
	"path/filepath"

	"harness/internal/config/edit"
	"harness/internal/config/keys"
	"harness/internal/config/manifest"
	"harness/internal/problem"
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
