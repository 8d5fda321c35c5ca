package packaging_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"
)

func TestStageShipsTheExamplesThatTheManualLinks(t *testing.T) {
	prefix := t.TempDir()
	if out, err := exec.Command("./stage", prefix).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	doc := filepath.Join(prefix, "share/doc/harness")
	wanted := []string{"examples/alerts.yml", "examples/improve.yaml", "examples/suite/checks/count-lines.sh", "examples/stable/packages/daily-review/package.toml"}
	pages, _ := filepath.Glob(doc + "/*.md")
	link := regexp.MustCompile(`\]\(((?:examples|\.\./packaging|docs)/[^)#]*)`)
	for _, page := range pages {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		for _, match := range link.FindAllStringSubmatch(string(text), -1) {
			wanted = append(wanted, match[1])
		}
	}
	for _, path := range wanted {
		if _, err := os.Stat(filepath.Join(doc, path)); err != nil {
			t.Error(err)
		}
	}
}
