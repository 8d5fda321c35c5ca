package edit

import (
	"strconv"
	"strings"

	"harness/internal/config/tomldoc"
)

// Value is a TOML value, written out.
type Value struct{ literal string }

// String is a TOML string.
func String(text string) Value { return Value{tomldoc.Quote(text)} }

// Int is a TOML integer.
func Int(n int64) Value { return Value{strconv.FormatInt(n, 10)} }

// Bool is a TOML boolean.
func Bool(b bool) Value { return Value{strconv.FormatBool(b)} }

// Strings is a TOML list of strings.
func Strings(texts []string) Value {
	quoted := make([]string, len(texts))
	for i, text := range texts {
		quoted[i] = tomldoc.Quote(text)
	}
	return Value{"[" + strings.Join(quoted, ", ") + "]"}
}

// Of is a value from another document, such as a manifest.
func Of(n *tomldoc.Node) Value { return Value{n.String()} }

func (v Value) String() string { return v.literal }
