// Package cores spreads many small pieces of work over the processor.
package cores

import (
	"runtime"
	"sync"
)

// Each calls do with every number below n, and returns when all are done.
func Each(n int, do func(int)) {
	var group sync.WaitGroup
	workers := min(n, runtime.GOMAXPROCS(0))
	for first := range workers {
		group.Go(func() {
			for i := first; i < n; i += workers {
				do(i)
			}
		})
	}
	group.Wait()
}
