package tui

import (
	"fmt"
	"slices"
	"strings"

	"github.com/anmitsu/go-shlex"

	"harness/internal/api"
	"harness/internal/config"
	"harness/internal/config/tomldoc"
	"harness/internal/ui"
)

// syntax is how a field's text stands for a TOML value.
type syntax uint8

const (
	asText  syntax = iota
	asWords        // a list, as a shell would split it
	asTOML         // the value as the file has it
	asKeys         // any number of KEY = VALUE
)

// field is one key of a harness's table.
type field struct {
	key, help string
	syntax    syntax
	options   []string // for the arrow keys
	typed     *textField
	was       string // as TOML, or empty for an absent key
	initial   string // as text
}

func tableFields() []*field {
	var kinds []string
	for _, kind := range config.Kinds() {
		kinds = append(kinds, string(kind))
	}
	return []*field{
		{key: "harness", help: "What to run: an agent, generic (sh with args), command (argv), or an [adapter].", options: kinds},
		{key: "description", help: "Free text for listings."},
		{key: "args", help: "Arguments after the kind's program, quoted as in a shell.", syntax: asWords},
		{key: "argv", help: "For command: the program and its arguments, quoted as in a shell.", syntax: asWords},
		{key: "workdir", help: "The working directory. By default, the home directory."},
		{key: "model", help: "The model that the agent is asked to use."},
		{key: "prompt", help: "A prompt makes it a one-shot."},
		{key: "schedule", help: "A cron expression, such as 0 9 * * 1-5, makes it a job."},
		{key: "operating_hours", help: "When it may run, such as Mon-Fri 09:00-17:00."},
		{key: "restart", help: "When to start it again after an exit.", options: []string{"", "always", "on-failure", "unless-stopped", "no"}},
		{key: "enabled", help: "Start it when it is first seen.", syntax: asTOML, options: []string{"", "true", "false"}},
		{key: "other keys", help: `Any other keys, as TOML with commas between: timeout = "2h", limits.memory_max = "4G"`, syntax: asKeys},
	}
}

// fill shows a value. One that plain text would not give back exactly, such as a prompt of several lines, is shown as TOML.
func (f *field) fill(value string) {
	f.was, f.initial = value, value
	if root, fault := tomldoc.Parse("value = " + value); fault == nil && f.syntax != asTOML {
		node := root.Get("value")
		text := node.Text
		if f.syntax == asWords {
			var words []string
			for _, word := range node.Items {
				words = append(words, word.Text)
			}
			text = config.ShellLine(words)
		}
		if back, err := f.toTOML(text); err == nil && back == value && text == ui.Clean(text) {
			f.initial = text
		} else {
			f.syntax, f.help = asTOML, f.help+" Written as TOML."
		}
	}
	f.typed = newTextField(f.initial)
	f.initial = f.typed.value()
}

func (f *field) toTOML(text string) (string, error) {
	switch {
	case strings.TrimSpace(text) == "":
		return "", nil
	case f.syntax == asText:
		return tomldoc.Quote(text), nil
	case f.syntax == asTOML:
		return text, nil
	}
	words, err := shlex.Split(text, true)
	if err != nil {
		return "", fmt.Errorf("%s: a quote is not closed, or a backslash ends the line", f.key)
	}
	for i, word := range words {
		words[i] = tomldoc.Quote(word)
	}
	return "[" + strings.Join(words, ", ") + "]", nil
}

func (f *field) changed() bool { return f.typed.value() != f.initial }

// edits is what the field changes. A field that was left alone changes nothing, not even a spelling.
func (f *field) edits() ([]api.KeyEdit, error) {
	if !f.changed() {
		return nil, nil
	}
	if f.syntax != asKeys {
		value, err := f.toTOML(f.typed.value())
		return []api.KeyEdit{{Path: []string{f.key}, Value: value, Was: &f.was}}, err
	}
	root, fault := tomldoc.Parse("keys = {" + f.typed.value() + "}")
	if fault != nil {
		return nil, fmt.Errorf("%s: %s; write KEY = VALUE, with text in quotes", f.key, fault.Message)
	}
	return leaves(root.Get("keys")), nil
}

// leaves sets each key by itself, so that the rest of its sub-table stays.
func leaves(table *tomldoc.Node) (edits []api.KeyEdit) {
	for _, key := range table.Items {
		if key.Type == tomldoc.Table && len(key.Items) > 0 {
			edits = append(edits, leaves(key)...)
		} else {
			edits = append(edits, api.KeyEdit{Path: key.Path()[1:], Value: key.String()})
		}
	}
	return edits
}

func (f *field) cycle(step int) {
	at := slices.Index(f.options, f.typed.value())
	f.typed.set(f.options[(at+step+len(f.options))%len(f.options)])
}
