package stable

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"harness/internal/config"
	"harness/internal/config/edit"
	"harness/internal/config/manifest"
	"harness/internal/config/tomldoc"
	"harness/internal/problem"
)

// Install pins a package and makes it the source of a harness, by default one of the package's name.
// Replace lets that harness switch from another package.
func (s Store) Install(ctx context.Context, t Target, name string, replace bool, session Session) (Outcome, error) {
	name = cmp.Or(name, t.Package)
	if err := config.CheckName(name); err != nil {
		return Outcome{}, problem.New(CodeBadName, err.Error()).Fix("give --as another name")
	}
	unlock, err := s.lock(ctx)
	if err != nil {
		return Outcome{}, err
	}
	defer unlock()
	source, p, err := s.open(ctx, t)
	if err != nil {
		return Outcome{}, err
	}
	c := &change{Store: s, Session: session, source: source, pkg: p}
	d, err := c.draft(name)
	if err != nil {
		return Outcome{}, err
	}
	own := d.table()
	if d.Previous != "" && own.source.Ref() != t.Ref() && !replace {
		return Outcome{}, problem.Newf(CodeOtherSource, "%s already comes from %s", name, d.Previous).Fix("add --replace to switch it, or choose another name with --as")
	}
	report := p.report(source)
	report.Offline = offline(p.Manifest, own)
	if outranked := p.outranked(own); len(outranked) > 0 {
		report.Notes = append(report.Notes, fmt.Sprintf("%s is already in the config, and its own keys replace the package's %s", name, strings.Join(outranked, ", ")))
	} else if own.Node != nil {
		report.Notes = append(report.Notes, name+" is already in the config, and keeps its own keys")
	}
	if err := session.Show(report); err != nil {
		return Outcome{}, err
	}
	if err := session.gate(ctx, report, fmt.Sprintf("Install %s as %s?", t.Ref(), name)); err != nil {
		return Outcome{}, err
	}
	if err := cmp.Or(c.stage(), d.repin()); err != nil {
		return Outcome{}, err
	}
	if scopes := withScopes(granted(own), p.Manifest); len(scopes) > len(granted(own)) {
		if err := d.set("mcp_allow", edit.Strings(scopes)); err != nil {
			return Outcome{}, err
		}
	}
	if err := d.offer(ctx, p.Manifest.Offers()); err != nil {
		return Outcome{}, err
	}
	return d.Outcome, c.commit(ctx, report.Findings)
}

// outranked lists the package's keys that a table replaces with its own.
func (p *Package) outranked(t table) (keys []string) {
	for _, n := range p.Manifest.Root.Get("harness").Items {
		if t.Get(n.Key) != nil || isPrompt(n.Key) && hasPrompt(t.Node) {
			keys = append(keys, n.Key)
		}
	}
	return keys
}

func isPrompt(key string) bool { return slices.Contains(manifest.PromptKeys, key) }

func hasPrompt(table *tomldoc.Node) bool {
	return slices.ContainsFunc(manifest.PromptKeys, func(key string) bool { return table.Get(key) != nil })
}

// granted is mcp_allow as the table writes it.
func granted(t table) (scopes []string) {
	for _, n := range values(t.Get("mcp_allow")) {
		scopes = append(scopes, n.Text)
	}
	return scopes
}

// withScopes adds the scopes that a package requests.
func withScopes(scopes []string, m *manifest.Manifest) []string {
	scopes = slices.Clone(scopes)
	for _, scope := range m.Requests.MCPAllow {
		if !slices.Contains(scopes, scope) {
			scopes = append(scopes, scope)
		}
	}
	return scopes
}
