package cli

import (
	"context"
	"reflect"
	"strconv"
	"testing"
	"time"

	"harness/internal/api"
)

// BenchmarkList is the whole verb but for starting the process, and includes the daemon's encoding.
func BenchmarkList(b *testing.B) {
	fleet := make([]api.Harness, 200)
	for i := range fleet {
		fleet[i] = api.Harness{
			Name: "agent-" + strconv.Itoa(i), State: api.Running, Enabled: true, PID: 40000 + i, RunID: 3,
			LastStarted: time.Now(), Adapter: "claude-code", Agent: "claude-code", Description: "reviews pull requests", Activity: "idle", IdleMS: 1234,
		}
	}
	server := scripted(b)
	api.List.Handle(server, func(context.Context, api.ListRequest) ([]api.Harness, error) { return fleet, nil })
	api.Rows.Handle(server, func(context.Context, api.RowsRequest) (rows []api.Row, _ error) {
		for i := range fleet {
			rows = append(rows, api.RowOf(&fleet[i]))
		}
		return rows, nil
	})
	for _, args := range [][]string{{"list"}, {"list", "--json"}, {"--version"}} {
		b.Run(args[len(args)-1], func(b *testing.B) {
			for b.Loop() {
				if got := invoke(b.Context(), args...); got.code != 0 {
					b.Fatal(got)
				}
			}
		})
	}
}

func TestEachVerbIsListedUnderItsOwnName(t *testing.T) {
	for _, group := range groups() {
		for _, verb := range group.verbs {
			if name := verb.command(newApp()).Name(); name != verb.name {
				t.Errorf("%s is listed as %s", name, verb.name)
			}
		}
	}
}

// A field that a short row leaves out must be one that the table would not have shown.
func TestAShortRowShowsWhatTheWholeHarnessDoes(t *testing.T) {
	now := time.Now()
	for _, field := range reflect.VisibleFields(reflect.TypeFor[api.Harness]()) {
		for _, state := range []api.State{api.Running, api.Stopped, api.Failed} {
			h := api.Harness{Name: "a", State: state}
			switch value := reflect.ValueOf(&h).Elem().FieldByIndex(field.Index); {
			case field.Type == reflect.TypeFor[time.Time]():
				value.Set(reflect.ValueOf(now.Add(time.Hour)))
			case value.Kind() == reflect.String:
				value.SetString("idle")
			case value.Kind() == reflect.Bool:
				value.SetBool(true)
			case value.CanInt():
				value.SetInt(5000)
			case value.Kind() == reflect.Pointer:
				value.Set(reflect.New(field.Type.Elem()))
			case value.Kind() == reflect.Slice:
				value.Set(reflect.MakeSlice(field.Type, 1, 1))
			}
			for _, terminal := range []bool{false, true} {
				short := string(harnessTable([]api.Row{api.RowOf(&h)}, false, terminal, now).Render(nil, 0))
				if whole := string(harnessTable([]api.Row{{Whole: &h}}, false, terminal, now).Render(nil, 0)); short != whole {
					t.Errorf("with %s:\n%swant\n%s", field.Name, short, whole)
				}
			}
		}
	}
}
