package screen

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

// tmux is a private server, the oracle for what a screen should show.
type tmux struct {
	t      *testing.T
	socket string
}

func startTmux(t *testing.T) tmux {
	t.Helper()
	server := tmux{t, filepath.Join(t.TempDir(), "s")}
	server.run("new-session", "-d", "cat", ";", "set", "-g", "status", "off", ";", "set", "-g", "default-terminal", "xterm-256color")
	t.Cleanup(func() { server.run("kill-server") })
	return server
}

func (m tmux) run(args ...string) string {
	m.t.Helper()
	cmd := exec.Command("tmux", append([]string{"-u", "-f", os.DevNull, "-S", m.socket}, args...)...)
	cmd.Env = append(os.Environ(), "LC_ALL=C.UTF-8", "SHELL=/bin/sh", "HOME="+filepath.Dir(m.socket), "XDG_CONFIG_HOME=")
	output, err := cmd.CombinedOutput()
	if err != nil {
		m.t.Fatalf("tmux %q: %v: %s", args, err, output)
	}
	return string(output)
}

func (m tmux) open(session, command string) {
	m.run("new-session", "-d", "-s", session, "-x", fmt.Sprint(recordedCols), "-y", fmt.Sprint(recordedRows), command)
}

// appearance is the text, the pen of every character, and the cursor. Links are left out, because
// tmux before 3.4 drops them. Its other known fault, splitting emoji sequences, is in no recording.
func (s *Screen) appearance() []string {
	rows := strings.Split(s.Text(), "\n")
	for y := range rows {
		var last pen
		for x, c := range s.rows[y].cells {
			p := s.palette.penOf(c)
			if p.link = 0; c&charMask != blank && p != last {
				rows[y] += fmt.Sprintf(" %d:%s", x, p.appendSGR(nil)[2:])
				last = p
			}
		}
	}
	x, y := s.Cursor()
	return append(rows, fmt.Sprintf("cursor %d,%d", x, y))
}

// awaitSame waits until a pane and ours look alike, and returns the difference if they never do.
func (m tmux) awaitSame(session string, ready func(pane string) bool, ours func() *Screen) (diff string) {
	m.t.Helper()
	for deadline := time.Now().Add(20 * time.Second); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		pane := m.run("capture-pane", "-p", "-e", "-t", session, ";", "display", "-p", "-t", session, "#{cursor_x} #{cursor_y} #{pane_title}")
		rows := strings.Split(pane, "\n")
		theirs := New(recordedCols, recordedRows, Hooks{})
		theirs.feed("\x1b)0" + strings.Join(rows[:recordedRows], "\r\n"))
		if _, err := fmt.Sscan(rows[recordedRows], &theirs.x, &theirs.y); err != nil {
			m.t.Fatal(err)
		}
		if diff = "not ready:\n" + pane; ready(theirs.Text() + rows[recordedRows]) {
			if diff = cmp.Diff(theirs.appearance(), ours().appearance()); diff == "" {
				break
			}
		}
	}
	return diff
}

func TestRecordingsLookAsInTmux(t *testing.T) {
	t.Parallel()
	server := startTmux(t)
	for name, output := range recordings(t) {
		file := filepath.Join(t.TempDir(), "output")
		if err := os.WriteFile(file, []byte(output+"\x1b]2;played\a"), 0o600); err != nil {
			t.Fatal(err)
		}
		server.open(name, "stty raw -echo; cat "+file+" -")
		s := New(recordedCols, recordedRows, Hooks{})
		s.feed(output)
		played := func(pane string) bool { return strings.HasSuffix(pane, "played") }
		if diff := server.awaitSame(name, played, func() *Screen { return s }); diff != "" {
			t.Fatalf("%s (-tmux +ours):\n%s", name, diff)
		}
	}
}

func TestLiveProgramsLookAsInTmux(t *testing.T) {
	t.Parallel()
	server, dir := startTmux(t), t.TempDir()
	var text strings.Builder
	for i := range 300 {
		fmt.Fprintf(&text, "func line%d() {\t// 日本語 café %s\n", i, strings.Repeat("wide 語 ", i%17))
	}
	if err := os.WriteFile(filepath.Join(dir, "sample.go"), []byte(text.String()), 0o600); err != nil {
		t.Fatal(err)
	}
	type step struct{ keys, shows string }
	for name, program := range map[string]struct {
		command string
		steps   []step
	}{
		"vim": {"vim -u DEFAULTS -i NONE -n sample.go", []step{
			{"Enter", "line3("}, {"150G", "line149("}, {"C-e C-e C-y dd O typed語 Escape", "typed語"},
			{":vsplit Enter :set Space number Enter C-d C-d", "[+]"}, {":qa! Enter", "ended"},
		}},
		"less": {"less sample.go", []step{{"Enter", "line3("}, {"/line200 Enter", "line201("}, {"k k k", "line199("}, {"G", "(END)"}, {"q", "ended"}}},
		"htop": {"htop --readonly -d 100 -p $$", []step{{"Enter", "F10"}, {"h", "select sort column"}, {"Space F2", "Display options"}, {"Down Down", "Meters"}}},
	} {
		file := filepath.Join(dir, name+".out")
		server.open(name, "cd "+dir+"; read go; printf '\\033[H\\033[2J'; "+program.command+"; echo ended; cat")
		server.run("pipe-pane", "-t", name, "cat >"+file)
		for _, step := range program.steps {
			server.run(append([]string{"send-keys", "-t", name}, strings.Fields(step.keys)...)...)
			diff := server.awaitSame(name, func(pane string) bool { return strings.Contains(pane, step.shows) }, func() *Screen {
				output, _ := os.ReadFile(file) // it may not be there yet
				s := New(recordedCols, recordedRows, Hooks{})
				s.feed(string(output))
				return s
			})
			if diff != "" {
				t.Fatalf("%s after %q (-tmux +ours):\n%s", name, step.keys, diff)
			}
		}
	}
}
