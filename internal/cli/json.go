package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"encoding/json/jsontext"
	"fmt"
	"io"

	"harness/internal/api"
)

// printJSON prints a verb's result. An object gains schema_version, and a nil slice is [].
func printJSON[T any](a *app, value T) error { return writeJSON(a.out, value, "  ") }

// printJSONLine is printJSON on one line, for streams.
func printJSONLine[T any](a *app, value T) error { return writeJSON(a.out, value, "") }

func writeJSON[T any](w io.Writer, value T, indent string) error {
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	return writeEncoded(w, encoded.Bytes(), indent)
}

// printReply is printJSON of an operation's reply, which it need not decode.
func printReply[In, Out any](ctx context.Context, a *app, op api.Op[In, Out], in In) error {
	client, err := a.client()
	if err != nil {
		return err
	}
	reply, err := op.Raw(ctx, client, in)
	if err != nil {
		return err
	}
	return writeEncoded(a.out, reply, "  ")
}

func writeEncoded(w io.Writer, encoded []byte, indent string) error {
	data := escapeC1(stamp(encoded))
	if indent != "" {
		indented := jsontext.Value(data)
		if err := indented.Indent(jsontext.WithIndent(indent)); err != nil {
			return err
		}
		data = append(indented, '\n')
	}
	_, err := w.Write(data)
	return err
}

func stamp(data []byte) []byte {
	switch {
	case string(data) == "null\n":
		return []byte("[]\n")
	case !bytes.HasPrefix(data, []byte("{")):
		return data
	}
	stamped := fmt.Appendf(nil, `{"schema_version":%d`, api.SchemaVersion)
	if data[1] != '}' {
		stamped = append(stamped, ',')
	}
	return append(stamped, data[1:]...)
}

// escapeC1 escapes U+0080 to U+009F, which JSON allows as they are and terminals obey.
func escapeC1(data []byte) []byte {
	const lead = 0xc2
	if bytes.IndexByte(data, lead) < 0 {
		return data
	}
	escaped := make([]byte, 0, len(data))
	for i := 0; i < len(data); i++ {
		if data[i] == lead && data[i+1] <= 0x9f {
			i++
			escaped = fmt.Appendf(escaped, `\u%04x`, data[i])
		} else {
			escaped = append(escaped, data[i])
		}
	}
	return escaped
}
