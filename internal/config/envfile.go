package config

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"harness/internal/config/tomldoc"
	"harness/internal/problem"
)

// The largest inputs, in bytes.
const (
	MaxFileSize = 8 << 20 // any one file: config, env or prompt
	MaxEnvLine  = 1 << 20
)

// minSecretLength keeps values such as "true" from being masked wherever they appear.
const minSecretLength = 8

// Env is what some env files hold. It neither prints nor marshals its values.
type Env struct {
	Vars    map[string]string `json:"-"`
	Missing []string          `json:"missing,omitempty"` // files that do not exist
	Secrets []string          `json:"-"`                 // values to mask, overridden ones too
	Doubts  []Error           `json:"-"`                 // lines that may not mean what their writer thinks
}

// Format hides the values under every verb.
func (e Env) Format(f fmt.State, _ rune) { fmt.Fprintf(f, "(%d variables)", len(e.Vars)) }

// ReadEnvFiles reads the files in order. The last assignment wins, and a missing file is skipped.
func ReadEnvFiles(paths []string) (Env, error) {
	env := Env{Vars: map[string]string{}}
	for _, path := range paths {
		text, err := ReadText(path)
		if errors.Is(err, fs.ErrNotExist) {
			env.Missing = append(env.Missing, path)
			continue
		}
		if err == nil {
			err = env.parse(path, text)
		}
		if err != nil {
			return Env{}, problem.Newf("invalid_env_file", "env_file %s: %v", path, cause(err)).
				Fix("make it a readable text file of NAME=value lines")
		}
	}
	return env, nil
}

func (e *Env) parse(path, text string) error {
	number := 0
	doubt := func(message, hint string) {
		if len(e.Doubts) < MaxErrors {
			e.Doubts = append(e.Doubts, Error{File: path, Line: number, Message: message, Hint: hint})
		}
	}
	for line := range strings.Lines(text) {
		number++
		if line = strings.TrimSpace(line); len(line) > MaxEnvLine {
			return fmt.Errorf("line %d is longer than %s", number, FormatSize(MaxEnvLine))
		}
		if strings.ContainsAny(line, "\x00\r") {
			return fmt.Errorf("line %d holds a NUL or a carriage return", number)
		}
		name, value, assigns := strings.Cut(line, "=")
		if words := strings.Fields(name); len(words) == 2 && words[0] == "export" {
			name = words[1]
		}
		name, value = strings.TrimSpace(name), strings.TrimSpace(value)
		if line == "" || line[0] == '#' {
			continue
		}
		if !assigns || name == "" || strings.ContainsAny(name, " \t") {
			doubt("the line is not NAME=value, and is ignored", "keep each value on one line, and start a comment with #")
			continue
		}
		if inner, quoted := unquote(value); quoted {
			value = inner
		} else if strings.Contains(value, " #") || strings.Contains(value, "\t#") {
			doubt("what looks like a comment is part of the value", "move the comment to a line of its own, or quote the whole value")
		}
		e.Vars[name] = value
		if len(value) >= minSecretLength && IsSecretName(name) {
			e.Secrets = append(e.Secrets, value)
		}
	}
	return nil
}

// unquote drops one pair of quotes, and a comment after them.
func unquote(value string) (inner string, quoted bool) {
	if len(value) < 2 || value[0] != '"' && value[0] != '\'' {
		return value, false
	}
	quote := value[:1]
	inner, rest, closed := strings.Cut(value[1:], quote)
	if comment := strings.TrimLeft(rest, " \t"); closed && comment != rest && strings.HasPrefix(comment, "#") {
		return inner, true
	}
	return strings.CutSuffix(value[1:], quote)
}

// IsSecretName reports whether a variable's name says that its value is to be masked.
func IsSecretName(name string) bool {
	name = strings.ToUpper(name)
	return slices.ContainsFunc([]string{"KEY", "TOKEN", "SECRET", "PASS", "AUTH", "CREDENTIAL"},
		func(word string) bool { return strings.Contains(name, word) })
}

// ReadText reads a file that a user wrote, up to MaxFileSize. A byte order mark picks the encoding and is dropped.
func ReadText(path string) (string, error) { return tomldoc.ReadText(path, MaxFileSize) }

// cause drops the operation and path from a file error, for messages that name the file themselves.
func cause(err error) error {
	if inner, ok := errors.AsType[*fs.PathError](err); ok {
		return inner.Err
	}
	return err
}
