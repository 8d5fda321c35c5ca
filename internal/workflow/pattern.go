package workflow

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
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

// matches lists the directories that a Tree pattern names, or else the regular files, and apart from those the links.
// It follows no link below its base, and enters no directory that an earlier rule has decided.
func (r Rule) matches(workspace string, earlier Scope) (names, links []string) {
	translate := strings.NewReplacer(`\*\*/`, `(.*/)?`, `\*\*`, `.*`, `\*`, `[^/]*`, `\?`, `[^/]`)
	pattern := regexp.MustCompile(`(?s)^` + translate.Replace(regexp.QuoteMeta(strings.ToValidUTF8(r.Path, "?"))) + `$`)
	anyDepth, depth := strings.Contains(r.Path, "**"), strings.Count(r.Path, "/")
	// A directory that is named outright, as in **/vendor, is a match so that the missing /** is refused.
	takesDirs := r.Tree || !strings.ContainsAny(path.Base(r.Path), wildcards)
	// The walk fails only where this user cannot look, and neither can the step. The slash enters a base that is a link.
	_ = filepath.WalkDir(filepath.Join(workspace, r.base())+"/", func(full string, entry fs.DirEntry, err error) error {
		name, _ := filepath.Rel(workspace, full) // both are absolute
		if err != nil || name == "." {
			return nil
		}
		if entry.IsDir() && slices.ContainsFunc(earlier, func(rule Rule) bool { return rule.Tree && rule.covers(name) }) {
			return fs.SkipDir
		}
		isLink := entry.Type() == fs.ModeSymlink
		matched := (isLink || takesDirs && entry.IsDir() || !r.Tree && entry.Type().IsRegular()) && pattern.MatchString(name)
		if matched && isLink {
			links = append(links, name)
		} else if matched {
			names = append(names, name)
		}
		if entry.IsDir() && (matched || !anyDepth && strings.Count(name, "/") >= depth) {
			return fs.SkipDir
		}
		return nil
	})
	return names, links
}

// expand puts a rule for each match in the place of a pattern. It also lists the links that a pattern denies.
func (s Scope) expand(workspace string) (plain Scope, deniedLinks []string, err error) {
	allowedLinks := map[string]bool{}
	for _, rule := range s {
		if !rule.isPattern() {
			plain = append(plain, rule)
			continue
		}
		names, links := rule.matches(workspace, plain)
		if len(names) > maxMatches {
			return nil, nil, refuseTooMany(rule)
		}
		for _, name := range links {
			if rule.Allowed {
				allowedLinks[name] = true
			} else if !allowedLinks[name] && !slices.ContainsFunc(plain, func(earlier Rule) bool { return earlier.covers(name) }) {
				deniedLinks = append(deniedLinks, name)
			}
		}
		for _, name := range names {
			plain = append(plain, Rule{Path: name, Tree: rule.Tree, Allowed: rule.Allowed})
		}
	}
	for _, rule := range s {
		if rule.isPattern() && rule.Allowed && !rule.Tree && !plain.permits(rule.base()) {
			return nil, nil, refuseAllowedFile(rule)
		}
	}
	return plain, deniedLinks, nil
}

func (w *Walk) hasPatterns(step *Node) bool {
	return slices.ContainsFunc(slices.Concat(w.Scope, step.Scope), Rule.isPattern)
}

// denied lists what a step's rules deny as things stand. No mount can hold a link, so each is listed with its target.
func (w *Walk) denied(step *Node) ([]string, error) {
	box, links, err := mountsFor(w.Workspace, w.Scope, step.Scope)
	if err != nil {
		return nil, err
	}
	denied := append([]string{}, box.Read...)
	for _, name := range links {
		link := filepath.Join(w.Workspace, name)
		target, _ := os.Readlink(link) // it has just been seen
		denied = append(denied, strings.ToValidUTF8(link+" -> "+target, "?"))
	}
	return denied, nil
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
	denied, refused := w.denied(step)
	if refused != nil {
		return nil, nil // its start says why
	}
	return denied, w.State.journal.Commit(line{At: at, Denied: denied})
}

// checkNothingDeniedWasMade stops the flow, where failing the step would let a retry pass with the file in place.
func (w *Walk) checkNothingDeniedWasMade(step *Node, before []string) error {
	denied, err := w.denied(step)
	if err != nil {
		return problem.Newf(CodeAborted, "%s: its write scope cannot be checked: %v", step.Path, err).Fix("undo what it has made there")
	}
	made := slices.DeleteFunc(denied, func(name string) bool { return slices.Contains(before, name) })
	if len(made) == 0 {
		return nil
	}
	return problem.Newf(CodeAborted, "%s made what its write scope denies: %s", step.Path, strings.Join(made, ", ")).Fix("remove that")
}
