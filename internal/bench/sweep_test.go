package main

import (
	"os"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestTheSweepHasEveryVerb(t *testing.T) {
	timed := []string{"daemon start", "daemon stop"}
	for _, v := range slices.Concat(readingVerbs(), changingVerbs()) {
		timed = append(timed, v.line)
	}
	// These have no end, are timed through another call, or would change how the user's manager boots.
	spared := []string{"attach", "events", "mcp", "stdio-bridge", "daemon run", "daemon install", "daemon uninstall"}
	for line := range strings.Lines(string(must(os.ReadFile("../cli/testdata/verbs.golden")))) {
		names, isVerb := strings.CutPrefix(strings.TrimSpace(line), "harness ")
		name, _, _ := strings.Cut(names, " | ")
		if isVerb && !strings.HasPrefix(name, "agent stable") && !slices.Contains(spared, name) &&
			!slices.ContainsFunc(timed, func(line string) bool { return strings.HasPrefix(line+" ", name+" ") }) {
			t.Errorf("the sweep does not time %s", name)
		}
	}
}

func TestAFloorDoesNotExcuseACall(t *testing.T) {
	ms := func(taken time.Duration, bytes int) cost { return cost{taken * time.Millisecond, bytes} }
	calls := sheet{
		{name: "list", costs: []cost{ms(4, 100), ms(40, 1000)}},
		{name: "check", floor: parseConfig, costs: []cost{ms(4, 100), ms(24, 100)}},
	}
	lines, outgrowing := sweepTable([]scale{{10, false}, {2000, true}}, calls, sheet{{name: string(parseConfig), costs: []cost{ms(1, 0), ms(16, 0)}}})
	want := []string{"| list | 4 | 40 |  |  |\n", "| check | 4 | 24 | **yes** | 20, and 15 to parse the config |\n", "| *Floor:* parse the config | 1 | 16 |  |  |\n"}
	if outgrowing != 1 || !slices.Equal(lines[2:], want) {
		t.Errorf("%d outgrow in\n%s", outgrowing, strings.Join(lines, ""))
	}
}
