package stable

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"harness/internal/config/edit"
	"harness/internal/config/manifest"
	"harness/internal/config/tomldoc"
)

// row is a change to what a harness does, which only its operator may accept.
type row struct {
	Changed
	harness string
	note    string
	keep    func() error // nil where keeping needs no edit
	take    func() error // likewise
}

func (r row) String() string { return r.harness + ": " + r.Changed.String() + r.note }

// rows lists what moving from the old pin would change for the harness.
func (d *draft) rows(old *manifest.Manifest) (rows []row) {
	own, next := d.table(), d.pkg.Manifest
	for _, c := range changes(old.Root.Get("harness"), next.Root.Get("harness")) {
		r := row{Changed: c, harness: d.Name}
		switch override := own.Get(c.Key); {
		case isPrompt(c.Key) && hasPrompt(own.Node):
			continue
		case override == nil:
			r.keep = func() error { return d.keepValue(c.Key, old) }
		case c.New == "" || c.New == override.String():
			continue
		default:
			r.Old, r.note = override.String(), " (the first is your own key)"
			r.take = func() error { return d.file.Unset(d.path(), c.Key) }
		}
		rows = append(rows, r)
	}
	if offline(old, own) && !offline(next, own) {
		rows = append(rows, row{Changed: Changed{"sandbox.network", "false", "true"}, harness: d.Name, note: " (the package no longer asks to be boxed in)", keep: func() error {
			d.Written = append(d.Written, Choice{Key: "sandbox.network", Value: "false"})
			return d.file.Set(append(d.path(), "sandbox"), "network", edit.Bool(false))
		}})
	}
	scopes := granted(own)
	if own.Get("mcp_allow") == nil {
		scopes = []string{"read"}
	}
	if wanted := withScopes(scopes, next); len(wanted) > len(scopes) {
		rows = append(rows, row{
			Changed: Changed{"mcp_allow", edit.Strings(scopes).String(), edit.Strings(wanted).String()}, harness: d.Name,
			take: func() error { return d.set("mcp_allow", edit.Strings(wanted)) },
		})
	}
	return rows
}

// keepValue writes what the old pin supplied as the table's own key. For a key that it lacked, that is the default.
func (d *draft) keepValue(key string, old *manifest.Manifest) error {
	resolved := old.Resolved()
	if at := slices.IndexFunc(resolved, func(n *tomldoc.Node) bool { return n.Key == key }); at >= 0 {
		return d.set(key, edit.Of(resolved[at]))
	}
	var value edit.Value
	switch d.pkg.supplied(key).Type {
	case tomldoc.Bool:
		value = edit.Bool(key == "quiet")
	case tomldoc.Integer:
		value = edit.Int(0)
	case tomldoc.List:
		value = edit.Strings(nil)
	default:
		value = edit.String("")
	}
	if err := d.try(key, value); err != nil {
		return errCannotKeep
	}
	return d.set(key, value)
}

// review has the operator keep or take each row.
func (d *draft) review(ctx context.Context, rows []row) error {
	for _, r := range rows {
		if isPrompt(r.Key) && hasPrompt(d.table().Node) {
			d.Skipped = append(d.Skipped, Choice{r.Key, r.New, "you kept the old prompt"})
			continue
		}
		if err := d.settle(ctx, r); err != nil {
			return err
		}
	}
	return nil
}

func (d *draft) settle(ctx context.Context, r row) error {
	d.Tell(r.String())
	for {
		answer, err := d.choose(ctx, "[k]eep the old, [t]ake the new, or [Q]uit?", "keep", "take", "quit")
		switch {
		case err != nil:
		case answer == "keep" && r.keep != nil:
			err = r.keep()
		case answer == "take" && r.take != nil:
			err = r.take()
		case answer == "quit" || answer == "":
			err = errDeclined()
		}
		if !errors.Is(err, errCannotKeep) {
			return err
		}
		d.Tell(fmt.Sprintf("%s %v: take it, or quit and stay on the old version", r.Key, err))
	}
}

var errCannotKeep = errors.New("cannot be switched off by a key of the table")
