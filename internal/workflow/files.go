package workflow

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"reflect"
	"strings"

	"harness/internal/config/tomldoc"
	"harness/internal/problem"
)

// Codes of the errors of this package.
const (
	CodeInvalid       = "invalid_workflow"
	CodeUnenforceable = "unenforceable"
	CodeCannotResume  = "cannot_resume"
	CodeCancelled     = "flow_cancelled"
	CodeAborted       = "flow_aborted"
)

// load parses a file that a user wrote, and puts its name before any fault.
func load[T any](path string, parse func(text string) (T, error)) (value T, err error) {
	text, err := tomldoc.ReadText(path, maxFileBytes)
	if err != nil {
		return value, problem.New(CodeInvalid, err.Error())
	}
	if value, err = parse(text); err != nil {
		fault := problem.From(err)
		if fault.Message = path + ": " + fault.Message; fault.Code == problem.Internal {
			fault.Code = CodeInvalid
		}
		return value, fault
	}
	return value, nil
}

func decodeStrictly[T any](text string, into *T) error {
	if err := json.Unmarshal([]byte(text), into, json.RejectUnknownMembers(true)); err != nil {
		return jsonFault(text, err)
	}
	return nil
}

// jsonFault words a JSON error by line and key, and not by Go type.
func jsonFault(text string, err error) error {
	lineAt := func(offset int64) int { return 1 + strings.Count(text[:min(int(offset), len(text))], "\n") }
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return fmt.Errorf("line %d: not valid JSON: %w", lineAt(syntax.ByteOffset), syntax.Err)
	}
	meaning, ok := errors.AsType[*json.SemanticError](err)
	if !ok {
		return err
	}
	line, where := lineAt(meaning.ByteOffset), strings.ReplaceAll(strings.TrimPrefix(string(meaning.JSONPointer), "/"), "/", ".")
	if where == "" {
		where = "the file"
	}
	switch {
	case errors.Is(err, json.ErrUnknownName):
		return fmt.Errorf("line %d: unknown key %s", line, where)
	case errors.Is(err, errBadRate):
		return fmt.Errorf("line %d: %s %w", line, where, errBadRate)
	case meaning.GoType == nil:
		return err
	}
	wanted := map[reflect.Kind]string{reflect.String: "a string", reflect.Int: "a whole number", reflect.Slice: "a list", reflect.Struct: "an object", reflect.Map: "an object"}
	return fmt.Errorf("line %d: %s must be %s", line, where, wanted[meaning.GoType.Kind()])
}
