package workflow

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"harness/internal/problem"
)

// A mount needs a path that exists. So a pattern stands for what it matches as a step begins, and
// whatever else it matches once the step has ended stops the flow.

const wildcards = "*?"

func (r Rule) isPattern() bool { return strings.ContainsAny(r.Path, wildcards) }

// base is the deepest directory that holds all of a pattern's matches.
func (r Rule) base() string { return path.Dir(r.Path[:strings.IndexAny(r.Path, wildcards)+1]) }

// matches lists the directories that a Tree pattern names, or else the regular files. No link below its base is followed.
func (r Rule) matches(workspace string) (names []string) {
	translate := strings.NewReplacer(`\*\*/`, `(.*/)?`, `\*\*`, `.*`, `\*`, `[^/]*`, `\?`, `[^/]`)
	pattern := regexp.MustCompile(`(?s)^` + translate.Replace(regexp.QuoteMeta(strings.ToValidUTF8(r.Path, "?"))) + `$`)
	anyDepth, depth := strings.Contains(r.Path, "**"), strings.Count(r.Path, "/")
	// The walk fails only where this user cannot look, and neither can the step.
	_ = fs.WalkDir(os.DirFS(workspace), r.base(), func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return nil
		}
		matched := (r.Tree && entry.IsDir() || !r.Tree && entry.Type().IsRegular()) && pattern.MatchString(name)
		if matched {
			names = append(names, name)
		}
		if entry.IsDir() && (matched || !anyDepth && strings.Count(name, "/") >= depth) {
			return fs.SkipDir
		}
		return nil
	})
	return names
}

// expand puts a rule for each match in the place of a pattern.
func (s Scope) expand(workspace string) (plain Scope, err error) {
	for _, rule := range s {
		if !rule.isPattern() {
			plain = append(plain, rule)
			continue
		}
		names := rule.matches(workspace)
		if len(names) > maxMatches {
			return nil, refuseTooMany(rule)
		}
		for _, name := range names {
			plain = append(plain, Rule{Path: name, Tree: rule.Tree, Allowed: rule.Allowed})
		}
	}
	for _, rule := range s {
		if rule.isPattern() && rule.Allowed && !rule.Tree && !plain.permits(rule.base()) {
			return nil, refuseAllowedFile(rule)
		}
	}
	return plain, nil
}

func (w *Walk) hasPatterns(step *Node) bool {
	return slices.ContainsFunc(slices.Concat(w.Scope, step.Scope), Rule.isPattern)
}

// deniedAtStart is what a step's rules denied before its first run. It is nil if there is nothing to compare later.
func (w *Walk) deniedAtStart(step *Node, at string) ([]string, error) {
	for _, l := range w.State.past[at] {
		if l.Denied != nil {
			return l.Denied, nil
		}
	}
	if !w.hasPatterns(step) {
		return nil, nil
	}
	box, refused := sandboxFor(w.Workspace, w.Scope, step.Scope)
	if refused != nil {
		return nil, nil // its start says why
	}
	denied := append([]string{}, box.Read...)
	return denied, w.State.journal.Commit(line{At: at, Denied: denied})
}

// checkNothingDeniedWasMade stops the flow, where failing the step would let a retry pass with the file in place.
func (w *Walk) checkNothingDeniedWasMade(step *Node, before []string) error {
	box, err := sandboxFor(w.Workspace, w.Scope, step.Scope)
	if err != nil {
		return problem.Newf(CodeAborted, "%s: its write scope cannot be checked: %v", step.Path, err).Fix("undo what it has made there")
	}
	made := slices.DeleteFunc(box.Read, func(name string) bool { return slices.Contains(before, name) })
	if len(made) == 0 {
		return nil
	}
	return problem.Newf(CodeAborted, "%s made what its write scope denies: %s", step.Path, strings.Join(made, ", ")).Fix("remove that")
}
