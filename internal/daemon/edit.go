package daemon

import (
	"context"
	"errors"
	"slices"
	"strings"

	"harness/internal/api"
	"harness/internal/config"
	"harness/internal/config/edit"
	"harness/internal/config/tomldoc"
	"harness/internal/problem"
)

func (d *daemon) routeEdits(s *api.Server) {
	api.ReadTable.Handle(s, d.readTable)
	api.EditTable.Handle(s, d.editTable)
	api.DeleteTable.Handle(s, d.deleteTable)
}

// openTable opens the file that declares a harness or, for a new one, the global file.
func (d *daemon) openTable(name string, create bool) (*edit.File, []string, error) {
	table := []string{"harness", name}
	file, err := edit.OpenFor(d.settings.Config, table, d.Layout)
	switch {
	case err != nil:
		return nil, nil, err
	case create && file.Table(table) != nil:
		return nil, nil, problem.Newf(api.CodeBadRequest, "%s already declares %q", file.Path(), name).Fix("choose another name")
	case !create && file.Table(table) == nil:
		return nil, nil, problem.Newf(api.CodeUnknownHarness, "%s does not declare %q", file.Path(), name)
	}
	return file, table, nil
}

func (d *daemon) readTable(_ context.Context, in api.NameRequest) (api.Table, error) {
	file, table, err := d.openTable(in.Name, false)
	if err != nil {
		return api.Table{}, err
	}
	values := map[string]string{}
	for _, key := range file.Table(table).Items {
		if key.Type != tomldoc.Table {
			values[key.Key] = key.String()
		}
	}
	return api.Table{File: file.Path(), Values: values}, nil
}

func (d *daemon) editTable(ctx context.Context, in api.EditRequest) (api.Edited, error) {
	file, table, err := d.openTable(in.Name, in.Create)
	if err != nil {
		return api.Edited{}, err
	}
	for _, change := range in.Keys {
		if err := editKey(file, table, change); err != nil {
			return api.Edited{}, err
		}
	}
	return d.saveEdit(ctx, file)
}

func editKey(file *edit.File, table []string, change api.KeyEdit) error {
	if len(change.Path) == 0 {
		return problem.New(api.CodeBadRequest, "an edit names no key")
	}
	path, name := slices.Concat(table, change.Path), tomldoc.JoinPath(change.Path...)
	table, key := path[:len(path)-1], path[len(path)-1]
	var now string
	if value := file.Table(table).Get(key); value != nil {
		now = value.String()
	}
	if change.Was != nil && *change.Was != now {
		return problem.Newf(edit.CodeConflict, "%s was changed in %s during the edit", name, file.Path()).Fix("open the harness again")
	}
	if change.Value == "" {
		return file.Unset(table, key)
	}
	parsed, syntax := tomldoc.Parse("value = " + change.Value)
	if syntax != nil || len(parsed.Items) != 1 {
		return problem.Newf(api.CodeBadRequest, "%s: %s is not a TOML value", name, change.Value).Fix("put text in quotes")
	}
	return file.Set(table, key, edit.Of(parsed.Items[0]))
}

func (d *daemon) deleteTable(ctx context.Context, in api.NameRequest) (api.Edited, error) {
	file, table, err := d.openTable(in.Name, false)
	if err != nil {
		return api.Edited{}, err
	}
	for _, profile := range d.currentConfig().Profiles {
		if slices.Contains(profile.Harnesses, in.Name) {
			return api.Edited{}, problem.Newf(api.CodeNotRemovable, "%s is in profile %s", in.Name, profile.Name).Fix("take it out of that profile first")
		}
	}
	if err := file.RemoveTable(table); err != nil {
		return api.Edited{}, err
	}
	return d.saveEdit(ctx, file)
}

func (d *daemon) saveEdit(ctx context.Context, file *edit.File) (api.Edited, error) {
	if err := file.Save(d.Layout); err != nil {
		refusal := problem.From(err)
		if faults, ok := errors.AsType[config.Errors](err); ok {
			refusal.Message = withoutPositions(faults)
		}
		refusal.Hint = "nothing was written"
		return api.Edited{}, refusal
	}
	if err := d.reload(false); err != nil {
		return api.Edited{File: file.Path(), NotApplied: err.Error()}, nil
	}
	return api.Edited{File: file.Path()}, d.fleet.AwaitApplied(ctx)
}

// withoutPositions words the faults of a refused edit, whose lines are in no file.
func withoutPositions(faults config.Errors) string {
	lines := make([]string, len(faults))
	for i, fault := range faults {
		lines[i] = strings.TrimPrefix(fault.Error(), fault.Position()+": ")
	}
	return strings.Join(lines, "\n")
}
