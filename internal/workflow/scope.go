package workflow

import (
	"path"
	"path/filepath"
	"slices"
	"strings"

	"harness/internal/problem"
)

// Scope is a list of write rules. The first that matches decides, and a path that none matches may be written.
type Scope []Rule

// Rule is about one file, or a directory and all below it, or about each that a pattern matches.
type Rule struct {
	Path    string `json:"path"` // within the workspace, which is "."
	Tree    bool   `json:"tree,omitempty"`
	Allowed bool   `json:"allowed,omitempty"`
}

func (r Rule) String() string {
	glob := r.Path
	if r.Tree {
		glob = path.Join(glob, "**")
	}
	if r.Allowed {
		return glob + "=allowed"
	}
	return glob + "=denied"
}

func (r Rule) covers(name string) bool {
	return name == r.Path || r.Tree && (r.Path == "." || strings.HasPrefix(name, r.Path+"/"))
}

func refuseRule(rule, why, fix string) error {
	return problem.Newf(CodeUnenforceable, "the scope rule %q %s", rule, why).Fix(fix)
}

// ParseScope reads rules of the form GLOB=allowed or GLOB=denied.
func ParseScope(rules []string) (scope Scope, err error) {
	for _, text := range rules {
		split := strings.LastIndexByte(text, '=')
		glob, word := strings.TrimSpace(text[:max(split, 0)]), strings.TrimSpace(text[split+1:])
		rule := Rule{Allowed: word == "allowed"}
		rule.Path, rule.Tree = strings.CutSuffix("/"+path.Clean(glob), "/**")
		rule.Path = path.Clean("." + rule.Path)
		switch {
		case word == "partial-only":
			return nil, refuseRule(text, "cannot be enforced: partial-only needs a say in each tool call, and the agent CLI makes those", "use allowed or denied")
		case glob == "" || word != "allowed" && word != "denied":
			return nil, refuseRule(text, "is not GLOB=allowed or GLOB=denied", "write it like vendor/**=denied")
		case !filepath.IsLocal(glob) || slices.Contains(strings.Split(glob, "/"), ".."):
			return nil, refuseRule(text, "leaves the workspace", "write the path from the workspace, with no ..")
		case strings.ContainsAny(rule.Path, "[{"):
			return nil, refuseRule(text, "has brackets, and a glob knows only *, ** and ?", "write a rule for each choice")
		}
		scope = append(scope, rule)
	}
	return scope, nil
}

// permits judges a file, or for a directory whatever lies in it that has no rule of its own. Patterns must have been expanded.
func (s Scope) permits(name string) bool {
	for _, rule := range s {
		if rule.covers(name) {
			return rule.Allowed
		}
	}
	return true
}
