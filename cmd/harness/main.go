// Command harness supervises AI agents and other terminal programs as systemd user units.
package main

import (
	"os"

	"harness/internal/cli"
	"harness/internal/launch"
)

func main() { os.Exit(run(os.Args[1:])) }

func run(args []string) int {
	// Every start and exit of a harness comes this way, so it skips the command line.
	if len(args) > 0 && args[0] == "launch" {
		return launch.Main(args[1:])
	}
	return cli.Main(args)
}
