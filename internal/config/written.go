package config

import (
	"harness/internal/config/tomldoc"
	"harness/internal/paths"
)

// Written lists the tables of one kind, such as "harness", as the global file and its drop-ins spell them. It
// works on a config that does not load, and fails only where a table may have been missed.
func Written(global, table string, l paths.Layout) ([]*tomldoc.Node, error) {
	ld := newLoader(global, nil, l)
	if ld.openGlobal(); len(ld.errors) > 0 {
		return nil, ld.errors
	}
	var nodes []*tomldoc.Node
	for _, d := range ld.declared[table] {
		nodes = append(nodes, d.node)
	}
	return nodes, nil
}
