package stable

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"harness/internal/config/tomldoc"
	"harness/internal/problem"
)

// Targets lists each package that a harness of the global config comes from.
func (s Store) Targets() (targets []Target, err error) {
	tables, err := s.sourced()
	for _, t := range tables {
		if target := (Target{Stable: t.source.Stable, Package: t.source.Package}); !slices.Contains(targets, target) {
			targets = append(targets, target)
		}
	}
	return targets, err
}

// upgrade is a harness on its way from an old pin.
type upgrade struct {
	*draft
	old  *Package
	rows []row
}

// Upgrade moves every harness that comes from a package to another version. It gives nothing if all are there.
func (s Store) Upgrade(ctx context.Context, t Target, session Session) ([]Outcome, error) {
	unlock, err := s.lock(ctx)
	if err != nil {
		return nil, err
	}
	defer unlock()
	tables, err := s.sourced()
	if err != nil {
		return nil, err
	}
	if tables = slices.DeleteFunc(tables, func(own table) bool { return own.source.Ref() != t.Ref() }); len(tables) == 0 {
		return nil, problem.Newf(CodeNotInstalled, "no harness comes from %s", t.Ref()).Fix("run: harness agent install " + t.Ref())
	}
	source, p, err := s.open(ctx, t)
	if err != nil {
		return nil, err
	}
	if tables = slices.DeleteFunc(tables, func(own table) bool { return own.source == source }); len(tables) == 0 {
		return nil, nil
	}
	c := &change{Store: s, Session: session, source: source, pkg: p}
	report := p.report(source)
	upgrades, err := c.plan(ctx, tables, report)
	if err != nil {
		return nil, err
	}
	if err := c.approve(ctx, upgrades, report); err != nil {
		return nil, err
	}
	if err := c.stage(); err != nil {
		return nil, err
	}
	var outcomes []Outcome
	for _, u := range upgrades {
		if err := u.apply(ctx); err != nil {
			return nil, err
		}
		outcomes = append(outcomes, u.Outcome)
	}
	if err := c.commit(ctx, report.Findings); err != nil {
		return nil, err
	}
	return outcomes, nil
}

// plan compares each harness's pin with the new one, and adds the differences to the report.
func (c *change) plan(ctx context.Context, tables []table, report *Report) (upgrades []upgrade, err error) {
	olds := map[string]*Package{}
	for _, own := range tables {
		from := own.source
		if olds[from.SHA] == nil {
			if _, olds[from.SHA], err = c.open(ctx, Target{from.Stable, from.Package, from.SHA}); err != nil {
				return nil, fmt.Errorf("read the version that %s has now: %w", own.Key, err)
			}
			report.Diffs = append(report.Diffs, compare(from.SHA, olds[from.SHA], c.pkg))
			markNew(report.Findings, olds[from.SHA].Scan())
		}
		d, err := c.draft(own.Key)
		if err != nil {
			return nil, err
		}
		old := olds[from.SHA]
		old.Manifest.Dir = from.Dir(c.Layout)
		report.Offline = report.Offline && offline(c.pkg.Manifest, d.table())
		upgrades = append(upgrades, upgrade{d, old, d.rows(old.Manifest)})
	}
	return upgrades, nil
}

func (c *change) approve(ctx context.Context, upgrades []upgrade, report *Report) error {
	if err := cmp.Or(c.Show(report), c.blocked(report)); err != nil {
		return err
	}
	var rows []row
	var names []string
	for _, u := range upgrades {
		rows, names = append(rows, u.rows...), append(names, u.Name)
	}
	if len(rows) > 0 && !c.attended() {
		return problem.Newf(CodeNeedsReview, "this upgrade changes what runs, so it needs a review:%s", itemize(rows)).
			Fix("run it on a terminal without --yes, and keep or take each change")
	}
	return c.gate(ctx, report, fmt.Sprintf("Move %s to %s@%s?", strings.Join(names, ", "), report.Ref, Short(report.SHA)))
}

func (u upgrade) apply(ctx context.Context) error {
	if err := u.repin(); err != nil {
		return err
	}
	if err := u.review(ctx, u.rows); err != nil {
		return err
	}
	before, after := u.old.Manifest, u.pkg.Manifest
	for _, n := range before.Offers() {
		if after.Root.Get("defaults").Get(n.Key) == nil {
			u.Skipped = append(u.Skipped, Choice{n.Key, n.String(), "the package no longer suggests it, which changes nothing"})
		}
	}
	return u.offer(ctx, slices.DeleteFunc(after.Offers(), func(n *tomldoc.Node) bool {
		return literal(before.Root.Get("defaults").Get(n.Key)) == n.String()
	}))
}
