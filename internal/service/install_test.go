package service

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"harness/internal/paths"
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
