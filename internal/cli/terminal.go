package cli

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"harness/internal/api"
	"harness/internal/config/tomldoc"
	"harness/internal/problem"
	"harness/internal/reconnect"
	"harness/internal/ui"
)

// maxTextBytes bounds what send and enqueue read from stdin.
const maxTextBytes = 1 << 20

func captureCommand(a *app) *cobra.Command {
	var styled bool
	cmd := &cobra.Command{
		Use:   "capture NAME",
		Short: "Print what is on a harness's screen",
		Long:  "Print a harness's screen as it is now, with secrets masked. It shows a dialog that never reaches the log.",
		Example: `  harness capture reviewer
  harness capture reviewer --ansi > screen.ans`,
		Args:              needs("NAME"),
		ValidArgsFunction: a.completeName(nil),
		RunE: func(cmd *cobra.Command, args []string) error {
			screen, err := callNamed(cmd.Context(), a, api.CaptureScreen, args[0])
			switch {
			case err != nil:
				return err
			case a.json:
				return printJSON(a, screen)
			case styled:
				return a.out.Print(endLine(screen.ANSI))
			}
			return a.out.Print(endLine(screen.Text))
		},
	}
	cmd.Flags().BoolVar(&styled, "ansi", false, "keep colours and styles")
	return cmd
}

func sendCommand(a *app) *cobra.Command {
	var request api.SendRequest
	cmd := &cobra.Command{
		Use:   "send NAME [TEXT... | -]",
		Short: "Type text or keys into a harness",
		Long: `Paste text into a harness and submit it, then press any keys. With -, the text is stdin.
Text is refused while the screen shows a dialog, which would take it for an answer.`,
		Example: `  harness send reviewer "Summarise the open pull requests"
  git diff | harness send reviewer -
  harness send reviewer --key down --key enter`,
		Args:              needs("NAME", "[TEXT...]"),
		ValidArgsFunction: a.completeName(func(h *api.Harness) bool { return h.PID > 0 }),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			ctx := cmd.Context()
			if request.Text, err = a.text(ctx, args[1:]); err != nil {
				return err
			} else if request.Text == "" && len(request.Keys) == 0 {
				return usagef("nothing to send: give TEXT or --key")
			}
			if request.Name, err = a.qualify(ctx, args[0]); err != nil {
				return err
			}
			_, err = call(ctx, a, api.Send, request)
			switch {
			case err != nil:
				return err
			case a.json:
				return printJSON(a, api.NameRequest{Name: request.Name})
			}
			return a.done("sent to "+request.Name, "")
		},
	}
	cmd.Flags().BoolVar(&request.NoEnter, "no-enter", false, "paste the text and do not submit it")
	cmd.Flags().StringArrayVarP(&request.Keys, "key", "k", nil, "press a `KEY`, such as enter, esc, up, y or ctrl+c; repeatable")
	cmd.Flags().BoolVar(&request.Force, "force", false, "send the text although a dialog is up")
	completeFlag(cmd, "key", "enter", "esc", "tab", "shift+tab", "up", "down", "left", "right", "space", "backspace", "ctrl+c", "ctrl+d")
	return cmd
}

// text joins words, or for "-" reads stdin, less the line ends that a shell's $(...) drops too.
func (a *app) text(ctx context.Context, words []string) (string, error) {
	if len(words) != 1 || words[0] != "-" {
		return strings.Join(words, " "), nil
	}
	data, err := a.readInput(ctx, "-", maxTextBytes)
	return strings.TrimRight(tomldoc.DecodeText(data), "\r\n"), err
}

func waitCommand(a *app) *cobra.Command {
	var request api.WaitRequest
	var timeout time.Duration
	conditions := []string{"idle", "waiting", "running", "stopped"}
	cmd := &cobra.Command{
		Use:   "wait NAME (--for CONDITION | --text REGEX)",
		Short: "Wait for a state, or for text on the screen",
		Long:  "Return as soon as a condition holds. The wait carries on across a daemon restart. A timeout exits 124.",
		Example: `  harness send reviewer "Run the tests" && harness wait reviewer --for idle --timeout 20m
  harness wait dev-server --text 'listening on :\d+'`,
		Args:              needs("NAME"),
		ValidArgsFunction: a.completeName(nil),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if (request.For == "") == (request.Text == "") {
				return usagef("give either --for or --text")
			} else if request.For != "" && !slices.Contains(conditions, request.For) {
				return usagef("--for is one of %s, not %q", strings.Join(conditions, ", "), request.For)
			} else if _, err := regexp.Compile(request.Text); err != nil {
				return usagef("--text: %w", err)
			} else if timeout < 0 {
				return usagef("--timeout cannot be negative")
			}
			if request.Name, err = a.qualify(cmd.Context(), args[0]); err != nil {
				return err
			}
			return runWait(cmd.Context(), a, request, timeout)
		},
	}
	cmd.Flags().StringVar(&request.For, "for", "", "a `CONDITION`: idle, waiting, running or stopped")
	cmd.Flags().StringVar(&request.Text, "text", "", "a `REGEX` that the screen must match")
	cmd.Flags().DurationVar(&timeout, "timeout", 0, "give up after this `LENGTH`")
	completeFlag(cmd, "for", conditions...)
	return cmd
}

func runWait(ctx context.Context, a *app, request api.WaitRequest, timeout time.Duration) error {
	client, err := a.client()
	if err != nil {
		return err
	}
	if timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, timeout)
		defer cancel()
	}
	goal, reached := " to be "+request.For, " is "+request.For
	if request.Text != "" {
		goal, reached = " to show "+request.Text, " shows "+request.Text
	}
	spinner := a.spin("waiting for " + request.Name + goal)
	h, err := reconnect.Call(ctx, client, api.Wait, request)
	spinner.Stop()
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return exitError{exitTimeout, problem.New(codeTimeout, "waited "+ui.Duration(timeout)+" for "+request.Name+goal).
			Fix("see its screen: harness capture " + request.Name)}
	case err != nil:
		return err
	case a.json:
		return printJSON(a, h)
	}
	return a.done(h.Name+reached, h.Question)
}
