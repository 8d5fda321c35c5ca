package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"harness/internal/config/manifest"
	"harness/internal/paths"
)

// world is a throw-away home directory.
type world struct{ paths.Layout }

func newWorld(tb testing.TB) world {
	home := tb.TempDir()
	w := world{paths.New(home, filepath.Join(home, "state"), "")}
	w.write("conf/secrets.env", "TOKEN=hunter2-hunter2\n")
	return w
}

func (w world) path(name string) string { return filepath.Join(w.Home, name) }

func (w world) write(name, text string) string {
	check(os.MkdirAll(filepath.Dir(w.path(name)), 0o700))
	check(os.WriteFile(w.path(name), []byte(text), 0o600))
	return w.path(name)
}

func (w world) load(text string) (*Config, error) {
	return Load(w.write("conf/harness.toml", text), w.Layout)
}

func (w world) install(source manifest.Source, tables string) string {
	dir := source.Dir(w.Layout)
	w.write(filepath.Join(strings.TrimPrefix(dir, w.Home), manifest.File), "[package]\nname = '"+source.Package+"'\n"+tables)
	return dir
}

// harness loads one table, whose keys are parted by " | ".
func (w world) harness(keys string) *Harness {
	return must(w.load(lines("[harness.h] | " + keys))).Harnesses[0]
}

func lines(text string) string { return strings.ReplaceAll(text, " | ", "\n") + "\n" }

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty(), cmpopts.IgnoreUnexported(Config{})); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func fails(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got error %v\nwant one with %q", err, want)
	}
}
