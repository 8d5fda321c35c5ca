package stable

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"harness/internal/config/keys"
	"harness/internal/config/manifest"
	"harness/internal/config/tomldoc"
	"harness/internal/problem"
)

// Listing is a package at the head of a clone.
type Listing struct {
	Ref         string `json:"ref"`
	Stable      string `json:"stable"`
	Package     string `json:"package"`
	Version     string `json:"version,omitempty"`
	License     string `json:"license,omitempty"`
	Description string `json:"description,omitempty"`
}

// Search lists the packages whose name or description holds the query, in one stable or in all. Skipped says
// what could not be read.
func (s Store) Search(ctx context.Context, query, only string) (found []Listing, skipped []string, err error) {
	stables, err := s.stables()
	if err == nil && only != "" {
		_, err = s.cloneOf(only)
		stables = []Stable{{Name: only, Cloned: true}}
	}
	if err != nil {
		return nil, nil, err
	}
	query = strings.ToLower(query)
	for _, st := range stables {
		if !st.Cloned {
			skipped = append(skipped, fmt.Sprintf("the stable %s has not been fetched; run: harness stable update %[1]s", st.Name))
			continue
		}
		c := s.clone(st.Name)
		packages, err := c.packages(ctx, "HEAD")
		if err != nil {
			return nil, nil, fmt.Errorf("read the stable %s: %w", st.Name, err)
		}
		manifests := make([]string, len(packages))
		for i, e := range packages {
			manifests[i] = e.id + ":" + manifest.File
		}
		err = c.blobs(ctx, manifests, manifest.MaxSize, func(i int, data []byte) {
			name := packages[i].path
			ref, named := st.Name+"/"+name, strings.Contains(name, query)
			switch m, err := manifest.Parse("", tomldoc.DecodeText(data)); {
			case err != nil && named:
				skipped = append(skipped, fmt.Sprintf("%s has no valid manifest; see: harness agent info %[1]s", ref))
			case err == nil && (named || strings.Contains(strings.ToLower(m.Package.Description), query)):
				found = append(found, Listing{ref, st.Name, name, m.Package.Version, m.Package.License, m.Package.Description})
			}
		})
		if err != nil {
			return nil, nil, fmt.Errorf("read the stable %s: %w", st.Name, err)
		}
	}
	slices.SortFunc(found, func(a, b Listing) int { return strings.Compare(a.Ref, b.Ref) })
	return found, skipped, nil
}

// packages lists the package directories of a commit.
func (c clone) packages(ctx context.Context, commit string) ([]entry, error) {
	tree, err := c.find(ctx, commit+":packages", "tree")
	if tree == "" {
		return nil, err
	}
	entries, err := c.list(ctx, tree)
	return slices.DeleteFunc(entries, func(e entry) bool { return e.kind != "tree" || !manifest.IsName(e.path) }), err
}

// open reads the package that a target names: from its pin if there is one, else from the clone.
func (s Store) open(ctx context.Context, t Target) (manifest.Source, *Package, error) {
	source, err := manifest.ParseSource(t.Ref() + "@" + t.Version)
	if err != nil || !exists(source.Dir(s.Layout)) {
		if source, err = s.resolve(ctx, t); err != nil {
			return source, nil, err
		}
	}
	if dir := source.Dir(s.Layout); exists(dir) {
		p := readDir(t.Package, dir)
		return source, p, p.refusal(source)
	}
	c := s.clone(t.Stable)
	packages, err := c.packages(ctx, source.SHA)
	if err != nil {
		return source, nil, err
	}
	var names []string
	for _, e := range packages {
		if names = append(names, e.path); e.path == t.Package {
			p, err := c.readTree(ctx, t.Package, e.id)
			if err != nil {
				return source, nil, fmt.Errorf("read %s: %w", t.Ref(), err)
			}
			return source, p, p.refusal(source)
		}
	}
	return source, nil, problem.Newf(CodeUnknownPackage, "%s has no directory packages/%s at %s", t.Stable, t.Package, Short(source.SHA)).
		Fix(keys.Suggest(t.Package, names, "if it is new, run: harness stable update "+t.Stable))
}

func (s Store) resolve(ctx context.Context, t Target) (manifest.Source, error) {
	c, err := s.cloneOf(t.Stable)
	if err != nil {
		return manifest.Source{}, err
	}
	version := cmp.Or(t.Version, "HEAD")
	sha, err := c.commit(ctx, version)
	if err == nil && sha == "" {
		err = problem.Newf(CodeUnknownVersion, "the clone of %s has no version %q", t.Stable, version).Fix("if it is new, run: harness stable update " + t.Stable)
	}
	return manifest.Source{Stable: t.Stable, Package: t.Package, SHA: sha}, err
}

// Installed is a harness that comes from a package.
type Installed struct {
	Name       string `json:"name"`
	Source     string `json:"source"`
	Ref        string `json:"ref"`
	SHA        string `json:"sha"`
	Version    string `json:"version,omitempty"`
	License    string `json:"license,omitempty"`
	Newer      string `json:"newer,omitempty"`      // the clone's head, if the package differs there
	Overridden bool   `json:"overridden,omitempty"` // installed with --force-unsafe
	Problem    string `json:"problem,omitempty"`
}

// List lists the harnesses of the global config that come from packages.
func (s Store) List(ctx context.Context) ([]Installed, error) {
	tables, err := s.sourced()
	if err != nil {
		return nil, err
	}
	// A clone that is gone or damaged has nothing newer, so errors from one do not count.
	heads, trees := map[string]string{}, map[[2]string][]entry{}
	tree := func(source manifest.Source, sha string) string {
		key := [2]string{source.Stable, sha}
		if _, known := trees[key]; !known {
			trees[key], _ = s.clone(source.Stable).packages(ctx, sha)
		}
		if at := slices.IndexFunc(trees[key], func(e entry) bool { return e.path == source.Package }); at >= 0 {
			return trees[key][at].id
		}
		return ""
	}
	var list []Installed
	for _, t := range tables {
		source := t.source
		row := Installed{Name: t.Key, Source: source.String(), Ref: source.Ref(), SHA: source.SHA}
		if _, known := heads[source.Stable]; !known {
			heads[source.Stable], _ = s.clone(source.Stable).commit(ctx, "HEAD")
		}
		if head := heads[source.Stable]; head != "" && head != source.SHA && tree(source, head) != "" && tree(source, head) != tree(source, source.SHA) {
			row.Newer = head
		}
		if m, err := manifest.Load(source.Dir(s.Layout)); errors.Is(err, fs.ErrNotExist) {
			row.Problem = "its pin is missing; run: harness agent install " + row.Source + " --as " + t.Key
		} else if err != nil {
			row.Problem = err.Error()
		} else {
			row.Version, row.License = m.Package.Version, m.Package.License
		}
		if record, err := s.Record(source); err == nil {
			row.Overridden = record.Overridden
		} else if !errors.Is(err, fs.ErrNotExist) {
			row.Problem = err.Error()
		}
		list = append(list, row)
	}
	return list, ctx.Err()
}
