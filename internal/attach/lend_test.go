package attach

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"harness/internal/broker"
	"harness/internal/screen"
)

func (d *daemon) hasLoans(n int32) {
	d.t.Helper()
	eventually(d.t, func() string { return unless(d.loans.Load() == n, "lent terminals", fmt.Sprint(d.loans.Load())) })
}

// lent attaches to a guest that has set every mode.
func lent(t *testing.T) (*daemon, *guest, *terminal) {
	d := startDaemon(t, "", false)
	g := d.begin("one", broker.Run{})
	g.print(everyMode + "ready")
	u := d.attach(80, 10, "one")
	u.shows("ready", "1 of 3")
	d.hasLoans(1)
	return d, g, u
}

func (u *terminal) stopClient() {
	must(u.t, u.cmd.Process.Signal(syscall.SIGSTOP))
	var status syscall.WaitStatus
	_, err := syscall.Wait4(u.cmd.Process.Pid, &status, syscall.WUNTRACED, nil)
	must(u.t, err)
}

// wakes counts how often the client's threads have gone to sleep.
func (u *terminal) wakes() (total int) {
	threads, err := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/status", u.cmd.Process.Pid))
	must(u.t, err)
	for _, thread := range threads {
		status, err := os.ReadFile(thread)
		must(u.t, err)
		_, count, _ := strings.Cut(string(status), "\nvoluntary_ctxt_switches:")
		n, err := strconv.Atoi(strings.Fields(count)[0])
		must(u.t, err)
		total += n
	}
	return total
}

func TestKeysAndEchoesDoNotWakeALender(t *testing.T) {
	_, g, u := lent(t)
	const keys = 400
	before := u.wakes()
	for range keys {
		u.press("x")
		g.receives("x")
		g.print("x")
	}
	u.shows(strings.Repeat("x", 80))
	if n := u.wakes() - before; n > keys/2 {
		t.Errorf("%d keys woke the client %d times", keys, n)
	}
}

func TestTheDaemonLeavesAShellItsKeys(t *testing.T) {
	d, g, u := lent(t)
	u.stopClient()
	must(t, term.Restore(int(u.tty.Fd()), u.before))
	u.press("fg\n")
	d.hasLoans(0)
	must(t, syscall.SetNonblock(int(u.tty.Fd()), false))
	typed := make([]byte, 3)
	_, err := io.ReadFull(u.tty, typed)
	if must(t, err); string(typed) != "fg\n" {
		t.Errorf("the shell read %q", typed)
	}
	must(t, u.cmd.Process.Signal(syscall.SIGCONT))
	g.print(" again")
	u.shows("ready again")
	u.press("x")
	g.receives("x")
}

func TestALongPasteArrivesWhole(t *testing.T) {
	_, g, u := lent(t)
	paste := "\x1b[200~" + strings.Repeat("some text, with \x02d in it\r", 20_000) + screen.PasteEnd
	u.press(paste)
	g.receives(paste)
}

func TestTheDaemonCleansUpAfterAKilledLender(t *testing.T) {
	d, _, u := lent(t)
	must(t, u.cmd.Process.Kill())
	d.hasLoans(0)
	u.until("a clean screen", func(s *screen.Screen) bool {
		return s.Text() == "$ attach" && s.Modes() == screen.Modes{} && s.Title() == ""
	})
	if flags, err := unix.FcntlInt(u.tty.Fd(), unix.F_GETFL, 0); err != nil || flags&unix.O_NONBLOCK != 0 {
		t.Error("the terminal was left non-blocking")
	}
}

func TestTheLenderCleansUpAfterADaemonThatIsGone(t *testing.T) {
	d, _, u := lent(t)
	u.press("\x02l")
	u.shows("attached: two")
	u.press("\x02h\x02h")
	u.shows("attached: job")
	d.stop()
	u.shows("reconnecting", "attached: job")
	u.press("\x02d")
	u.endsClean("<nil>")

	d.serve()
	u = d.attach(80, 10, "one")
	u.until("the guest's modes", func(s *screen.Screen) bool { return s.Modes().Kitty != 0 })
	d.stop()
	u.shows("reconnecting", "ready")
	must(t, u.cmd.Process.Signal(syscall.SIGTERM))
	u.endsClean(Signalled{syscall.SIGTERM}.Error())
}

func TestADaemonThatHangsCannotKeepTheTerminal(t *testing.T) {
	d := startDaemon(t, "", false)
	d.hangs.Store(true)
	u := d.attach(80, 10, "one")
	d.hasLoans(1)
	u.press("\x02d")
	u.endsClean("<nil>")
}

func TestAStalledTerminalHoldsUpNobody(t *testing.T) {
	d, g, u := lent(t)
	other := d.attach(80, 10, "one")
	u.stalled.Lock()
	for i := range 20_000 { // short writes, which the guest's reader would paint itself
		g.print(fmt.Sprintf("%d %s\r\n", i, strings.Repeat("x", i%70)))
	}
	g.print("the end")
	other.shows("the end")
	u.stalled.Unlock()
	u.shows("19999", "the end")
	d.hasLoans(2)
}

func TestAStoppedLenderLosesTheLoanWhateverTheSettings(t *testing.T) {
	d, g, u := lent(t)
	u.stopClient()
	d.hasLoans(0)
	must(t, u.cmd.Process.Signal(syscall.SIGCONT))
	g.print(" again")
	u.shows("ready again")
	u.press("x")
	g.receives("x")
	u.press("\x02d")
	u.endsClean("<nil>")
}

func TestALenderThatAnswersKeepsTheLoan(t *testing.T) {
	d, _, _ := lent(t)
	time.Sleep(maxSilence + hostPing/2)
	if d.loans.Load() != 1 {
		t.Error("an idle loan ended")
	}
}
