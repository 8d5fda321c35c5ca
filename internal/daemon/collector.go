package daemon

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// headroom is about the least garbage between two collections. By Go's own rule a small heap is
// collected every few runs, which adds a twentieth to their time.
const headroom = 12 << 20

// paceCollector holds from one collection to the next, since a large heap must not get the same percentage.
func paceCollector() {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	const smallest = 4 << 20 // Go treats any smaller heap as this large
	debug.SetGCPercent(max(100, int(100*headroom/max(live[0].Value.Uint64(), smallest))))
	runtime.AddCleanup(new(*int), func(struct{}) { paceCollector() }, struct{}{})
}
