package notify

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"harness/internal/api"
	"harness/internal/config"
)

// start runs script as the hook, with a file of its own as $1.
func start(t *testing.T, script string, cooldown time.Duration) (n *Notifier, read func() string) {
	file := filepath.Join(t.TempDir(), "out")
	n = New(slog.New(slog.DiscardHandler))
	n.Apply(&config.Notify{
		Command: []string{"/bin/sh", "-c", script, "hook", file}, Timeout: time.Minute, Cooldown: cooldown,
		Events: []config.NotifyEvent{config.NotifyFailed, config.NotifyFlapping},
	})
	t.Cleanup(func() { n.abort(); n.Close() })
	return n, func() string {
		data, _ := os.ReadFile(file)
		return string(data)
	}
}

func TestNoticeArrivesMaskedOnStdinAndInTheEnvironment(t *testing.T) {
	n, read := start(t, `{ cat; echo "$HARNESS_NOTIFY_EVENT|$HARNESS_NOTIFY_HARNESS|$HARNESS_NOTIFY_STATE|$HARNESS_NOTIFY_MESSAGE"; } >"$1"`, 0)
	token := "ghp_" + strings.Repeat("aB3x", 9)
	n.Send(Notice{Event: config.NotifyFailed, Harness: "a", State: api.Failed, Message: "$(id)\x00 \x1b[31mgave\nup", Cause: "bad " + token, ExitCode: new(0)})
	n.workers.Wait()
	stdin, env, _ := strings.Cut(read(), "\n")
	var got payload
	if err := json.Unmarshal([]byte(stdin), &got); err != nil {
		t.Fatal(err)
	}
	if got.Version != 1 || got.Host == "" || got.Time.IsZero() || got.ExitCode == nil || !strings.HasPrefix(got.Cause, "bad ") || strings.Contains(stdin, token) {
		t.Errorf("stdin: %s", stdin)
	}
	if env != "failed|a|failed|$(id) gave up\n" {
		t.Errorf("environment: %q", env)
	}
}

func TestCooldownIsPerHarnessAndEventAndRecoveryClearsIt(t *testing.T) {
	n, read := start(t, `[ $HARNESS_NOTIFY_HARNESS = b ] || echo $HARNESS_NOTIFY_EVENT >>"$1"`, time.Hour)
	for _, event := range []config.NotifyEvent{"failed", "failed", "flapping", "run_failed", "recovered", "flapping", "failed"} {
		n.Send(Notice{Event: event, Harness: "a"})
	}
	n.Send(Notice{Event: "failed", Harness: "b"})
	n.workers.Wait()
	if got := read(); got != "failed\nflapping\nfailed\n" {
		t.Errorf("delivered %q", got)
	}
	if got := n.Outcomes(); got[Outcome{"failed", ResultOK}] != 3 || got[Outcome{"failed", ResultSuppressed}] != 1 || got[Outcome{"flapping", ResultSuppressed}] != 1 {
		t.Errorf("outcomes: %v", got)
	}
}

func TestAHungCommandBlocksNobodyAndAFullQueueDrops(t *testing.T) {
	n, read := start(t, `[ $HARNESS_NOTIFY_HARNESS = hung ] && exec sleep 600; echo done >"$1"`, 0)
	n.Send(Notice{Event: "failed", Harness: "hung"})
	n.Send(Notice{Event: "failed", Harness: "other"})
	for range queueSize + 3 {
		n.Send(Notice{Event: "failed", Harness: "hung"})
	}
	eventually(t, func() bool { return read() == "done\n" })
	if got := n.Outcomes()[Outcome{"failed", ResultDropped}]; got != 3 {
		t.Errorf("dropped %d", got)
	}
}

func TestTimeoutKillsTheProcessGroup(t *testing.T) {
	n, read := start(t, `sleep 600 & echo $! >"$1"; wait`, 0)
	// On a busy machine the shell may need longer to get as far as its child.
	for n.hook.Timeout = 100 * time.Millisecond; read() == ""; n.hook.Timeout *= 2 {
		if got, err := n.Test(t.Context()); err != nil || got.Result != ResultTimeout {
			t.Fatalf("got %+v, %v", got, err)
		}
	}
	eventually(t, func() bool {
		stat, err := os.ReadFile("/proc/" + strings.TrimSpace(read()) + "/stat")
		return err != nil || strings.Contains(string(stat), ") Z")
	})
}

func TestAFailureShowsItsCauseButNoArgument(t *testing.T) {
	n, _ := start(t, `echo "cannot reach $1" >&2; exit 3`, 0)
	got, err := n.Test(t.Context())
	if err != nil || got.Result != ResultError || !strings.HasPrefix(got.Error, "exit status 3: cannot reach") {
		t.Fatalf("got %+v, %v", got, err)
	}
	status := n.Status()
	if text := fmt.Sprint(status, status.Last); status.Last.Event != "test" || strings.Contains(text, n.hook.Command[4]) {
		t.Errorf("status: %s", text)
	}
	n.Apply(nil)
	if _, err := n.Test(t.Context()); err == nil || n.Status() != nil {
		t.Error("a notifier without a table still has a hook")
	}
}

func eventually(t *testing.T, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("timed out")
		}
	}
}
