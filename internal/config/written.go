package config

import (
	"slices"

	"harness/internal/config/tomldoc"
	"harness/internal/paths"
)

// Written lists the tables of one kind, such as "harness", as the global file and its drop-ins spell them. It
// works on a config that does not load, and fails only where a table may have been missed.
func Written(global, table string, l paths.Layout) ([]*tomldoc.Node, error) {
	return newLoader(global, nil, l).written(table)
}

// Glance is Written for a listing, which should not pay for a large fleet. It parses only the sections that
// have word as a key or in their header, so it may leave out any other table, and miss a mistake in one.
func Glance(global, table, word string, l paths.Layout) ([]*tomldoc.Node, error) {
	ld := newLoader(global, nil, l)
	ld.only = word
	if nodes, err := ld.written(table); err == nil {
		return nodes, nil
	}
	return Written(global, table, l) // a part may be wrong where the whole is not
}

func (ld *loader) written(table string) (nodes []*tomldoc.Node, err error) {
	if ld.openGlobal(); len(ld.errors) > 0 {
		return nil, ld.errors
	}
	for _, d := range ld.declared[table] {
		nodes = append(nodes, d.node)
	}
	return nodes, nil
}

// LoadHost reads one [host.NAME] table without the rest. Only Load can say that there is none, or what is wrong with it.
func LoadHost(global, name string, l paths.Layout) (_ Host, found bool) {
	ld := newLoader(global, nil, l)
	ld.only = name
	ld.openGlobal()
	d, declared := ld.names["host."+name]
	if !declared {
		return Host{}, false
	}
	ld.doc = d.doc
	ld.loadHost(d.node)
	return ld.config.Hosts[0], len(ld.errors) == 0
}

// Declares finds the file that declares a named table, such as harness "web", also in a config that does
// not load. It is the global file when none does.
func Declares(global, table, name string, l paths.Layout) string {
	ld := newLoader(global, nil, l)
	ld.only = name
	ld.openGlobal()
	if d, ok := ld.names[table+"."+name]; ok {
		return d.doc.path
	}
	return ld.config.Path
}

// IsDropIn reports whether the global file reads path as a drop-in.
func IsDropIn(global, path string, l paths.Layout) bool {
	ld := newLoader(global, nil, l)
	ld.only = "server"
	return ld.open(ld.config.Path, globalFile) && slices.ContainsFunc(ld.findDropIns(), func(file string) bool { return SameFile(file, path) })
}
