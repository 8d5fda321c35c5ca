package stable

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"harness/internal/config"
	"harness/internal/config/manifest"
	"harness/internal/cores"
	"harness/internal/paths"
	"harness/internal/problem"
)

// Issue is one error or warning about a package.
type Issue struct {
	ID      string `json:"id"`
	File    string `json:"file,omitempty"`
	Line    int    `json:"line,omitempty"`
	Message string `json:"message"`
}

func (i Issue) String() string {
	return strings.TrimPrefix(position(i.File, i.Line)+": ", ": ") + i.Message + " (" + i.ID + ")"
}

// Verdict is what lint or check found in one package.
type Verdict struct {
	Package  string  `json:"package"`
	Errors   []Issue `json:"errors"`
	Warnings []Issue `json:"warnings"`
}

// Lint judges each package of a stable's checkout, in order of name.
func Lint(ctx context.Context, root string) ([]Verdict, error) {
	return judge(ctx, root, func(p *Package, _ string) Verdict { return p.lint() })
}

// Check lints each package, then loads it as a harness.
func Check(ctx context.Context, root string, l paths.Layout) (verdicts []Verdict, err error) {
	if l.State, err = os.MkdirTemp("", "harness-check-"); err != nil {
		return nil, err
	}
	defer os.RemoveAll(l.State)
	return judge(ctx, root, func(p *Package, dir string) Verdict {
		v := p.lint()
		if len(p.faults) == 0 && manifest.IsName(p.Name) {
			v.load(p.Manifest, dir, l)
		}
		return v
	})
}

func judge(ctx context.Context, root string, verdict func(p *Package, dir string) Verdict) ([]Verdict, error) {
	dir, err := filepath.Abs(filepath.Join(root, "packages"))
	if err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, problem.New(CodeUnknownStable, err.Error()).Fix("name the directory that holds packages/")
	}
	if entries = slices.DeleteFunc(entries, func(e fs.DirEntry) bool { return e.Type().IsRegular() }); len(entries) == 0 {
		return nil, problem.Newf(CodeUnknownPackage, "there is no package in %s", dir).Fix("a stable keeps each one in packages/NAME/, with a " + manifest.File)
	}
	verdicts := make([]Verdict, len(entries))
	cores.Each(len(entries), func(i int) {
		if dir := filepath.Join(dir, entries[i].Name()); ctx.Err() == nil {
			verdicts[i] = verdict(readDir(entries[i].Name(), dir), dir)
		}
	})
	return verdicts, ctx.Err()
}

func (p *Package) lint() Verdict {
	v := Verdict{Package: p.Name, Errors: append([]Issue{}, p.faults...), Warnings: []Issue{}}
	if !manifest.IsName(p.Name) {
		v.Errors = append(v.Errors, Issue{ID: "package.bad-name", Message: "the directory's name is not a package name; " + manifest.NameRule})
	}
	if m := p.Manifest; m != nil && m.Package.Name != p.Name {
		v.Errors = append(v.Errors, Issue{"package.name-mismatch", manifest.File, m.Root.Get("package").Get("name").Line,
			fmt.Sprintf("the name is %q, and the directory is %q", m.Package.Name, p.Name)})
	}
	for _, f := range p.Scan() {
		issue := Issue{"scan." + f.ID, f.File, f.Line, f.Meaning}
		switch {
		case strings.HasPrefix(f.ID, "package."):
			issue.ID = f.ID
			fallthrough
		case f.Severity == High:
			v.Errors = append(v.Errors, issue)
		default:
			v.Warnings = append(v.Warnings, issue)
		}
	}
	return v
}

// load has the config loader read the checkout as if it were a pin.
func (v *Verdict) load(m *manifest.Manifest, dir string, l paths.Layout) {
	source := manifest.Source{Stable: "check", Package: v.Package, SHA: strings.Repeat("0", 40)}
	text := fmt.Sprintf("[harness.%s]\nsource = %q\n", v.Package, source)
	if hasPrompt(m.Root.Get("harness")) || m.Defaults.Schedule != nil {
		text += `schedule = "@daily"`
	}
	issues := func(list []config.Error) (issues []Issue) {
		for _, e := range list {
			issue := Issue{ID: "check.load", File: manifest.File}
			if n := m.Root.Get("harness").Get(e.Key); n != nil {
				issue.Line = n.Line
			}
			e.Harness = ""
			issue.Message = strings.ReplaceAll(strings.TrimSuffix(e.Summary()+"; "+e.Hint, "; "), source.Dir(l)+"/", "")
			issues = append(issues, issue)
		}
		return issues
	}
	var loaded *config.Config
	err := link(dir, source.Dir(l))
	if file := filepath.Join(l.State, "harness.toml"); err == nil {
		loaded, err = config.Preview(file, config.Draft{Path: file, Text: text}, l)
	}
	if list, ok := errors.AsType[config.Errors](err); ok {
		v.Errors = append(v.Errors, issues(list)...)
	} else if err != nil {
		v.Errors = append(v.Errors, Issue{ID: "check.load", Message: err.Error()})
	} else {
		v.Warnings = append(v.Warnings, issues(loaded.Warnings)...)
	}
}

func link(target, name string) error {
	if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
		return err
	}
	return os.Symlink(target, name)
}
