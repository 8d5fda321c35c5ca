// Package tomldoc reads TOML into a tree that keeps the order and the position of every key.
package tomldoc

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/BurntSushi/toml"
)

// Type is a TOML type, named as messages name it.
type Type string

// The types.
const (
	String  Type = "a string"
	Integer Type = "an integer"
	Float   Type = "a decimal number"
	Bool    Type = "a boolean"
	Time    Type = "a date or time"
	List    Type = "a list"
	Table   Type = "a table"
)

// Node is a value.
type Node struct {
	Key    string // empty for the root and for a list's items
	Parent *Node
	Line   int
	Type   Type
	Text   string  // a string's value, or a number or boolean written out
	Items  []*Node // of a list or a table, in order

	source     *string
	start, end int              // of the value in source; end is 0 for a table with a header
	byKey      map[string]*Node // only in large tables
	headers    int              // of a list of tables: how many have been placed
}

// SyntaxError is text that is not TOML.
type SyntaxError struct {
	Line, Column  int
	Message, Hint string
}

// Parse reads text. CRLF reads as LF, in multi-line strings too.
func Parse(text string) (*Node, *SyntaxError) {
	text = strings.ReplaceAll(strings.TrimPrefix(text, "\uFEFF"), "\r\n", "\n")
	// The library recurses without limit.
	for e := range Scan(text) {
		if e.tooDeep {
			return nil, &SyntaxError{Line: e.Line, Message: fmt.Sprintf("nested more than %d deep", MaxDepth), Hint: "check the brackets"}
		}
	}
	var decoded map[string]any
	if _, err := toml.Decode(text, &decoded); err != nil {
		return nil, explain(text, err)
	}
	root := convert(decoded, "", nil)
	for e := range Scan(text) {
		root.place(e, &text)
	}
	root.settle()
	return root, nil
}

func explain(text string, err error) *SyntaxError {
	parse, ok := errors.AsType[toml.ParseError](err)
	if !ok {
		return &SyntaxError{Line: 1, Message: err.Error()}
	}
	e := &SyntaxError{Line: max(parse.Position.Line, 1), Column: parse.Position.Col, Message: parse.Message}
	var line string
	if at := parse.Position.Start; at >= 0 && at <= len(text) {
		start := strings.LastIndexByte(text[:at], '\n') + 1
		line, _, _ = strings.Cut(text[start:], "\n")
		e.Line, e.Column = strings.Count(text[:at], "\n")+1, utf8.RuneCountInString(text[start:at])+1
	}
	switch has := func(words string) bool { return strings.Contains(e.Message, words) }; {
	case has("already been defined"), has("already created"):
		e.Hint = "remove or rename one of the two"
	case has("UTF-8"), has("NULL"):
		e.Hint = "save the file as UTF-8"
	case has("0x0d"):
		e.Hint = "save the file with LF or CRLF line ends"
	case has("escape"), has("hexadecimal"):
		e.Hint = `double the backslash, or put the text in 'single quotes'`
	case strings.ContainsAny(line, "“”‘’\u00a0"):
		e.Hint = `replace typographic quotes and no-break spaces with plain ones`
	case has("newlines"), has("unexpected EOF; expected"):
		e.Hint = `close the quote or bracket; text of several lines goes between """ and """`
	case strings.HasPrefix(strings.TrimSpace(line), "["):
		e.Hint = `write a header like [harness.my-agent]; quote a name with other characters, as in [harness."my agent"]`
	default:
		e.Hint = `write key = value, with text in quotes, true and false in lower case, and commas between list items`
	}
	return e
}

func convert(value any, key string, parent *Node) *Node {
	n := &Node{Key: key, Parent: parent}
	switch v := value.(type) {
	case string:
		n.Type, n.Text = String, v
	case int64:
		n.Type, n.Text = Integer, strconv.FormatInt(v, 10)
	case float64:
		n.Type, n.Text = Float, strconv.FormatFloat(v, 'g', -1, 64)
	case bool:
		n.Type, n.Text = Bool, strconv.FormatBool(v)
	case []any:
		n.Type = List
		for _, item := range v {
			n.Items = append(n.Items, convert(item, "", n))
		}
	case []map[string]any:
		n.Type = List
		for _, item := range v {
			n.Items = append(n.Items, convert(item, "", n))
		}
	case map[string]any:
		n.Type, n.Items = Table, make([]*Node, 0, len(v))
		for key, item := range v {
			n.Items = append(n.Items, convert(item, key, n))
		}
		if len(v) > 32 {
			n.byKey = make(map[string]*Node, len(v))
			for _, item := range n.Items {
				n.byKey[item.Key] = item
			}
		}
	default:
		n.Type = Time
	}
	return n
}

// place gives the entry's position to its node, and to the tables above it that have none yet.
func (n *Node) place(e Entry, source *string) {
	for i, key := range e.Path {
		if n = n.Get(key); n == nil {
			return
		}
		if n.Line == 0 {
			n.Line, n.start = e.Line, e.Start
		}
		last := i == len(e.Path)-1
		if last && !e.Header {
			n.source, n.start, n.end = source, e.ValueStart, e.ValueEnd
		} else if n.Type == List {
			if last {
				n.headers++
			}
			if n.headers == 0 || n.headers > len(n.Items) {
				return
			}
			n = n.Items[n.headers-1]
			n.Line = cmp.Or(n.Line, e.Line)
		}
	}
}

// settle orders the keys, and lends a position to what is inside lists.
func (n *Node) settle() {
	for _, item := range n.Items {
		if item.Line == 0 {
			item.Line, item.source, item.start, item.end = n.Line, n.source, n.start, n.end
		}
		item.settle()
	}
	if n.Type == Table {
		slices.SortFunc(n.Items, func(a, b *Node) int { return cmp.Or(a.start-b.start, strings.Compare(a.Key, b.Key)) })
	}
}

// Get finds a table's key. It gives nil for a key that is absent, and on a nil node.
func (n *Node) Get(key string) *Node {
	if n == nil || n.Type != Table {
		return nil
	}
	if n.byKey != nil {
		return n.byKey[key]
	}
	for _, item := range n.Items {
		if item.Key == key {
			return item
		}
	}
	return nil
}

// Path is the keys from the root down to n.
func (n *Node) Path() []string {
	switch {
	case n.Parent == nil:
		return nil
	case n.Parent.Type == List:
		return n.Parent.Path()
	}
	return append(n.Parent.Path(), n.Key)
}

// Locate finds a byte of a string's value in the file. Escapes can defeat it: the column is then 0.
func (n *Node) Locate(offset int) (line, column int) {
	if n.source == nil || offset > len(n.Text) {
		return n.Line, 0
	}
	at := strings.Index((*n.source)[n.start:n.end], n.Text)
	if at < 0 {
		return n.Line, 0
	}
	if n.Text == "" {
		at = 1
	}
	before := (*n.source)[:n.start+at+offset]
	return strings.Count(before, "\n") + 1, utf8.RuneCountInString(before[strings.LastIndexByte(before, '\n')+1:]) + 1
}

// String writes the value as TOML, on one line. Equal values give equal text.
func (n *Node) String() string {
	items := make([]string, len(n.Items))
	for i, item := range n.Items {
		if items[i] = item.String(); n.Type == Table {
			items[i] = JoinPath(item.Key) + " = " + items[i]
		}
	}
	switch n.Type {
	case String:
		return Quote(n.Text)
	case List:
		return "[" + strings.Join(items, ", ") + "]"
	case Table:
		return "{" + strings.Join(items, ", ") + "}"
	}
	return n.Text
}

// Quote writes text as a TOML string.
func Quote(text string) string {
	quoted, _ := toml.Marshal(strings.ToValidUTF8(text, "\uFFFD")) // a string always encodes
	return string(quoted)
}

// JoinPath writes a dotted key, quoting the parts that need it.
func JoinPath(path ...string) string {
	parts := slices.Clone(path)
	for i, part := range parts {
		if part == "" || slices.ContainsFunc([]byte(part), func(c byte) bool { return !isBare(c) }) {
			parts[i] = Quote(part)
		}
	}
	return strings.Join(parts, ".")
}
