// Package tui is the dashboard. It is only a client of the API, so the same code serves a local
// terminal, a daemon on another host, and a session of the daemon's own SSH server.
package tui

import (
	"context"
	"io"
	"os"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/colorprofile"

	"harness/internal/api"
	"harness/internal/attach"
)

// Bubble Tea paints on a tick, so this bounds how long the answer to a key waits. It stops ticking when idle.
const framesPerSecond = 120

// Options say where the dashboard is shown.
type Options struct {
	// Where names the daemon in the header.
	Where string
	// StartDaemon is nil where the dashboard cannot start one.
	StartDaemon func(context.Context) error
	// Env is the terminal's environment: TERM, COLORTERM, COLORFGBG and NO_COLOR count. The last value wins.
	Env []string
	// Remote is nil for this process's own terminal.
	Remote *Remote
}

// Remote is a terminal in raw mode at the far end of a connection.
type Remote struct {
	In     io.Reader
	Out    io.Writer // turns LF into CR LF, as a terminal's driver would
	Size   attach.Size
	Resize <-chan attach.Size
}

// Run shows the dashboard until the user quits or ctx is done.
func Run(ctx context.Context, client *api.Client, options Options) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	m := newModel(ctx, client, options)
	settings := []tea.ProgramOption{
		tea.WithFPS(framesPerSecond), tea.WithEnvironment(options.Env),
		tea.WithColorProfile(colorprofile.Env(options.Env)), // detection would run tmux, and read terminfo files
	}
	if options.Remote != nil {
		keys, typed, err := os.Pipe()
		if err != nil {
			return err
		}
		defer keys.Close()
		// A read of a pipe can be cancelled, so no key is lost when an attach takes the terminal over.
		go func() {
			defer cancel()
			defer typed.Close()
			_, _ = io.Copy(typed, options.Remote.In) // however it ends, the user has gone
		}()
		m.remote = newRemoteTerminal(keys, options.Remote)
		settings = append(settings, tea.WithInput(keys), tea.WithOutput(options.Remote.Out), tea.WithoutSignalHandler(),
			tea.WithWindowSize(m.remote.size.Cols, m.remote.size.Rows))
	}
	program := tea.NewProgram(m, settings...)
	m.send = func(change update) { program.Send(change) }
	if m.remote != nil {
		go m.remote.followSize(ctx, options.Remote.Resize, program)
	}
	// Quitting, unlike a cancelled program, leaves the terminal as it was found.
	go func() {
		<-ctx.Done()
		program.Send(tea.QuitMsg{})
	}()
	go m.feed.run(ctx, m.send)
	if _, err := program.Run(); err != nil {
		return err
	}
	return m.failure
}

func (o Options) getenv(name string) string {
	for _, variable := range slices.Backward(o.Env) {
		if value, ok := strings.CutPrefix(variable, name+"="); ok {
			return value
		}
	}
	return ""
}
