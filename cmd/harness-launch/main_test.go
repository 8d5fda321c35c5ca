package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// The programs are built as a package has them, and run a job on the embedded manager.
func TestAnInstalledHarnessRunsThroughItsLauncherOrAlone(t *testing.T) {
	home := t.TempDir()
	harness, launcher := home+"/bin/harness", home+"/lib/harness/harness-launch"
	compile := exec.Command("packaging/compile", "1.0.0", harness, launcher)
	compile.Dir = "../.."
	if out, err := compile.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	config := "[harness.job]\nharness = 'command'\nargv = ['sh', '-c', 'echo hello; exit 3']\nschedule = '@yearly'\n"
	if err := os.WriteFile(home+"/harness.toml", []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	run := func(args ...string) (string, int) {
		cmd := exec.Command(harness, args...)
		cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + home, "XDG_RUNTIME_DIR=" + home, "HARNESS_CONFIG=" + home + "/harness.toml", "HARNESS_MANAGER=embedded"}
		out, _ := cmd.CombinedOutput()
		return string(out), cmd.ProcessState.ExitCode()
	}
	for _, want := range []string{launcher, harness} {
		out, code := run("trigger", "job", "--wait")
		links, _ := filepath.Glob(home + "/harness*/helper/harness")
		used, _ := os.Readlink(strings.Join(links, ""))
		run("daemon", "stop")
		if code != 3 || !strings.Contains(out, "hello") || used != want {
			t.Fatalf("through %q, want %q: exit %d: %s", used, want, code, out)
		}
		_ = os.Remove(launcher) // the second time round it is gone
	}
}
