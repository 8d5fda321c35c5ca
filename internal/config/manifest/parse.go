package manifest

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"unicode"

	"harness/internal/config/keys"
	"harness/internal/config/tomldoc"
)

// Parse reads the text of the manifest in dir. The error is an *Error.
func Parse(dir, text string) (*Manifest, error) {
	path := filepath.Join(dir, File)
	root, syntax := tomldoc.Parse(text)
	if syntax != nil {
		return nil, &Error{Path: path, Line: syntax.Line, Message: syntax.Message, Hint: syntax.Hint}
	}
	m := &Manifest{Dir: dir, Text: text, Root: root}
	var c checker
	keys.Decode(c.decoder(), root, m)
	if c.first == nil {
		c.checkPackage(m)
		c.checkHarness(root.Get("harness"))
		c.checkEnv(m)
		c.checkDefaults(root.Get("defaults"))
	}
	if c.first != nil {
		c.first.Path = path
		return nil, c.first
	}
	return m, nil
}

// checker keeps the violation that comes first in the file.
type checker struct{ first *Error }

func (c *checker) decoder() *keys.Decoder {
	return &keys.Decoder{Report: c.report, Expand: insidePackage, Refused: refused}
}

func (c *checker) report(f keys.Fault) {
	if line := cmp.Or(f.Line, f.Node.Line); c.first == nil || line > 0 && line < c.first.Line {
		c.first = &Error{Line: line, Key: tomldoc.JoinPath(f.Node.Path()...), Message: f.Message, Hint: f.Hint}
	}
}

func (c *checker) fail(n *tomldoc.Node, message, hint string) {
	c.report(keys.Fault{Node: n, Message: message, Hint: hint})
}

func insidePackage(path string) (string, error) {
	if !filepath.IsLocal(path) || strings.HasPrefix(path, "~") {
		return "", &keys.Invalid{Message: fmt.Sprintf("%q is outside the package", path), Hint: "write a path relative to " + File}
	}
	return path, nil
}

func refused(n *tomldoc.Node) (message, hint string) {
	switch strings.Join(n.Path(), ".") {
	case "harness.env_file", "harness.secrets_env", "defaults.env_file", "defaults.secrets_env":
		return "is forbidden: a package must not choose which secrets it is given", "name the variables that it needs in [[env]]"
	case "harness.enabled", "defaults.enabled":
		return "is forbidden: a package must not start itself", "remove it"
	case "harness.workdir":
		return "is forbidden: the operator chooses where a package works", "suggest it under [defaults]"
	case "harness.restart", "harness.restart_delay", "harness.operating_hours", "harness.schedule", "harness.triggers":
		return "is forbidden: the operator chooses when a package runs", "suggest it under [defaults]"
	case "env.value", "env.default", "env.example":
		return "is forbidden: a package carries the names of variables, never values", "say what is wanted in description"
	}
	return "", ""
}

func (c *checker) checkPackage(m *Manifest) {
	table := m.Root.Get("package")
	if !IsName(m.Package.Name) {
		c.fail(table.Get("name"), fmt.Sprintf("%q is not a package name", m.Package.Name), NameRule)
	}
	if n := table.Get("license"); n != nil {
		if err := checkLicense(n.Text); err != nil {
			c.fail(n, err.Error(), `write an SPDX expression, such as "MIT" or "Apache-2.0 OR MIT"`)
		}
	}
}

func (c *checker) checkHarness(table *tomldoc.Node) {
	c.refuseVariables(table)
	set := slices.DeleteFunc(slices.Clone(PromptKeys), func(key string) bool { return table.Get(key) == nil })
	if len(set) > 1 {
		c.fail(table.Get(set[1]), "only one prompt may be set, not "+strings.Join(set, " and "), "keep one")
	}
}

func (c *checker) refuseVariables(n *tomldoc.Node) {
	if strings.Contains(n.Text, "${") {
		c.fail(n, "holds ${, and a package must not refer to the operator's variables", "name the variables that it needs in [[env]]")
	}
	for _, item := range n.Items {
		c.refuseVariables(item)
	}
}

func (c *checker) checkEnv(m *Manifest) {
	seen := map[string]bool{}
	for i, env := range m.Env {
		n := m.Root.Get("env").Items[i]
		c.refuseVariables(n)
		switch {
		case !keys.Fits(env.Name, keys.Upper+"_", keys.Upper+keys.Digits+"_"):
			c.fail(n.Get("name"), fmt.Sprintf("%q is not a variable name", env.Name), "use A-Z, 0-9 and _, with no digit first")
		case seen[env.Name]:
			c.fail(n.Get("name"), env.Name+" is listed twice", "remove one")
		case strings.ContainsFunc(env.Description, unicode.IsControl):
			c.fail(n.Get("description"), "holds a line break or a control character", "keep it to one plain line")
		}
		seen[env.Name] = true
	}
}

func (c *checker) checkDefaults(table *tomldoc.Node) {
	if table == nil {
		return
	}
	c.refuseVariables(table)
	if triggers := table.Get("triggers"); triggers != nil {
		for _, n := range triggers.Items {
			kind, name, _ := strings.Cut(n.Text, ".")
			if kind != "webhook" && kind != "channel" && kind != "queue" || !keys.Fits(name, keys.Alphanumeric, keys.Alphanumeric+"_-") {
				c.fail(n, fmt.Sprintf("%q is not a source", n.Text), "write webhook.NAME, channel.NAME or queue.NAME")
			}
		}
	}
}

// Offers lists the keys of [defaults], in the order in which install offers them.
func (m *Manifest) Offers() (offers []*tomldoc.Node) {
	for _, key := range keys.Names(reflect.TypeFor[Defaults]()) {
		if n := m.Root.Get("defaults").Get(key); n != nil {
			offers = append(offers, n)
		}
	}
	return offers
}

// ParseDefault reads what an operator typed in place of an offered value.
func ParseDefault(key, typed string) (*tomldoc.Node, error) {
	table := &tomldoc.Node{Type: tomldoc.Table}
	n := &tomldoc.Node{Key: key, Parent: table, Type: tomldoc.String, Text: strings.TrimSpace(typed)}
	table.Items = []*tomldoc.Node{n}
	switch key {
	case "triggers":
		for source := range strings.SplitSeq(n.Text, ",") {
			n.Items = append(n.Items, &tomldoc.Node{Parent: n, Type: tomldoc.String, Text: strings.TrimSpace(source)})
		}
		n.Type, n.Text = tomldoc.List, ""
	case "catch_up":
		on, err := keys.ParseBool(n.Text)
		if err != nil {
			return nil, err
		}
		n.Type, n.Text = tomldoc.Bool, fmt.Sprint(on)
	case "restart_delay":
		n.Type = tomldoc.Integer
	}
	var c checker
	var parsed Defaults
	keys.Decode(c.decoder(), table, &parsed)
	if c.checkDefaults(table); c.first != nil {
		return nil, errors.New(c.first.Message)
	}
	if parsed.RestartDelay != nil {
		n.Text = fmt.Sprint(*parsed.RestartDelay) // TOML refuses leading zeros
	}
	return n, nil
}
