package config

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"harness/internal/config/keys"
)

// A template is text and placeholders, in order.
type template []part

// part is literal text, or a placeholder when path is set.
type part struct {
	text      string
	path      string
	optional  bool
	untrusted bool
	offset    int // of its opening braces
}

// templateError points at a fault in a template's text.
type templateError struct {
	offset        int
	line, column  int
	message, hint string
}

func (e *templateError) Error() string {
	return fmt.Sprintf("line %d, column %d: %s", e.line, e.column, e.message)
}

func faultAt(text string, offset int, message, hint string) *templateError {
	before := text[:offset]
	column := utf8.RuneCountInString(before[strings.LastIndexByte(before, '\n')+1:]) + 1
	return &templateError{offset, strings.Count(before, "\n") + 1, column, message, hint}
}

// EscapeTemplate returns the template that renders as exactly text.
func EscapeTemplate(text string) string { return strings.ReplaceAll(text, "{{", "{{literal_open}}") }

func parseTemplate(text string) (template, *templateError) {
	const hint = "write {{path}} or {{path?}}; for two plain braces, write {{literal_open}}"
	var parts template
	for at := 0; at < len(text); {
		literal, rest, found := strings.Cut(text[at:], "{{")
		if literal != "" {
			parts = append(parts, part{text: literal})
		}
		if at += len(literal); !found {
			break
		}
		inside, _, closed := strings.Cut(rest, "}}")
		if !closed {
			return nil, faultAt(text, at, "{{ is never closed", hint)
		}
		p := part{offset: at}
		p.path, p.untrusted = strings.CutPrefix(strings.Trim(inside, " "), "untrusted ")
		p.path, p.optional = strings.CutSuffix(strings.TrimLeft(p.path, " "), "?")
		if !isPath(p.path) {
			return nil, faultAt(text, at, fmt.Sprintf("%.40q is not a placeholder", "{{"+inside+"}}"), hint)
		}
		if p.path == "literal_open" && !p.optional && !p.untrusted {
			p = part{text: "{{"}
		}
		parts = append(parts, p)
		at += len(inside) + len("{{}}")
	}
	return parts, nil
}

func isPath(path string) bool {
	for segment := range strings.SplitSeq(path, ".") {
		if !keys.Fits(segment, keys.Lower, keys.Lower+keys.Digits+"_") {
			return false
		}
	}
	return true
}
