package cli

import (
	"bufio"
	"context"
	"errors"
	"io"
	"maps"
	"os"
	"strings"
	"sync"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"harness/internal/api"
	"harness/internal/config"
	"harness/internal/paths"
	"harness/internal/problem"
	"harness/internal/remote"
	"harness/internal/ui"
)

// app is what every verb shares: the streams, the global flags, and things made on first use.
type app struct {
	in        *os.File
	out, errs *ui.Output

	args                   []string
	socketFlag, configFlag string
	hostFlag               string
	allHosts               bool
	json                   bool
	parsed                 bool // the command line was accepted, so a later error is not one of usage

	ownLayout func() (paths.Layout, error)
	lines     func() *bufio.Reader // of in, for prompts
	warned    []string
	daemon    *api.Client   // nil until client is called
	link      *remote.Link  // nil until hostLink is called
	order     *remote.Order // set when another machine sent this command line
}

func newApp() *app {
	a := &app{in: os.Stdin, out: ui.NewOutput(os.Stdout), errs: ui.NewOutput(os.Stderr), ownLayout: sync.OnceValues(paths.FromEnv)}
	a.lines = sync.OnceValue(func() *bufio.Reader { return bufio.NewReader(a.in) })
	return a
}

// accept finishes checking the command line.
func (a *app) accept(cmd *cobra.Command) error {
	if value := os.Getenv("HARNESS_JSON"); value != "" && !cmd.Flags().Changed("json") {
		switch strings.ToLower(value) {
		case "1", "true", "yes", "on":
			a.json = true
		case "0", "false", "no", "off":
		default:
			return problem.Newf(codeUsage, "HARNESS_JSON is %q", value).Fix("set it to true or false")
		}
	}
	err := errors.Join(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
	if a.parsed = err == nil; err != nil {
		return err
	}
	return a.route(cmd)
}

// configFile is the absolute path of the global harness.toml, which need not exist.
func (a *app) configFile() (string, error) {
	layout, err := a.layout()
	if err != nil {
		return "", err
	}
	return config.ConfigPath(a.globalFlags(), os.Getenv, layout), nil
}

// globalFlags are those of the daemon's settings that any verb takes, as far as they were typed.
func (a *app) globalFlags() map[string]string {
	typed := map[string]string{"socket": a.socketFlag, "config": a.configFlag}
	maps.DeleteFunc(typed, func(_, value string) bool { return value == "" })
	return typed
}

// interactive reports whether a person is at both ends.
func (a *app) interactive() bool { return a.out.Terminal && term.IsTerminal(int(a.in.Fd())) }

// confirm asks a y/N question on stderr.
func (a *app) confirm(ctx context.Context, question string) (bool, error) {
	return a.errs.Confirm(ctx, a.lines(), question)
}

// readInput reads a file, or stdin for "-", and refuses one of more than limit bytes.
func (a *app) readInput(ctx context.Context, path string, limit int64) ([]byte, error) {
	var data []byte
	done := make(chan error, 1)
	go func() { // a read from a terminal or a FIFO cannot be cancelled
		var err error
		file := a.in
		if path != "-" {
			if file, err = os.Open(path); err != nil {
				done <- err
				return
			}
			defer file.Close()
		}
		data, err = io.ReadAll(io.LimitReader(file, limit+1))
		if int64(len(data)) > limit {
			err = problem.Newf(api.CodeBadRequest, "%s holds more than the limit of %s", file.Name(), ui.Bytes(limit))
		}
		done <- err
	}()
	select {
	case err := <-done:
		return data, err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
