package ui

import (
	"bufio"
	"context"
	"io"
	"os"
	"strings"

	"golang.org/x/term"
)

// Output is a stream and what it can show. In a pipe the Theme is nil and the Width is zero.
type Output struct {
	io.Writer
	Terminal      bool
	Width, Height int
	Theme         *Theme
}

// NewOutput looks at what file is connected to.
func NewOutput(file *os.File) *Output {
	out := &Output{Writer: file}
	if width, height, err := term.GetSize(int(file.Fd())); err == nil {
		out.Terminal, out.Width, out.Height, out.Theme = true, width, height, NewTheme(os.Getenv)
	}
	return out
}

// Print writes text as it is.
func (o *Output) Print(text string) error {
	_, err := io.WriteString(o, text)
	return err
}

// Line writes spans as one line.
func (o *Output) Line(spans ...Span) error { return o.Print(o.Theme.Line(spans...) + "\n") }

// Table writes a table that fits the output.
func (o *Output) Table(table *Table) error {
	_, err := o.Write(table.Render(o.Theme, o.Width))
	return err
}

// Ask shows a prompt and returns the line that is typed, trimmed. The end of input is an empty answer.
func (o *Output) Ask(ctx context.Context, in *bufio.Reader, prompt string) (string, error) {
	if err := o.Print(o.Theme.Line(Strong.Of(prompt)) + " "); err != nil {
		return "", err
	}
	typed := make(chan string, 1)
	go func() {
		line, _ := in.ReadString('\n') // what was typed before an error is still the answer
		typed <- strings.TrimSpace(line)
	}()
	select {
	case line := <-typed:
		return line, nil
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

// Confirm asks a question whose answer is no unless it is y or yes.
func (o *Output) Confirm(ctx context.Context, in *bufio.Reader, question string) (bool, error) {
	answer, err := o.Ask(ctx, in, question+" [y/N]")
	return strings.EqualFold(answer, "y") || strings.EqualFold(answer, "yes"), err
}
