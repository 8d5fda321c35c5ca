package config

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"harness/internal/config/keys"
	"harness/internal/config/manifest"
	"harness/internal/config/tomldoc"
)

var update = flag.Bool("update", false, "rewrite the key tables in docs/configuration.md")

func TestDocsListEveryKey(t *testing.T) {
	const page = "../../docs/configuration.md"
	before := must(os.ReadFile(page))
	listed := map[string]bool{}
	block := regexp.MustCompile(`(?s)<!-- keys (\S+) (?:(\w+)\.\.(\w+) )?-->\n.*?<!-- end -->`)
	after := block.ReplaceAllStringFunc(string(before), func(old string) string {
		match := block.FindStringSubmatch(old)
		marker, _, _ := strings.Cut(old, "\n")
		text := marker + "\n| Key | Value | Default | Meaning |\n|---|---|---|---|\n"
		for _, k := range keysBetween(match[1], match[2], match[3]) {
			if listed[match[1]+"."+k.Name] = true; k.Form != keys.Table {
				text += docRow(k)
			}
		}
		return text + "<!-- end -->"
	})
	if *update {
		check(os.WriteFile(page, []byte(after), 0o644))
	} else if after != string(before) {
		t.Error("the key tables are out of date; run: go test ./internal/config -run TestDocs -update")
	}
	for _, table := range tables() {
		for _, k := range keys.Of(table.keys) {
			if table.doc != noEffect && k.Form != keys.Table && !listed[table.name+"."+k.Name] {
				t.Errorf("%s.%s is in no table of the page", table.name, k.Name)
			}
		}
	}
}

func keysBetween(path, first, last string) []keys.Key {
	name, inner, _ := strings.Cut(path, ".")
	list := keys.Of(tables()[slices.IndexFunc(tables(), func(t table) bool { return t.name == name })].keys)
	index := func(name string) int { return slices.IndexFunc(list, func(k keys.Key) bool { return k.Name == name }) }
	if inner != "" {
		list = keys.Of(list[index(inner)].Item())
	}
	if first != "" {
		list = list[index(first) : index(last)+1]
	}
	return list
}

func docRow(k keys.Key) string {
	value := string(k.Form)
	switch {
	case len(k.Enum) > 0:
		value = "`" + strings.Join(k.Enum, "`, `") + "`"
	case k.Is("path"):
		value = "path"
	case k.Max != "" && k.Min != "":
		value += fmt.Sprintf(", %s to %s", k.Min, k.Max)
	case k.Min != "" && k.Min != "0":
		value += ", " + k.Min + " or more"
	}
	switch {
	case k.Is("single"):
		value += ", or a list"
	case k.Type.Kind() == reflect.Slice:
		value = "list: " + value
	case k.Type.Kind() == reflect.Map:
		value = "table: " + value
	}
	preset := ""
	if k.Is("required") {
		preset = "required"
	} else if k.Default != "" {
		preset = "`" + k.DefaultLiteral() + "`"
	} else if k.Type.Kind() == reflect.Bool {
		preset = "`false`"
	}
	doc := regexp.MustCompile(`\{\{.*?}}|\S*[{\[*~$]\S*[^\s.,:]`).ReplaceAllString(k.Doc, "`$0`")
	if k.Env != "" {
		doc += " `HARNESS_" + k.Env + "`"
	}
	if k.Flag != "" {
		doc += ", `--" + k.Flag + "`"
	}
	return fmt.Sprintf("| `%s` | %s | %s | %s |\n", k.Name, value, preset, doc)
}

// TestExamplesLoad loads each TOML example that ships. It supplies the files and secrets that an example names.
func TestExamplesLoad(t *testing.T) {
	uncommented := regexp.MustCompile(`(?m)^# (\[|\w+ = )`).ReplaceAllString(Starter(), "$1")
	examples := map[string]string{"starter": Starter(), "starter, uncommented": uncommented}
	fenced := regexp.MustCompile("(?ms)^ *```toml\n(.*?)^ *```")
	for _, root := range []string{"../../docs", "../../packaging", "../../README.md"} {
		check(filepath.WalkDir(root, func(path string, entry fs.DirEntry, _ error) error {
			switch {
			case entry == nil:
			case strings.HasPrefix(filepath.Base(path), "harness") && filepath.Ext(path) == ".toml":
				examples[path] = string(must(os.ReadFile(path)))
			case filepath.Ext(path) == ".md":
				for i, match := range fenced.FindAllStringSubmatch(string(must(os.ReadFile(path))), -1) {
					examples[fmt.Sprintf("%s, example %d", path, i+1)] = match[1]
				}
			}
			return nil
		}))
	}
	if len(examples) < 5 {
		t.Fatalf("found only %d examples", len(examples))
	}
	for name, text := range examples {
		if err := loadExample(newWorld(t), text); err != nil {
			t.Errorf("%s:\n%v", name, err)
		}
	}
}

func loadExample(w world, text string) error {
	root, syntax := tomldoc.Parse(text)
	switch {
	case syntax != nil:
		return errors.New(syntax.Message)
	case root.Get("package") != nil:
		_, err := manifest.Parse(w.Home, text)
		return err
	case root.Get("flow") != nil || root.Get("suite") != nil || root.Get("task") != nil:
		return nil // another format, which its own package tests
	}
	secrets := "UNUSED=1\n"
	for _, match := range regexp.MustCompile(`\$\{(\w+)}`).FindAllStringSubmatch(text, -1) {
		secrets += match[1] + "=whsec_" + strings.Repeat("A", 32) + "\n"
	}
	w.write("example/file", secrets)
	text = regexp.MustCompile(`(?m)^(\s*(?:env_file|\w*prompt\w*_file|mcp_config)\s*=\s*)"[^"]*"`).ReplaceAllString(text, `$1"~/example/file"`)
	text = regexp.MustCompile(`(?m)^(harness_d\s*=\s*)"[^"]*"`).ReplaceAllString(text, `$1"~/example"`)
	for _, match := range regexp.MustCompile(`source\s*=\s*"([^"]*)"`).FindAllStringSubmatch(text, -1) {
		if source, err := manifest.ParseSource(match[1]); err == nil {
			w.install(source, "[harness]\nharness = 'claude-code'\nprompt = 'p'\n")
		}
	}
	if root.Get("project") != nil {
		_, err := (*Config)(nil).LoadProject(w.write("app/harness.toml", text), w.Layout)
		return err
	}
	_, err := w.load(text)
	return err
}

func TestJSONSchema(t *testing.T) {
	type schema struct {
		Type, Description    string
		Enum, Required       []string
		Default              json.RawMessage
		Properties           map[string]schema
		Definitions          map[string]schema
		AdditionalProperties json.RawMessage
	}
	var root schema
	check(json.Unmarshal(must(JSONSchema()), &root))
	harness := root.Definitions["harness"]
	equal(t, len(harness.Properties), len(keys.Of(reflect.TypeFor[Harness]())))
	equal(t, string(harness.AdditionalProperties), "false")
	equal(t, harness.Properties["on_overlap"].Enum, []string{"skip", "queue", "replace"})
	equal(t, string(harness.Properties["timeout"].Default), `"1h"`)
	equal(t, harness.Properties["limits"].Properties["tasks_max"].Type, "integer")
	equal(t, root.Properties["notify"].Required, []string{"command"})
}
