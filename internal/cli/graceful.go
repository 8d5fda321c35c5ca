package cli

import (
	"errors"
	"strconv"
	"time"

	"github.com/spf13/cobra"
)

// graceful is the flag --graceful[=CAP].
type graceful struct {
	on  *bool
	cap *time.Duration
}

func gracefulFlag(cmd *cobra.Command, on *bool, limit *time.Duration) {
	const usage = "let the agent's turn end first, for at most hours_shutdown_timeout or --graceful=CAP"
	cmd.Flags().VarPF(graceful{on, limit}, "graceful", "", usage).NoOptDefVal = "true"
}

func (graceful) Type() string { return "bool" }

func (g graceful) String() string { return strconv.FormatBool(*g.on) }

func (g graceful) Set(text string) (err error) {
	if *g.on = text != "false"; text == "true" || text == "false" {
		return nil
	}
	if *g.cap, err = time.ParseDuration(text); err != nil || *g.cap <= 0 {
		return errors.New("the cap is a duration such as 90s or 5m")
	}
	return nil
}
