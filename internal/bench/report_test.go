package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestRowsAreJudged(t *testing.T) {
	b := &bench{area: "fleet", results: &report{}}
	b.compare("list", figure{7.712, "ms"}, "tmux", figure{5, "ms"}, atMostTimes(1))
	b.compare("plain", figure{100.4, "MB/s"}, "tmux", figure{40, "MB/s"}, atLeastTimes(2))
	b.record("memory", figure{25, "MiB"}, atMost(25, "MiB"))
	b.compare("idle", figure{0, "ms"}, "tmux", figure{0, "ms"}, target{})
	want := []string{
		"| fleet | list | 7.71 ms | tmux: 5 ms | 1.54x | ≤ 1x | **missed** |\n",
		"| fleet | plain | 100 MB/s | tmux: 40 MB/s | 2.51x | ≥ 2x | met |\n",
		"| fleet | memory | 25 MiB |  |  | ≤ 25 MiB | met |\n",
		"| fleet | idle | 0 ms | tmux: 0 ms |  |  |  |\n",
	}
	if diff := cmp.Diff(want, b.results.targets); diff != "" {
		t.Error(diff)
	}
}

func TestPublishReplacesOnlyWhatWasMeasured(t *testing.T) {
	printed, page := filepath.Join(t.TempDir(), "printed"), filepath.Join(t.TempDir(), "page")
	old := report{[]string{tableRow("fleet", "old"), tableRow("echo", "old"), tableRow("echo", "gone")}, tableHeading("Call")}
	fresh := report{targets: []string{tableRow("output", "new"), tableRow("echo", "new")}}
	check(os.WriteFile(page, []byte("above\n"+old.String()+"below\n"), 0o600))
	check(os.WriteFile(printed, []byte(fresh.String()), 0o600))
	check(publish(printed, page))
	want := report{append(old.targets[:1], fresh.targets...), old.sweep}
	if diff := cmp.Diff("above\n"+want.String()+"below\n", string(must(os.ReadFile(page)))); diff != "" {
		t.Error(diff)
	}
}
