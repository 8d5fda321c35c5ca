// Command bench measures bin/harness beside its peers and prints the tables of docs/performance.md.
// `make bench` runs it from the root of the tree, beside a systemd user manager.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"slices"
	"syscall"
	"time"

	"harness/internal/agent/agenttest"
)

// area is a set of measurements that share their set-up. BENCH_ONLY selects areas by name.
type area struct {
	name    string
	measure func(*bench)
}

var areas = []area{
	{"fleet", measureFleet},
	{"output", measureOutput},
	{"echo", measureEcho},
	{"logs", measureLogs},
	{"ledger", measureLedger},
	{"trigger", measureTrigger},
	{"agents", measureAgents},
	{"webhooks", measureWebhooks},
	{"dashboard", measureDashboard},
	{"packages", measurePackages},
	{"readers", measureReaders},
	{"workflows", measureWorkflows},
	{"queue", measureQueue},
	{"sweep", measureSweep},
}

const areaTimeout = 10 * time.Minute

func main() {
	var err error
	switch {
	case filepath.Base(os.Args[0]) == "claude":
		agenttest.Main()
	case len(os.Args) == 4 && os.Args[1] == "publish":
		err = publish(os.Args[2], os.Args[3])
	default:
		err = measure(os.Getenv("BENCH_ONLY"))
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

// measure fails if an area could not be measured. A missed target is a result.
func measure(only string) error {
	selected, err := regexp.Compile(only)
	if err != nil {
		return fmt.Errorf("ONLY: %w", err)
	}
	if !slices.ContainsFunc(areas, func(a area) bool { return selected.MatchString(a.name) }) {
		return fmt.Errorf("ONLY=%s matches no area; docs/performance.md lists them", only)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// Nothing is deleted until the end: on some file systems that slows the making of files for minutes.
	root, err := os.MkdirTemp("/var/tmp", "bench")
	if err != nil {
		return err
	}
	var results report
	for _, a := range areas {
		if selected.MatchString(a.name) && ctx.Err() == nil {
			started := time.Now()
			err = errors.Join(err, a.run(ctx, root, &results))
			fmt.Fprintf(os.Stderr, "%s took %.0f s\n", a.name, time.Since(started).Seconds())
		}
	}
	fmt.Print(results)
	return errors.Join(err, ctx.Err(), os.RemoveAll(root))
}

// bench is one area being measured. Its helpers give up on the area by panicking with a failure.
type bench struct {
	ctx      context.Context
	area     string
	dir      string // on a real disk, so that a sync costs what it does in use
	results  *report
	cleanups []func()
}

type failure struct{ error }

func (a area) run(ctx context.Context, root string, results *report) error {
	ctx, cancel := context.WithTimeout(ctx, areaTimeout)
	defer cancel()
	b := &bench{ctx: ctx, area: a.name, results: results}
	err := attempt(func() {
		b.dir = must(os.MkdirTemp(root, ""))
		a.measure(b)
	})
	b.ctx, cancel = context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	for _, undo := range slices.Backward(b.cleanups) {
		err = errors.Join(err, attempt(undo))
	}
	syscall.Sync() // or the next area's first sync pays for this one's files
	if err != nil {
		b.add(row{measure: "the rest of this area", result: "**not measured**"})
		return fmt.Errorf("%s: %w", a.name, err)
	}
	return nil
}

func (b *bench) cleanup(undo func()) { b.cleanups = append(b.cleanups, undo) }

func attempt(do func()) (err error) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case failure:
			err = cause.error
		default:
			panic(cause)
		}
	}()
	do()
	return nil
}

func check(err error) {
	if err != nil {
		panic(failure{err})
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

// expect guards against timing something that did not do its job.
func expect(holds bool, otherwise string) {
	if !holds {
		check(errors.New(otherwise))
	}
}
