package stable

import (
	"context"
	"errors"
	"path/filepath"

	"harness/internal/config/edit"
	"harness/internal/config/manifest"
	"harness/internal/paths"
	"harness/internal/problem"
)

// Outcome is what an install or an upgrade did to one harness.
type Outcome struct {
	Name     string         `json:"name"`
	File     string         `json:"file"`
	Source   string         `json:"source"`
	Previous string         `json:"previous,omitempty"`
	Written  []Choice       `json:"written,omitempty"`
	Skipped  []Choice       `json:"skipped,omitempty"`
	Env      []manifest.Env `json:"env,omitempty"`
}

// Choice is a key that was written, or one that was not and why.
type Choice struct {
	Key    string `json:"key"`
	Value  string `json:"value,omitempty"`
	Reason string `json:"reason,omitempty"`
}

// change is a pin and the edits that refer to it. Until commit, all of it is in memory or in the scratch directory.
type change struct {
	Store
	Session
	source manifest.Source
	pkg    *Package
	trial  paths.Layout // in which the new pin seems installed
	files  []*edit.File
}

// draft is one harness's part of a change.
type draft struct {
	*change
	Outcome
	file *edit.File
}

func (c *change) draft(name string) (*draft, error) {
	file, err := edit.OpenFor(c.Config, []string{"harness", name}, c.Layout)
	if err != nil {
		return nil, err
	}
	d := &draft{change: c, Name: name, File: file.Path(), Source: c.source.String(), Env: c.pkg.Manifest.Env}
	for _, open := range c.files {
		if open.Path() == file.Path() {
			d.file = open
		}
	}
	if d.file == nil {
		d.file, c.files = file, append(c.files, file)
	}
	d.Previous = d.table().text("source")
	return d, nil
}

func (d *draft) path() []string { return []string{"harness", d.Name} }

func (d *draft) table() table { return newTable(d.file.Table(d.path())) }

func (d *draft) set(key string, value edit.Value) error {
	d.Written = append(d.Written, Choice{Key: key, Value: value.String()})
	return d.file.Set(d.path(), key, value)
}

func (d *draft) repin() error {
	if d.Previous == d.Source {
		return nil
	}
	return d.file.Set(d.path(), "source", edit.String(d.Source))
}

// try gives the errors that setting a key would bring.
func (d *draft) try(key string, value edit.Value) error {
	tried := d.file.Clone()
	if err := tried.Set(d.path(), key, value); err != nil {
		return err
	}
	return tried.CheckSince(d.file, d.trial)
}

// stage builds a state directory that holds the new pin and links to all others, for the config loader to try.
func (c *change) stage() error {
	if c.trial = c.Layout; exists(c.source.Dir(c.Layout)) {
		return nil
	}
	c.trial.State = filepath.Join(c.scratch(), "state")
	pins, err := c.pins()
	for _, pin := range pins {
		err = errors.Join(err, link(pin.Dir(c.Layout), pin.Dir(c.trial)))
	}
	if err != nil {
		return err
	}
	return c.pkg.writeTo(c.source.Dir(c.trial))
}

// commit places the pin, then saves the config. If no file can be saved, it takes the pin away again.
func (c *change) commit(ctx context.Context, findings []Finding) (err error) {
	for _, file := range c.files {
		if err := file.Check(c.trial); err != nil {
			return c.unloadable(err)
		}
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	unused := c.trial != c.Layout
	defer func() {
		if err != nil && unused {
			err = errors.Join(err, c.removePin(c.source))
		}
	}()
	if unused {
		if err := c.place(c.source.Dir(c.trial), c.source); err != nil {
			return err
		}
	}
	if unused || !exists(c.source.Dir(c.Layout)+recordSuffix) {
		if err := c.writeRecord(c.source, findings); err != nil {
			return err
		}
	}
	for _, file := range c.files {
		if err := file.Save(c.Layout); err != nil {
			return err
		}
		unused = false
	}
	return nil
}

func (c *change) unloadable(err error) error {
	hint := "change the harness's own keys, choose another name with --as, or choose another version"
	if len(c.pkg.Manifest.Offers()) > 0 {
		hint = "it may need the keys that it suggests: add --accept-defaults; or " + hint
	}
	return problem.Newf(CodeBadPackage, "the config would not load with %s, so nothing was changed: %s", c.source.Ref(), explain(err)).Fix(hint)
}
