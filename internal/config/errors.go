package config

import (
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"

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

// Nearest finds the candidate that word is most likely a slip for.
func Nearest[S ~string](word string, candidates []S) (nearest S, ok bool) {
	word = strings.ToLower(word)
	best := min(len(word)/3+1, 3) + 1
	for _, candidate := range candidates {
		if gap := len(word) - len(candidate); gap >= best || -gap >= best {
			continue
		}
		if distance := levenshtein.ComputeDistance(word, strings.ToLower(string(candidate))); distance < best {
			nearest, best, ok = candidate, distance, true
		}
	}
	if ok || len(word) < 3 {
		return nearest, ok
	}
	for _, candidate := range candidates {
		if strings.HasPrefix(string(candidate), word) {
			return candidate, true
		}
	}
	return "", false
}

// suggest is a "did you mean" for word, or else the fallback.
func suggest[S ~string](word string, candidates []S, fallback string) string {
	if nearest, ok := Nearest(word, candidates); ok {
		return fmt.Sprintf("did you mean %q?", nearest)
	}
	return fallback
}

// oneOf writes "a, b or c".
func oneOf[S ~string](values []S) string {
	var text strings.Builder
	for i, value := range values {
		if i > 0 && i == len(values)-1 {
			text.WriteString(" or ")
		} else if i > 0 {
			text.WriteString(", ")
		}
		text.WriteString(string(value))
	}
	return text.String()
}

// MaxErrors is the most faults that one load reports.
const MaxErrors = 100
