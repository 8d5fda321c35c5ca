package stable

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"harness/internal/config"
	"harness/internal/config/edit"
	"harness/internal/config/keys"
	"harness/internal/config/manifest"
	"harness/internal/config/tomldoc"
	"harness/internal/problem"
)

// table is a table of the config as written. The verbs read these and not the loaded config, because they are
// what mends one that does not load for want of a pin.
type table struct {
	*tomldoc.Node                 // nil for one that is yet to be written
	source        manifest.Source // zero without a valid one
}

func (t table) text(key string) string {
	if n := t.Get(key); n != nil {
		return n.Text
	}
	return ""
}

func (s Store) tables(kind string) ([]table, error) {
	return asTables(config.Written(s.Config, kind, s.Layout))
}

func (s Store) glance(kind, word string) ([]table, error) {
	return asTables(config.Glance(s.Config, kind, word, s.Layout))
}

func asTables(nodes []*tomldoc.Node, err error) ([]table, error) {
	tables := make([]table, len(nodes))
	for i, n := range nodes {
		tables[i] = newTable(n)
	}
	return tables, err
}

func newTable(n *tomldoc.Node) table {
	t := table{Node: n}
	t.source, _ = manifest.ParseSource(t.text("source")) // the loader reports a bad one
	return t
}

// sourced lists the harnesses that come from a package. Their tables may lack those under them.
func (s Store) sourced() ([]table, error) {
	tables, err := s.glance("harness", "source")
	return slices.DeleteFunc(tables, func(t table) bool { return t.source.SHA == "" }), err
}

func (s Store) removeTable(path ...string) error {
	file, err := edit.OpenFor(s.Config, path, s.Layout)
	if err != nil {
		return err
	}
	if err := file.RemoveTable(path); err != nil {
		return err
	}
	err = file.Save(s.Layout)
	if _, invalid := errors.AsType[config.Errors](err); invalid {
		return problem.Newf(CodeInUse, "the config would not load without [%s], so nothing was changed: %s", strings.Join(path, "."), explain(err)).
			Fix("first edit what refers to it")
	}
	return err
}

// Uninstall removes the table of a harness that comes from a package, and gives its source. The pin stays.
func (s Store) Uninstall(ctx context.Context, name string, session Session) (string, error) {
	tables, err := s.glance("harness", name)
	if err != nil {
		return "", err
	}
	at := slices.IndexFunc(tables, func(t table) bool { return t.Key == name })
	switch {
	case at < 0:
		return "", s.noHarness(name)
	case tables[at].Get("source") == nil:
		return "", problem.Newf(CodeNotInstalled, "%s has no source, so it did not come from a package", name).Fix("remove its table from the config by hand")
	}
	if err := session.confirm(ctx, fmt.Sprintf("Remove %s, with every key of its table?", name)); err != nil {
		return "", err
	}
	return tables[at].text("source"), s.removeTable("harness", name)
}

func (s Store) noHarness(name string) error {
	tables, err := s.tables("harness")
	if err != nil {
		return err
	}
	var names []string
	for _, t := range tables {
		names = append(names, t.Key)
	}
	return problem.Newf(CodeNotInstalled, "there is no harness %q in the config", name).Fix(keys.Suggest(name, names, "see: harness agent list"))
}
