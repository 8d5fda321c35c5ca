package config

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"harness/internal/config/keys"
	"harness/internal/config/manifest"
	"harness/internal/config/tomldoc"
	"harness/internal/paths"
	"harness/internal/schedule"
)

// NewHarness is a harness with every default, under c's adapters and limits. Kind may name an adapter, and c may be nil.
func (c *Config) NewHarness(name string, kind Kind, l paths.Layout) *Harness {
	h := keys.Defaults[Harness]()
	h.Name, h.Workdir = name, l.Home
	h.Adapter, _ = c.AdapterNamed(string(kind))
	h.Kind = h.Adapter.Base
	if c != nil {
		h.Limits.Nice = c.Daemon.Limits.Nice
	}
	return &h
}

// CheckName says why name cannot be a harness's or a project's. Names become file names.
func CheckName(name string) error {
	switch {
	case strings.TrimSpace(name) == "" || name == "." || name == "..":
		return fmt.Errorf("%q is not a name", name)
	case len(name) > MaxName:
		return fmt.Errorf("the name is longer than %d bytes", MaxName)
	case strings.ContainsFunc(name, func(r rune) bool { return r == '/' || unicode.IsControl(r) }):
		return fmt.Errorf("the name %q holds a slash or a control character", name)
	}
	return nil
}

func (ld *loader) loadHarness(n *tomldoc.Node) {
	h := new(Harness)
	*h = ld.blank
	h.Name, h.File, h.Line = n.Key, ld.doc.path, n.Line
	h.Limits.Nice = ld.config.Daemon.Limits.Nice
	if err := CheckName(n.Key); err != nil {
		ld.fail(n, err.Error(), "rename it")
	}
	if ld.project != nil {
		h.Name, h.Project, h.Enabled = ld.project.Name+"/"+n.Key, ld.project.Name, true
	}
	ld.harnesses[n.Key] = h
	ld.config.Harnesses = append(ld.config.Harnesses, h)

	t := harnessTable{loader: ld, h: h, node: n}
	var pin *manifest.Manifest
	if source := n.Get("source"); source != nil {
		if pin = t.applyPackage(source); pin == nil {
			keys.Decode(&ld.Decoder, n, h) // with the package's keys unknown, the rules between keys cannot be judged
			return
		}
	}
	keys.Decode(&ld.Decoder, t.node, h)
	if t.has("schedule") && h.Schedule == nil {
		h.Schedule = new(schedule.Cron) // its fault is reported, and the table is still a job's
	}
	t.resolveKind()
	t.applyDefaults()
	t.expandPaths()
	t.check()
	if pin != nil {
		t.applyRequests(pin)
	}
}

// harnessTable is a harness being loaded, with the table that it came from.
type harnessTable struct {
	*loader
	h    *Harness
	node *tomldoc.Node
}

func (t harnessTable) has(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return t.node.Get(name) != nil })
}

// resolveKind leaves Kind empty when it cannot, and the rules that depend on it then hold their peace.
func (t harnessTable) resolveKind() {
	h, n := t.h, t.node.Get("harness")
	if n == nil && t.has("enqueue") {
		h.Kind = KindCommand
	}
	adapter, known := t.config.adapter(string(h.Kind))
	if known {
		h.Adapter, h.Kind = adapter, adapter.Base
		return
	}
	kinds := Kinds()
	for _, a := range t.config.Adapters {
		if !slices.Contains(kinds, Kind(a.Name)) {
			kinds = append(kinds, Kind(a.Name))
		}
	}
	if n != nil {
		t.fail(n, fmt.Sprintf("unknown kind %q", h.Kind), keys.Suggest(n.Text, kinds, "use "+keys.OneOf(kinds)))
	} else if !t.has("cmd", "agent") {
		t.fail(t.node, "needs the key harness", "set it to "+keys.OneOf(kinds))
	}
	h.Kind = ""
}

func (t harnessTable) applyDefaults() {
	if !t.has("restart") && t.isOneShot() {
		t.h.Restart = RestartNo
	}
	if !t.has("on_overlap") && t.has("triggers") {
		t.h.OnOverlap = OverlapQueue
	}
}

func (t harnessTable) expandPaths() {
	h := t.h
	for i, path := range h.EnvFiles {
		h.EnvFiles[i] = t.expand("env_file", path)
	}
	for i, path := range h.SkillPaths {
		h.SkillPaths[i] = t.expand("skill_paths", path)
	}
	h.HealthCmd, _ = t.expandHome(h.HealthCmd)
	fixed, rest, templated := strings.Cut(h.Workdir, "{{")
	h.WorkdirTemplated = templated
	switch {
	case h.Workdir == "" && t.project != nil:
		h.Workdir = t.project.Root
	case h.Workdir == "":
		h.Workdir = t.layout.Home
	case !templated:
		h.Workdir = t.expand("workdir", h.Workdir)
	case fixed != "" || !strings.HasPrefix(strings.TrimSpace(rest), "package.dir"):
		// The stand-in keeps cleaning from eating a last slash, and braces in the home directory stay text.
		expanded := strings.TrimSuffix(t.expand("workdir", fixed+"x"), "x")
		h.Workdir = EscapeTemplate(expanded) + "{{" + strings.TrimRight(rest, "/")
	}
}

// expand anchors a path like any other, but nobody means to work below the global file's directory.
func (t harnessTable) expand(key, path string) string {
	expanded, err := t.expandHome(path)
	switch {
	case err != nil:
		t.report(keys.Explain(t.node.Get(key), err))
	case key == "workdir" && t.project == nil && !filepath.IsAbs(expanded):
		t.warn(t.node.Get(key), "is relative, so it starts at your home directory", "begin it with ~/ or /")
		expanded = filepath.Join(t.layout.Home, expanded)
	case !filepath.IsAbs(expanded):
		expanded, _ = t.anchor(expanded) // its only error was met above
	}
	return expanded
}

func (ld *loader) loadAdapter(n *tomldoc.Node) {
	a := Adapter{Name: n.Key}
	keys.Decode(&ld.Decoder, n, &a)
	ld.checkSourceName(n)
	switch own := Kind(n.Key); {
	case own == KindCommand:
		ld.fail(n, "command has no program to change", "give each harness its own argv")
	case !slices.Contains(Kinds(), own):
		if n.Get("extends") == nil {
			ld.fail(n, "is a new kind, so it needs the key extends", keys.Suggest(n.Key, Kinds(), "name the built-in kind that it works like"))
		}
	case a.Base != "" && a.Base != own:
		ld.fail(n.Get("extends"), "cannot turn one built-in kind into another", "give the adapter a name of its own")
	default:
		a.Base = own
	}
	if strings.Contains(a.Executable, "/") {
		a.Executable, _ = ld.anchor(a.Executable)
	}
	a.Executable = cmp.Or(a.Executable, a.Base.Executable())
	ld.config.Adapters = append(ld.config.Adapters, a)
}
