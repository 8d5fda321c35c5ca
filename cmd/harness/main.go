// Command harness supervises AI agents and other terminal programs as systemd user units.
package main

import (
	"os"

	"harness/internal/cli"
)

func main() { os.Exit(run(os.Args[1:])) }

func run(args []string) int {
	return cli.Main(args)
}
