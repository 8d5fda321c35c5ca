// Package unsampled turns off the sampling of allocations, which linking the profiler turns on for every command.
// It imports only the runtime, so that it is initialised before the libraries that allocate.
package unsampled

import "runtime"

var rate = runtime.MemProfileRate

func init() { runtime.MemProfileRate = 0 }

// Resume turns sampling on again.
func Resume() { runtime.MemProfileRate = rate }
