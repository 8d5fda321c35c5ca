package redact

import (
	"bytes"
	"encoding/json"
)

// AppendJSON appends one masked line to dst. If it is a JSON object or array, only the contents of its strings
// change, so it stays JSON; any other line is masked as text.
func (m *Masker) AppendJSON(dst, line []byte, carry *Carry) []byte {
	if len(line) == 0 || !oneOf(line[0], "{[") || !json.Valid(line) {
		return append(dst, m.Lines(line, carry)...)
	}
	s := scanner{text: line}
	copied, secretAt := 0, -1
	for at := 0; ; {
		open := bytes.IndexByte(line[at:], '"')
		if open < 0 {
			return append(dst, line[copied:]...)
		}
		open += at
		for at = open + 1; line[at] != '"'; at++ {
			if line[at] == '\\' {
				at++
			}
		}
		at++
		if masked, changed := m.jsonString(line[open:at], open == secretAt); changed {
			dst = append(append(dst, line[copied:open]...), masked...)
			copied = at
		}
		if s.secretName(at-1) || s.hasFold(at-1-len("authorization"), "authorization") {
			secretAt, _ = s.assigned(at)
		}
	}
}

func (m *Masker) jsonString(quoted []byte, secret bool) ([]byte, bool) {
	text := quoted[1 : len(quoted)-1]
	if s := (scanner{text: text}); secret && len(text) > 0 && !s.reference(0) {
		return quote(Mask), true
	}
	if bytes.IndexByte(text, '\\') >= 0 {
		var decoded string
		_ = json.Unmarshal(quoted, &decoded) // the line was valid
		text = []byte(decoded)
	}
	found := m.find(text, new(Carry))
	if len(found) == 0 {
		return nil, false
	}
	return quote(string(replace(nil, text, found))), true
}

func quote(text string) []byte {
	var quoted bytes.Buffer
	encoder := json.NewEncoder(&quoted)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(text) // any string encodes
	return bytes.TrimSuffix(quoted.Bytes(), []byte("\n"))
}
