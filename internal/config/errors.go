package config

import (
	"fmt"
	"strings"

	"harness/internal/config/keys"
	"harness/internal/problem"
)

// ErrorCode is the problem code of a config that does not load.
const ErrorCode = "invalid_config"

// Error is one fault, or one warning, in a file.
type Error struct {
	File    string `json:"file"`
	Line    int    `json:"line,omitempty"`
	Column  int    `json:"column,omitempty"`
	Harness string `json:"harness,omitempty"`
	Key     string `json:"key,omitempty"` // within the harness's table, if there is one; otherwise in full
	Message string `json:"message"`
	Hint    string `json:"hint,omitempty"`
}

// Position is FILE:LINE:COLUMN, as far as they are known.
func (e Error) Position() string {
	switch {
	case e.Line == 0:
		return e.File
	case e.Column == 0:
		return fmt.Sprintf("%s:%d", e.File, e.Line)
	}
	return fmt.Sprintf("%s:%d:%d", e.File, e.Line, e.Column)
}

// Summary is the fault without its position or hint.
func (e Error) Summary() string {
	text := e.Message
	if e.Key != "" {
		text = e.Key + ": " + text
	}
	if e.Harness != "" {
		text = fmt.Sprintf("harness %q: %s", e.Harness, text)
	}
	return text
}

func (e Error) Error() string {
	if e.Hint == "" {
		return e.Position() + ": " + e.Summary()
	}
	return e.Position() + ": " + e.Summary() + "; " + e.Hint
}

// Errors is every fault of a load, in file and line order.
type Errors []Error

// Error gives one line to each.
func (list Errors) Error() string {
	lines := make([]string, len(list))
	for i, e := range list {
		lines[i] = e.Error()
	}
	return strings.Join(lines, "\n")
}

// Unwrap gives the list its problem code.
func (list Errors) Unwrap() error {
	return problem.New(ErrorCode, list.Error()).Fix("fix the file, then run: harness check")
}

// MaxErrors is the most faults that one load reports.
const MaxErrors = 100

// Nearest finds the candidate that word is most likely a slip for.
func Nearest[S ~string](word string, candidates []S) (S, bool) { return keys.Nearest(word, candidates) }
