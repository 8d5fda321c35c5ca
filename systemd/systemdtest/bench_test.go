package systemdtest_test

import (
	"fmt"
	"testing"
	"time"

	sd "github.com/coreos/go-systemd/v22/dbus"
	"golang.org/x/sync/errgroup"

	"harness/internal/config"
	"harness/internal/launch"
	"harness/systemd"
	. "harness/systemd/systemdtest"
)

// BenchmarkFleetStart compares 200 admitted launches with 200 bare transient units.
func BenchmarkFleetStart(b *testing.B) {
	Require(b)
	const size = 200
	ctx := b.Context()
	var bare, ours time.Duration
	for b.Loop() {
		d := NewDaemon(b, Manager(b))
		bus, err := sd.NewUserConnectionContext(ctx)
		d.Must(err)
		started := time.Now()
		var calls errgroup.Group
		for i := range size {
			calls.Go(func() error {
				_, err := bus.StartTransientUnitContext(ctx, d.Units.ServiceName(fmt.Sprint("bare", i)), "replace",
					[]sd.Property{sd.PropType("exec"), sd.PropExecStart([]string{"/bin/sleep", "600"}, false)}, nil)
				return err
			})
		}
		d.Must(calls.Wait())
		awaitFleet(b, d, size)
		bare += time.Since(started)
		bus.Close()
		RemoveUnits(b, d.Layout.Prefix)

		started = time.Now()
		for i := range size {
			s := d.Know(d.Units.Service(d.Harness(fmt.Sprint("ours", i), config.RestartAlways)))
			calls.Go(func() error {
				if err := d.Define(ctx, s); err != nil {
					return err
				}
				return d.Start(ctx, s.Name)
			})
			calls.Go(func() error {
				l := d.NextLaunch()
				d.Look(s.Name)
				_, err := l.Piped(launch.Program{Argv: []string{"/bin/sleep", "600"}})
				return err
			})
		}
		d.Must(calls.Wait())
		awaitFleet(b, d, size)
		ours += time.Since(started)
		RemoveUnits(b, d.Layout.Prefix)
	}
	b.ReportMetric(float64(bare.Milliseconds())/float64(b.N), "bare-ms")
	b.ReportMetric(float64(ours)/float64(bare), "x-bare")
}

func awaitFleet(b *testing.B, d *Daemon, size int) {
	Eventually(b, "the fleet is up", func() bool {
		listed, err := d.List(b.Context(), d.Units.Patterns()...)
		d.Must(err)
		active := 0
		for _, unit := range listed {
			if unit.Active == systemd.Active {
				active++
			}
		}
		return active == size
	})
}

// BenchmarkStatus compares Status with one property read over the session bus.
func BenchmarkStatus(b *testing.B) {
	Require(b)
	d := NewDaemon(b, Manager(b))
	unit := d.Up(d.Units.Service(d.Harness("a", config.RestartNo))).Name
	d.NextLaunch()
	b.Run("ours", func(b *testing.B) {
		for b.Loop() {
			d.Look(unit)
		}
	})
	b.Run("one property on the session bus", func(b *testing.B) {
		bus, err := sd.NewUserConnectionContext(b.Context())
		d.Must(err)
		defer bus.Close()
		for b.Loop() {
			_, err := bus.GetServicePropertyContext(b.Context(), unit, "MainPID")
			d.Must(err)
		}
	})
}
