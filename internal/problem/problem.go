// Package problem is the error that users see: a stable code, the cause, and the fix.
package problem

import (
	"errors"
	"fmt"
)

// Internal is the code of an error that carries none.
const Internal = "internal"

// Error crosses the control socket whole.
type Error struct {
	Code    string `json:"code"`
	Message string `json:"message"`
	Hint    string `json:"hint,omitempty"`
}

// New returns a problem with no hint.
func New(code, message string) *Error { return &Error{Code: code, Message: message} }

// Newf formats the message.
func Newf(code, format string, args ...any) *Error { return New(code, fmt.Sprintf(format, args...)) }

// Fix returns a copy that tells the user what to do.
func (e Error) Fix(hint string) *Error {
	e.Hint = hint
	return &e
}

func (e *Error) Error() string { return e.Message }

// From describes err with all its wrapping, under the code and hint of the problem inside it.
func From(err error) *Error {
	if inner, ok := errors.AsType[*Error](err); ok {
		return &Error{Code: inner.Code, Message: err.Error(), Hint: inner.Hint}
	}
	return New(Internal, err.Error())
}

// Is reports whether err is a problem with this code.
func Is(err error, code string) bool { return err != nil && From(err).Code == code }
