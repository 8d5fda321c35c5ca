// Command harness-launch is `harness launch` alone. Every run starts it twice, and with none of the
// other libraries to initialise it starts in less than half the time.
package main

import (
	"os"

	"harness/internal/launch"
)

// Units run it by a link named harness, with the same words.
func main() { os.Exit(launch.Main(os.Args[min(2, len(os.Args)):])) }
