package config

import (
	"os"
	"testing"
)

func TestAProjectHasOneNameHoweverItIsWritten(t *testing.T) {
	w := newWorld(t)
	for written, want := range map[string]string{`"shop"`: "shop", `"""shop"""`: "shop", "'''\r\nshop'''": "shop", `"sh\u006fp"`: "shop"} {
		file := w.write("app/harness.toml", lines("[project] | name = "+written))
		equal(t, []string{must(ProjectName(file)), must((*Config)(nil).LoadProject(file, w.Layout)).Name}, []string{want, want})
	}
}

func TestAStrangersFileInAnOpenDirectoryIsNoProject(t *testing.T) {
	w := newWorld(t)
	file := w.write("open/harness.toml", "")
	isFound := func() bool {
		_, found := FindProject(w.path("open/mine"), w.Layout, "")
		return found
	}
	check(os.Chmod(w.path("open"), os.ModeSticky|0o777))
	own := isFound()
	if err := os.Chown(file, os.Geteuid()+1, -1); err != nil {
		t.Skip("only root can give a file away")
	}
	strangers := isFound()
	check(os.Chmod(w.path("open"), 0o775))
	colleagues := isFound()
	equal(t, []bool{own, strangers, colleagues}, []bool{true, false, true})
}
