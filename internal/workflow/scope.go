package workflow

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"harness/internal/api"
	"harness/internal/problem"
)

// Scope is a list of write rules. The first that matches decides, and a path that none matches may be written.
type Scope []Rule

// Rule is one that a mount can enforce: on one file, or on a directory and all below it.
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
		case strings.ContainsAny(rule.Path, "*?[{"):
			return nil, refuseRule(text, "cannot be enforced exactly: the sandbox knows paths, not patterns", "use DIR/**, ** or the path of one file")
		}
		scope = append(scope, rule)
	}
	return scope, nil
}

// permits judges a file, or for a directory whatever lies in it that has no rule of its own.
func (s Scope) permits(name string) bool {
	for _, rule := range s {
		if name == rule.Path || rule.Tree && (rule.Path == "." || strings.HasPrefix(name, rule.Path+"/")) {
			return rule.Allowed
		}
	}
	return true
}

// sandboxFor gives the mounts under which a write needs the consent of both scopes, or nil if there
// are no rules. workspace is absolute and holds no link.
func sandboxFor(workspace string, outer, inner Scope) (*api.RunSandbox, error) {
	rules := slices.Concat(outer, inner)
	if len(rules) == 0 {
		return nil, nil
	}
	permits := func(name string) bool { return outer.permits(name) && inner.permits(name) }
	box := &api.RunSandbox{ReadOnlyWorkdir: !permits(".")}
	for _, rule := range rules {
		full := filepath.Join(workspace, rule.Path)
		info, err := os.Stat(full)
		if err == nil && info.IsDir() && !rule.Tree {
			return nil, refuseRule(rule.String(), "names a directory, and nothing in it", "write "+path.Join(rule.Path, "**"))
		}
		if permits(rule.Path) == permits(path.Dir(rule.Path)) {
			continue // it changes nothing
		}
		if err != nil {
			return nil, refuseRule(rule.String(), "cannot be enforced: the sandbox needs "+full+" to exist", "create it before the flow starts")
		}
		switch real, err := filepath.EvalSymlinks(full); {
		case err != nil || real != full:
			return nil, refuseRule(rule.String(), "cannot be enforced: its path holds a symbolic link, which could be replaced", "name the link's target")
		case rule.Tree && !info.IsDir():
			return nil, refuseRule(rule.String(), "names a file as a directory", "leave out the /**")
		case !permits(rule.Path):
			box.Read = append(box.Read, full)
			// A mount point cannot be renamed. Any other parent could be moved away and made anew.
			for dir := path.Dir(rule.Path); dir != "." && permits(dir); dir = path.Dir(dir) {
				box.Write = append(box.Write, filepath.Join(workspace, dir))
			}
		case !rule.Tree:
			return nil, refuseRule(rule.String(), "cannot be enforced exactly: agents save by renaming, which needs the file's directory", "allow the directory, and deny what else is in it")
		default:
			box.Write = append(box.Write, full)
		}
	}
	slices.Sort(box.Read)
	slices.Sort(box.Write)
	box.Read, box.Write = slices.Compact(box.Read), slices.Compact(box.Write)
	return box, nil
}
