package agenttest

import (
	"bufio"
	"encoding/base64"
	"fmt"
	"os"
	"strings"
	"uuid"

	"golang.org/x/term"
)

// terminal is the stand-in's interactive side.
type terminal struct{ input *bufio.Reader }

// converse takes turns until it is told to leave, and returns the exit code.
func (s *standIn) converse() int {
	if modes, err := term.MakeRaw(0); err == nil {
		s.mu.Lock()
		s.restore = func() { _ = term.Restore(0, modes) } // the terminal may have hung up
		s.mu.Unlock()
	}
	t := &terminal{bufio.NewReader(os.Stdin)}
	fmt.Print("\x1b[?2004h")
	if os.Getenv("AGENTTEST_TRUST") != "" {
		t.ask("Trust this folder?", "trust this folder")
		t.report("clear", "")
	}
	t.println("Stand-in for Claude Code, session " + s.session)
	s.declare("idle")
	t.report("idle", "")
	for prompt := s.operand; ; prompt = "" {
		if prompt == "" {
			fmt.Print("> ")
			prompt = t.readLine()
		}
		switch strings.TrimSpace(prompt) {
		case "":
		case "/exit":
			return 0
		case "/clear":
			s.mu.Lock()
			s.leaveSession()
			s.session, s.totals = uuid.New().String(), map[string]modelUsage{}
			s.mu.Unlock()
			s.keep(`"type":"user","isMeta":true,"message":{"role":"user","content":[{"type":"text","text":"<command-name>/clear</command-name>"}]}`)
			s.declare("idle")
			t.println("New session " + s.session)
		default:
			s.declare("busy")
			t.report("working", "")
			end := s.play(prompt, t)
			s.keep(`"type":"system","subtype":"turn_duration"`)
			t.println(end.answer)
			s.declare("idle")
			if end.failed {
				t.report("error", end.answer)
			} else {
				t.report("done", "")
			}
			if end.leave {
				return end.code
			}
		}
	}
}

func (t *terminal) println(text string) { fmt.Print(strings.ReplaceAll(text+"\n", "\n", "\r\n")) }

func (t *terminal) report(state, message string) {
	if message != "" {
		message = ":msg=" + base64.StdEncoding.EncodeToString([]byte(message))
	}
	fmt.Printf("\x1b]7501;state=%s:app=claude-code%s\x1b\\", state, message)
}

func (t *terminal) ask(question, message string) {
	t.println(question + "\n❯ 1. Yes\n  2. No")
	t.report("blocked:kind=permission", message)
	t.readLine()
}

// readLine echoes and returns a line. Line ends within a paste are part of it. The end of input reads as /exit.
func (t *terminal) readLine() string {
	var line []byte
	for pasting := false; ; {
		b, err := t.input.ReadByte()
		switch {
		case err != nil || b == 4:
			return "/exit"
		case b == 0x1b:
			if t.input.Buffered() < 5 {
				continue
			}
			if mark, _ := t.input.Peek(5); string(mark) == "[200~" || string(mark) == "[201~" {
				pasting = mark[3] == '0'
				must(t.input.Discard(5))
			}
		case b == '\r' || b == '\n':
			if t.println(""); !pasting {
				return string(line)
			}
			line = append(line, '\n')
		default:
			line = append(line, b)
			must(os.Stdout.Write([]byte{b}))
		}
	}
}
