package keys

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"harness/internal/config/tomldoc"
	"harness/internal/schedule"
)

// Fault is something wrong with a node.
type Fault struct {
	Node          *tomldoc.Node
	Line, Column  int // set when the fault lies at one place inside a string
	Message, Hint string
}

// Decoder fills structs from tables, and reports every fault.
type Decoder struct {
	Report  func(Fault)
	Expand  func(path string) (string, error)              // for keys that are paths; may be nil
	Refused func(key *tomldoc.Node) (message, hint string) // a better word on an unknown key, or ""; may be nil
}

// Decode sets the keys that table holds. The rest of into is left as it is.
func Decode[T any](d *Decoder, table *tomldoc.Node, into *T) {
	d.table(table, reflect.ValueOf(into).Elem())
}

func (d *Decoder) fault(n *tomldoc.Node, message, hint string) {
	d.Report(Fault{Node: n, Message: message, Hint: hint})
}

// IsTable reports n if it is not a table.
func (d *Decoder) IsTable(n *tomldoc.Node) bool {
	if n.Type != tomldoc.Table {
		d.fault(n, fmt.Sprintf("must be a table, not %s", n.Type), fmt.Sprintf("put its keys under [%s]", tomldoc.JoinPath(n.Path()...)))
	}
	return n.Type == tomldoc.Table
}

func (d *Decoder) table(n *tomldoc.Node, into reflect.Value) {
	if !d.IsTable(n) {
		return
	}
	list := Of(into.Type())
	for _, item := range n.Items {
		if k := find(list, item.Key); k != nil {
			d.value(k, item, k.In(into))
		} else {
			d.unknown(item, into.Type())
		}
	}
	for i := range list {
		if k := &list[i]; k.required && n.Get(k.Name) == nil {
			hint := "add it"
			if len(k.Enum) > 0 {
				hint = "set it to " + OneOf(k.Enum)
			}
			d.fault(n, fmt.Sprintf("needs the key %s", k.Name), hint)
		}
	}
}

func find(list []Key, name string) *Key {
	for i := range list {
		if list[i].Name == name {
			return &list[i]
		}
	}
	return nil
}

func (d *Decoder) unknown(n *tomldoc.Node, table reflect.Type) {
	if d.Refused != nil {
		if message, hint := d.Refused(n); message != "" {
			d.fault(n, message, hint)
			return
		}
	}
	for _, k := range Of(table) {
		if k.Form == Table && k.Type.Kind() != reflect.Map && find(Of(k.Item()), n.Key) != nil {
			d.fault(n, "unknown key", fmt.Sprintf("it belongs under [%s]", tomldoc.JoinPath(append(n.Parent.Path(), k.Name)...)))
			return
		}
	}
	names, fallback := Names(table), "remove it"
	if len(names) <= 10 {
		fallback = "use " + OneOf(names)
	}
	d.fault(n, "unknown key", Suggest(n.Key, names, fallback))
}

func (d *Decoder) value(k *Key, n *tomldoc.Node, into reflect.Value) {
	switch kind := into.Kind(); {
	case kind == reflect.Slice:
		d.list(k, n, into)
	case kind == reflect.Map:
		d.mapping(k, n, into)
	case k.Form != Table:
		d.scalar(k, n, into)
	default:
		if kind == reflect.Pointer {
			into.Set(reflect.New(k.Item()))
			into = into.Elem()
		}
		if into.IsZero() {
			setDefaults(into)
		}
		d.table(n, into)
	}
}

func (d *Decoder) list(k *Key, n *tomldoc.Node, into reflect.Value) {
	items := n.Items
	switch {
	case n.Type == tomldoc.String && k.Is("single"):
		items = []*tomldoc.Node{n}
	case n.Type != tomldoc.List:
		hint := `write it like ["one", "two"]`
		if k.Form == Table {
			hint = fmt.Sprintf("start each entry with [[%s]]", tomldoc.JoinPath(n.Path()...))
		}
		d.fault(n, fmt.Sprintf("must be a list, not %s", n.Type), hint)
		return
	case len(items) == 0 && k.Is("filled"):
		d.fault(n, "must not be an empty list", "add an entry, or remove the key")
	}
	into.Set(reflect.MakeSlice(k.Type, len(items), len(items)))
	seen := map[string]bool{}
	for i, item := range items {
		d.value(k, item, into.Index(i))
		if k.Is("unique") {
			if seen[item.Text] {
				d.fault(item, fmt.Sprintf("lists %q twice", item.Text), "remove one")
			}
			seen[item.Text] = true
		}
	}
}

func (d *Decoder) mapping(k *Key, n *tomldoc.Node, into reflect.Value) {
	if !d.IsTable(n) {
		return
	}
	into.Set(reflect.MakeMapWithSize(k.Type, len(n.Items)))
	for _, item := range n.Items {
		if k.Is("variables") && !Fits(item.Key, Lower+Upper+"_", Alphanumeric+"_") {
			d.fault(item, "is not a variable name", "use letters, digits and _, with no digit first")
		}
		value := reflect.New(k.Type.Elem()).Elem()
		d.value(k, item, value)
		into.SetMapIndex(reflect.ValueOf(item.Key), value)
	}
}

func (d *Decoder) scalar(k *Key, n *tomldoc.Node, into reflect.Value) {
	if types, wanted := k.Form.written(); !slices.Contains(types, n.Type) {
		d.fault(n, fmt.Sprintf("must be %s, not %s", wanted, n.Type), k.retype(n))
		return
	}
	err := k.Set(into, n.Text)
	if err == nil && d.Expand != nil && k.Is("path") && n.Text != "" {
		var path string
		path, err = d.Expand(n.Text)
		into.SetString(path)
	}
	if err != nil {
		d.Report(Explain(n, err))
	}
}

// Explain turns the error of a node's value into a fault, at its place inside the string where it has one.
func Explain(n *tomldoc.Node, err error) Fault {
	f := Fault{Node: n, Message: err.Error()}
	if invalid, ok := errors.AsType[*Invalid](err); ok {
		f.Hint = invalid.Hint
	} else if inside, ok := errors.AsType[*schedule.Error](err); ok {
		letters := []rune(n.Text)
		f.Hint = inside.Hint
		if f.Line, f.Column = n.Locate(len(string(letters[:min(inside.Column-1, len(letters))]))); f.Column > 0 {
			f.Message = inside.Message
		}
	}
	return f
}

// retype says how to fix a value that has the right content in the wrong TOML type.
func (k *Key) retype(n *tomldoc.Node) string {
	switch {
	case n.Type == tomldoc.Integer && k.Form == Duration:
		return fmt.Sprintf(`for seconds, write "%ss"`, n.Text)
	case n.Type == tomldoc.Integer && k.Form == Percent:
		return `one whole core is "100%"`
	case n.Type == tomldoc.String && k.Form == Bool:
		return "write true or false, with no quotes"
	case n.Type == tomldoc.String:
		return "write the number alone, with no quotes"
	case n.Type != tomldoc.List && n.Type != tomldoc.Table && k.Form == Text:
		return "put it in quotes"
	case n.Type == tomldoc.Table && strings.TrimSpace(n.Key) != "":
		return "if the name has a dot in it, put the name in quotes"
	}
	return ""
}
