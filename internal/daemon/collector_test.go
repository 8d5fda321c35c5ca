package daemon

import (
	"runtime"
	"runtime/metrics"
	"testing"

	"harness/systemd/systemdtest"
)

func TestOnlyASmallHeapIsCollectedRarely(t *testing.T) {
	await := func(what string, holds func(percent uint64) bool) {
		systemdtest.Eventually(t, what, func() bool {
			runtime.GC()
			percent := []metrics.Sample{{Name: "/gc/gogc:percent"}}
			metrics.Read(percent)
			return holds(percent[0].Value.Uint64())
		})
	}
	paceCollector()
	large := make([]byte, 4*headroom)
	await("Go's own rule for a large heap", func(percent uint64) bool { return percent == 100 })
	runtime.KeepAlive(large)
	await("more room for a small one", func(percent uint64) bool { return percent > 200 })
}
