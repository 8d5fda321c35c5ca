package cli

import (
	"encoding"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"harness/internal/api"
	"harness/internal/stable"
	"harness/internal/suite"
	"harness/internal/workflow"
)

var update = flag.Bool("update", false, "rewrite the golden files")

// golden pins what scripts depend on. A line that changes or goes breaks them, and needs a step in CHANGELOG.md.
func golden(t *testing.T, name, got string) {
	path := "testdata/" + name
	if *update {
		if err := os.WriteFile(path, []byte(got), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	want, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(string(want), got); diff != "" {
		t.Errorf("%s differs; if that is meant, run: go test ./internal/cli -run Pinned -update\n%s", path, diff)
	}
}

func TestVerbsAndFlagsArePinned(t *testing.T) {
	var surface strings.Builder
	var walk func(*cobra.Command)
	walk = func(command *cobra.Command) {
		fmt.Fprintln(&surface, strings.Join(append([]string{command.CommandPath()}, command.Aliases...), " | "))
		command.LocalFlags().VisitAll(func(f *pflag.Flag) {
			fmt.Fprintf(&surface, "  %s %s = %q\n", strings.TrimSuffix("--"+f.Name+" -"+f.Shorthand, " -"), f.Value.Type(), f.DefValue)
		})
		for _, child := range command.Commands() {
			walk(child)
		}
	}
	walk(Command())
	golden(t, "verbs.golden", surface.String())
}

func TestJSONShapesArePinned(t *testing.T) {
	shapes := shapes{seen: map[reflect.Type]bool{}, queue: []reflect.Type{
		reflect.TypeFor[api.Harness](), reflect.TypeFor[api.Job](), reflect.TypeFor[api.RunsPage](), reflect.TypeFor[api.Source](),
		reflect.TypeFor[api.Triggered](), reflect.TypeFor[api.Capture](), reflect.TypeFor[api.LogsReply](), reflect.TypeFor[api.Profile](),
		reflect.TypeFor[api.Scratchpad](), reflect.TypeFor[api.ProjectUp](), reflect.TypeFor[api.ProjectDown](), reflect.TypeFor[api.Removed](),
		reflect.TypeFor[api.Daemon](), reflect.TypeFor[api.Check](), reflect.TypeFor[api.Event](), reflect.TypeFor[api.Change](),
		reflect.TypeFor[api.StatsRow](), reflect.TypeFor[api.RunResult](), reflect.TypeFor[api.RunEvent](), reflect.TypeFor[api.Enqueued](),
		reflect.TypeFor[stable.Verdict](), reflect.TypeFor[workflow.Event](), reflect.TypeFor[suite.Inspection](), reflect.TypeFor[suite.Outcome](),
	}}
	for len(shapes.queue) > 0 {
		next := shapes.queue[0]
		if shapes.queue = shapes.queue[1:]; !shapes.seen[next] {
			shapes.seen[next] = true
			fmt.Fprintln(&shapes.text, next)
			shapes.fields(next)
		}
	}
	golden(t, "json.golden", shapes.text.String())
}

// shapes writes each struct's JSON fields, with a ? after those that may be left out.
type shapes struct {
	text  strings.Builder
	queue []reflect.Type
	seen  map[reflect.Type]bool
}

func (s *shapes) fields(of reflect.Type) {
	for field := range of.Fields() {
		name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
		switch {
		case field.Anonymous && name == "":
			if field.Type.Kind() == reflect.Pointer {
				field.Type = field.Type.Elem()
			}
			s.fields(field.Type)
		case field.IsExported() && name != "-":
			fmt.Fprintf(&s.text, "  %s%s %s\n", name, strings.Repeat("?", strings.Count(options, "omit")), s.kind(field.Type))
		}
	}
}

func (s *shapes) kind(of reflect.Type) string {
	switch {
	case of.Kind() == reflect.Pointer:
		return s.kind(of.Elem())
	case of.Implements(reflect.TypeFor[encoding.TextMarshaler]()), of == reflect.TypeFor[json.RawMessage]():
		return of.String()
	case of.Kind() == reflect.Slice:
		return "[]" + s.kind(of.Elem())
	case of.Kind() == reflect.Map:
		return "map of " + s.kind(of.Elem())
	case of.Kind() == reflect.Struct:
		s.queue = append(s.queue, of)
		return of.String()
	}
	return strings.TrimSuffix(of.Kind().String(), "64")
}
