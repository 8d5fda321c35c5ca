package service

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"harness/internal/paths"
	"harness/internal/problem"
	"harness/systemd"
)

func TestThePackagedUnitIsTheOneThatWeRun(t *testing.T) {
	packaged, err := os.ReadFile("../../packaging/harness.service")
	if err != nil {
		t.Fatal(err)
	}
	settings := func(text string) []string {
		return slices.DeleteFunc(strings.Split(text, "\n"), func(line string) bool {
			return strings.HasPrefix(line, "#") || strings.HasPrefix(line, "Documentation=")
		})
	}
	own := Instance{Layout: paths.Layout{Prefix: paths.DefaultPrefix}}.unitFile("/usr/bin/harness")
	if diff := cmp.Diff(settings(own), settings(string(packaged))); diff != "" {
		t.Errorf("packaging/harness.service differs from units.Daemon (-want +got):\n%s", diff)
	}
}

func TestWithNoSystemdTheFixIsACommandThatWorks(t *testing.T) {
	if systemd.Booted() {
		t.Skip("this host has systemd")
	}
	home := t.TempDir()
	t.Setenv("XDG_RUNTIME_DIR", home)
	in := Instance{Layout: paths.New(home, home, home)}
	_, install := in.Install(t.Context())
	_, uninstall := in.Uninstall(t.Context())
	for want, err := range map[string]error{"use: harness daemon --detach": install, "use: harness daemon stop": uninstall} {
		if !problem.Is(err, systemd.CodeNoManager) || problem.From(err).Hint != want {
			t.Errorf("got %#v, want the fix %q", err, want)
		}
	}
}
