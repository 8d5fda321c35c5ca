package cli

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/charmbracelet/lipgloss"
	"github.com/spf13/cobra"

	"harness/internal/api"
	"harness/internal/problem"
	"harness/internal/ui"
)

// Exit codes besides 0 and a run's own.
const (
	exitFailure     = 1
	exitUsage       = 2
	exitSkipped     = 75
	exitTimeout     = 124
	exitInterrupted = 130
)

// Codes of the errors that the client finds by itself.
const (
	codeUsage     = "usage"
	codeNoConfig  = "no_config_file"
	codeNoProject = "no_project_file"
	codeTimeout   = "timeout"
)

// usageExitsOne is the annotation of a verb, or of its parent, that gives exit code 2 another meaning.
const usageExitsOne = "usage-exits-one"

// exitError ends the command with a code of its own. With a nil cause nothing more is printed.
type exitError struct {
	code  int
	cause error
}

func (e exitError) Error() string {
	if e.cause == nil {
		return "exit status " + strconv.Itoa(e.code)
	}
	return e.cause.Error()
}

func (e exitError) Unwrap() error { return e.cause }

// usageError is a wrong command line.
type usageError struct{ error }

func (e usageError) Unwrap() error { return e.error }

// usagef is for what cobra's own checks cannot see.
func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// finish reports how a command ended and returns the exit code.
func (a *app) finish(ctx context.Context, cmd *cobra.Command, err error) int {
	if err == nil {
		return 0
	}
	if ctx.Err() != nil && errors.Is(err, context.Canceled) {
		return exitInterrupted
	}
	code, failure := exitFailure, problem.From(err)
	if exit, ok := errors.AsType[exitError](err); ok {
		if code = exit.code; exit.cause == nil {
			return code
		}
	} else if _, ok := errors.AsType[usageError](err); ok {
		code, failure.Code = usageExit(cmd), codeUsage
		if failure.Hint == "" {
			failure.Hint = "see: " + cmd.CommandPath() + " --help"
		}
	}
	a.report(failure)
	return code
}

func usageExit(cmd *cobra.Command) int {
	for ; cmd != nil; cmd = cmd.Parent() {
		if cmd.Annotations[usageExitsOne] != "" {
			return exitFailure
		}
	}
	return exitUsage
}

// report prints an error on stderr. If that fails, there is nowhere left to say so.
func (a *app) report(failure *problem.Error) {
	failure = failure.Fix(a.hint(failure.Hint))
	title, message := errorTitle(failure.Code), ui.CleanLines(strings.TrimSpace(failure.Message))
	switch {
	case a.json:
		_ = writeJSON(a.errs, struct {
			Error string `json:"error"`
			Code  string `json:"code"`
			Hint  string `json:"hint"`
		}{failure.Message, failure.Code, failure.Hint}, "")
	case a.errs.Terminal:
		const frame = 2
		theme := a.errs.Theme
		text := theme.Style(ui.Bad).Bold(true).Render(title) + "\n" + theme.Hang(ui.Plain.Of(message), 0, a.errs.Width-frame)
		if failure.Hint != "" {
			text += "\n" + theme.Paint(ui.Accent, "→ ") + theme.Hang(ui.Accent.Of(failure.Hint), 2, a.errs.Width-frame)
		}
		box := theme.Style(ui.Plain).Border(lipgloss.ThickBorder(), false, false, false, true).BorderForeground(theme.Color(ui.Bad))
		_ = a.errs.Print(box.PaddingLeft(1).Render(text) + "\n")
	default:
		if title == "error" && failure.Code != problem.Internal && failure.Code != codeUsage {
			message = ui.Clean(failure.Code) + ": " + message
		}
		if failure.Hint != "" {
			message += "\n  → " + ui.CleanLines(failure.Hint)
		}
		_ = a.errs.Print("harness " + title + ": " + message + "\n")
	}
}

func errorTitle(code string) string {
	switch code {
	case api.CodeDaemonDown:
		return "daemon not running"
	case api.CodePermission:
		return "permission denied"
	case codeNoConfig:
		return "no config file"
	case codeNoProject:
		return "no project file"
	}
	return "error"
}
