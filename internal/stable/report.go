package stable

import (
	"context"
	"slices"
	"strings"

	"harness/internal/config"
	"harness/internal/config/manifest"
)

// Report is all that an operator is shown of a package before trusting it.
type Report struct {
	Ref      string            `json:"ref"`
	SHA      string            `json:"sha"`
	Package  manifest.Package  `json:"package"`
	Manifest string            `json:"manifest"` // as written
	Requests manifest.Requests `json:"requests"`
	Env      []manifest.Env    `json:"env"`
	Readme   string            `json:"readme,omitempty"`
	Findings []Finding         `json:"findings"`
	Files    []File            `json:"files"`
	Offline  bool              `json:"network_cut"` // the sandbox enforces network = false
	Notes    []string          `json:"notes,omitempty"`
	Diffs    []Diff            `json:"diffs,omitempty"` // in an upgrade, from each pin in use
}

// File is one file of a package.
type File struct {
	Path    string `json:"path"`
	Size    int    `json:"size"`
	Scanned bool   `json:"scanned"`
}

// Info describes a package, and changes nothing.
func (s Store) Info(ctx context.Context, t Target) (*Report, error) {
	source, p, err := s.open(ctx, t)
	if err != nil {
		return nil, err
	}
	return p.report(source), nil
}

func (p *Package) report(source manifest.Source) *Report {
	m := p.Manifest
	r := &Report{
		Ref: source.Ref(), SHA: source.SHA, Package: m.Package, Manifest: m.Text, Requests: m.Requests, Env: append([]manifest.Env{}, m.Env...),
		Readme: p.text(readme), Findings: p.Scan(), Offline: offline(m, table{}),
	}
	for _, file := range p.paths() {
		r.Files = append(r.Files, File{file, len(p.files[file]), p.scans(file)})
	}
	if p.HasDir("prompts") {
		r.Notes = append(r.Notes, "prompts/ is kept in the pin and registered nowhere")
	}
	return r
}

// offline reports whether a package's request cuts the harness of a table off the network.
func offline(m *manifest.Manifest, t table) bool {
	kind := m.Harness.Kind
	if t.Get("harness") != nil {
		kind = t.text("harness")
	}
	return m.Requests.Network != nil && !*m.Requests.Network && kind == string(config.KindCommand) && t.Get("sandbox").Get("network") == nil
}

// WantsWrite reports whether the package asks to control other harnesses.
func (r *Report) WantsWrite() bool { return slices.Contains(r.Requests.MCPAllow, "write") }

// Need says whether a variable is required, and whether it is secret.
func Need(v manifest.Env) string {
	need := "optional"
	if v.Required {
		need = "required"
	}
	if v.Secret {
		need += ", secret"
	}
	return need
}

// Skeleton is an env_file with the package's variables and no values.
func Skeleton(variables []manifest.Env) (text string) {
	for _, v := range variables {
		if text += "# " + Need(v) + strings.TrimSuffix(": "+v.Description, ": ") + "\n"; !v.Required {
			text += "# "
		}
		text += v.Name + "=\n"
	}
	return text
}
