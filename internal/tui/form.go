package tui

import (
	"errors"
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
	busy        string // what it waits for
	touched     bool
}

func newForm(name string, fields []*field) *form {
	for _, field := range fields {
		field.fill("")
	}
	return &form{name: name, fields: fields}
}

func (m *model) create() tea.Cmd {
	f := newForm("", append([]*field{{key: "name", help: "What verbs, units and logs call it."}}, tableFields()...))
	f.fields[1].typed.set(string(config.KindClaudeCode))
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
	f := newForm(r.Name, tableFields())
	f.busy = "reading…"
	m.open(f) // at once, so that what is typed ahead is not taken for the fleet's keys
	return try(m, api.ReadTable, api.NameRequest{Name: r.Name}, func(table api.Table, err error) tea.Cmd {
		if f.busy = ""; err != nil {
			f.close(m)
			return m.complain(err)
		}
		for _, field := range f.fields {
			field.fill(table.Values[field.key])
		}
		return nil
	})
}

func (f *form) close(m *model) {
	if m.page() == f {
		m.closePage()
	}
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
	before := current.typed.value()
	switch key := keyOf(msg); {
	case key == "esc" && f.touched:
		return m.confirm("Discard what you typed?", func() tea.Cmd { m.closePage(); return nil })
	case key == "esc":
		m.closePage()
	case f.busy != "":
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
	if current.typed.value() != before {
		f.touched, f.fault = true, ""
	}
	return nil
}

func (f *form) request() (api.EditRequest, error) {
	request, fields := api.EditRequest{Name: f.name, Create: f.name == ""}, f.fields
	if request.Create {
		request.Name, fields = strings.TrimSpace(fields[0].typed.value()), fields[1:]
		if request.Name == "" || !fields[0].changed() {
			return request, errors.New("fill in name and harness")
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
	f.fault, f.busy = "", "saving…"
	return try(m, api.EditTable, request, func(edited api.Edited, err error) tea.Cmd {
		if f.busy = ""; err != nil {
			f.fault = explain(err)
			return nil
		}
		f.close(m)
		m.selectSoon(request.Name)
		return m.sayEdited("saved "+request.Name+" in ", edited)
	})
}

func (f *form) body(m *model, width, height int) []string {
	note := ui.Faint.Of(f.fields[f.cursor].help)
	if f.fault != "" {
		note = ui.Bad.Of("✖ " + f.fault)
	} else if f.busy != "" {
		note = ui.Busy.Of(f.busy)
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
			rows = append(rows, m.line(width, ui.Faint.Of(" "+cell(field.key, label)+" "), ui.Plain.Of(field.typed.value())))
		}
	}
	return append(rows, below...)
}
