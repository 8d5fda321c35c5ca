package workflow

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"unicode/utf8"

	"harness/internal/api"
)

// maxMatches bounds the mounts of one pattern. The time that systemd takes for them grows as their square.
const maxMatches = 200

func refuseTooMany(rule Rule) error {
	return refuseRule(rule.String(), fmt.Sprintf("matches more than the limit of %d paths", maxMatches), "give their directories a rule before it, as DIR/**")
}

func refuseAllowedFile(rule Rule) error {
	return refuseRule(rule.String(), "cannot be enforced exactly: agents save by renaming, which needs the file's directory", "allow the directory, and deny what else is in it")
}

// sandboxFor gives the mounts under which a write needs the consent of both scopes, or nil if there
// are no rules. workspace is absolute and holds no link.
func sandboxFor(workspace string, outer, inner Scope) (*api.RunSandbox, error) {
	if len(outer)+len(inner) == 0 {
		return nil, nil
	}
	box, _, err := mountsFor(workspace, outer, inner)
	return box, err
}

func mountsFor(workspace string, outer, inner Scope) (box *api.RunSandbox, deniedLinks []string, err error) {
	outer, outerLinks, err := outer.expand(workspace)
	if err != nil {
		return nil, nil, err
	}
	inner, innerLinks, err := inner.expand(workspace)
	if err != nil {
		return nil, nil, err
	}
	box, err = mountPlain(workspace, outer, inner)
	return box, slices.Concat(outerLinks, innerLinks), err
}

func mountPlain(workspace string, outer, inner Scope) (*api.RunSandbox, error) {
	permits := func(name string) bool { return outer.permits(name) && inner.permits(name) }
	box := &api.RunSandbox{ReadOnlyWorkdir: !permits(".")}
	for _, rule := range slices.Concat(outer, inner) {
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
		case !utf8.ValidString(full):
			return nil, refuseRule(rule.String(), "cannot be enforced: its path is not UTF-8", "rename it, or give its directory a rule first, as DIR/**")
		case rule.Tree && !info.IsDir():
			return nil, refuseRule(rule.String(), "names a file as a directory", "leave out the /**")
		case !permits(rule.Path):
			box.Read = append(box.Read, full)
			// A mount point cannot be renamed. Any other parent could be moved away and made anew.
			for dir := path.Dir(rule.Path); dir != "." && permits(dir); dir = path.Dir(dir) {
				box.Write = append(box.Write, filepath.Join(workspace, dir))
			}
		case !rule.Tree:
			return nil, refuseAllowedFile(rule)
		default:
			box.Write = append(box.Write, full)
		}
	}
	slices.Sort(box.Read)
	slices.Sort(box.Write)
	box.Read, box.Write = slices.Compact(box.Read), slices.Compact(box.Write)
	return box, nil
}
