package tui

import (
	"errors"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"harness/internal/api"
	"harness/internal/config"
	"harness/internal/problem"
	"harness/internal/ui"
)

const labelWidth = 16

// form edits a harness's table. The daemon validates it and writes the file.
type form struct {
	name        string // empty for a new harness, whose first field is its name
	fields      []*field
	cursor, top int
	fault       string
	saving      bool
}

func (m *model) create() tea.Cmd {
	f := &form{fields: append([]*field{{key: "name", help: "What verbs, units and logs call it."}}, tableFields()...)}
	for _, field := range f.fields {
		field.fill("")
	}
	f.fields[1].typed.SetValue(string(config.KindClaudeCode))
	m.open(f)
	return nil
}

func (m *model) edit(r *row) tea.Cmd {
	switch {
	case r.Scratch:
		return m.complain(problem.Newf(api.CodeBadRequest, "%s is a scratchpad, which no file declares", r.Name))
	case r.Project != "":
		return m.complain(problem.Newf(api.CodeBadRequest, "%s belongs to a project", r.Name).Fix("edit the project's harness.toml, then: harness up"))
	}
	f := &form{name: r.Name, fields: tableFields()}
	return ask(m, api.ReadTable, api.NameRequest{Name: r.Name}, func(table api.Table) tea.Cmd {
		for _, field := range f.fields {
			field.fill(table.Values[field.key])
		}
		if m.page() == nil {
			m.open(f)
		}
		return nil
	})
}

func (f *form) title() string {
	if f.name == "" {
		return "new harness"
	}
	return "edit " + f.name
}

func (f *form) hints() []hint {
	hints := []hint{{"↵", "save"}, {"tab ↑↓", "move"}}
	if f.fields[f.cursor].options != nil {
		hints = append(hints, hint{"←→", "choose"})
	}
	return append(hints, hint{"esc", "cancel"})
}

func (f *form) input(m *model, msg tea.Msg) tea.Cmd {
	current := f.fields[f.cursor]
	switch key := keyOf(msg); {
	case f.saving:
	case key == "esc" && slices.ContainsFunc(f.fields, (*field).changed):
		return m.confirm("Discard what you typed?", func() tea.Cmd { m.closePage(); return nil })
	case key == "esc":
		m.closePage()
	case key == "enter", key == "ctrl+s":
		return f.save(m)
	case key == "tab", key == "down":
		f.cursor = (f.cursor + 1) % len(f.fields)
	case key == "shift+tab", key == "up":
		f.cursor = (f.cursor + len(f.fields) - 1) % len(f.fields)
	case key == "right" && current.options != nil:
		current.cycle(1)
	case key == "left" && current.options != nil:
		current.cycle(-1)
	default:
		current.typed.input(msg)
	}
	return nil
}

func (f *form) request() (api.EditRequest, error) {
	request, fields := api.EditRequest{Name: f.name, Create: f.name == ""}, f.fields
	if request.Create {
		request.Name, fields = strings.TrimSpace(fields[0].typed.Value()), fields[1:]
		if request.Name == "" || !fields[0].changed() {
			return request, errors.New("it needs a name and a harness")
		}
	}
	for _, field := range fields {
		edits, err := field.edits()
		if err != nil {
			return request, err
		}
		request.Keys = append(request.Keys, edits...)
	}
	return request, nil
}

func (f *form) save(m *model) tea.Cmd {
	request, err := f.request()
	if err != nil {
		f.fault = err.Error()
		return nil
	}
	if len(request.Keys) == 0 {
		m.closePage()
		return m.say(ui.Plain.Of("nothing was changed"))
	}
	f.fault, f.saving = "", true
	return try(m, api.EditTable, request, func(edited api.Edited, err error) tea.Cmd {
		if f.saving = false; err != nil {
			f.fault = explain(err)
			return nil
		}
		m.closePage()
		m.selectSoon(request.Name)
		return m.sayEdited("saved "+request.Name+" in ", edited)
	})
}

func (f *form) body(m *model, width, height int) []string {
	note := ui.Faint.Of(f.fields[f.cursor].help)
	if f.fault != "" {
		note = ui.Bad.Of("✖ " + f.fault)
	} else if f.saving {
		note = ui.Busy.Of("saving…")
	}
	below := m.paragraph(note, width, max(height/3, height-len(f.fields)-1))
	if height > len(f.fields)+len(below) {
		below = append([]string{""}, below...)
	}
	height = max(1, height-len(below))
	f.top = reveal(f.top, f.cursor, height, len(f.fields))
	var rows []string
	for i := f.top; i < min(f.top+height, len(f.fields)); i++ {
		field, label := f.fields[i], min(labelWidth, width/3)
		if i == f.cursor {
			rows = append(rows, m.line(label+2, marker(true), ui.Accent.Of(cell(field.key, label)))+field.typed.view(width-label-3))
		} else {
			rows = append(rows, m.line(width, ui.Faint.Of(" "+cell(field.key, label)+" "), ui.Plain.Of(field.typed.Value())))
		}
	}
	return append(rows, below...)
}
