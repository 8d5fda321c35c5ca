package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"harness/internal/api"
	"harness/internal/ui"
)

func (l *lifecycle) runAll(ctx context.Context, a *app) error {
	spinner := a.spin(l.progress("every harness"))
	defer spinner.Stop()
	var (
		order, pending, warnings []string
		settled                  []api.Harness
		refused                  int
	)
	each := func(p api.Progress) error {
		if p.Done == nil {
			if pending = p.Names; order == nil {
				order = slices.Clone(p.Names)
			}
			spinner.Set(l.progress(settledBar(len(order), pending)))
			return nil
		}
		pending = slices.DeleteFunc(pending, func(name string) bool { return name == p.Done.Harness.Name })
		settled, warnings = append(settled, p.Done.Harness), append(warnings, p.Done.Warnings...)
		spinner.Set(l.progress(settledBar(len(order), pending)))
		if p.Error != nil {
			refused++
		}
		return spinner.Above(func() error { return a.printProgress(p) })
	}
	began := time.Now()
	err := l.persist(ctx, a, func() error {
		if order != nil && len(pending) == 0 {
			return nil // only the stream's end was lost
		}
		return follow(ctx, a, api.All, api.AllRequest{Verb: l.verb, Only: pending, LifecycleRequest: l.request}, each)
	})
	if spinner.Stop(); err != nil {
		return err
	}
	a.warnOnce(warnings)
	switch {
	case a.json:
		err = printJSON(a, inOrder(settled, order))
	case len(order) == 0:
		err = a.nothing("no harnesses", "harness init")
	case a.out.Terminal:
		err = a.out.Line(ui.Faint.Of(fmt.Sprintf("%s %d of %d in %s", l.done, len(settled)-refused, len(order), ui.Duration(time.Since(began)))))
	}
	if err == nil && refused > 0 {
		return exitError{code: exitFailure}
	}
	return err
}

func inOrder(harnesses []api.Harness, names []string) []api.Harness {
	place := make(map[string]int, len(names))
	for i, name := range names {
		place[name] = i
	}
	slices.SortFunc(harnesses, func(x, y api.Harness) int { return place[x.Name] - place[y.Name] })
	return harnesses
}

// settledBar shows how many have settled, and names the first few that have not.
func settledBar(total int, pending []string) string {
	return progressBar(total-len(pending), total, ui.Join(pending[:min(len(pending), 8)]...))
}

func (a *app) printProgress(p api.Progress) error {
	h := &p.Done.Harness
	switch {
	case p.Error != nil && a.errs.Terminal && !a.json:
		return a.errs.Line(ui.Bad.Of("✖ "), ui.Strong.Of(h.Name), ui.Plain.Of("  "+ui.Join(strings.TrimPrefix(p.Error.Message, h.Name+" "), a.hint(p.Error.Hint))))
	case p.Error != nil:
		a.report(p.Error)
		return nil
	case a.json:
		return nil
	}
	return a.out.Line(transitionLine(string(p.Done.From), h, a.out.Terminal)...)
}
