package agenttest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
	"uuid"

	"github.com/tidwall/gjson"
)

// standIn is one run of the scripted claude.
type standIn struct {
	flags   map[string]string
	operand string
	oneShot bool
	store   string
	cwd     string
	restore func() // the terminal's modes

	mu      sync.Mutex // guards what a signal's farewell reads, and writes to the transcript
	session string
	totals  map[string]modelUsage // of the session, earlier runs included
}

// Main runs the stand-in for claude-code and exits. The package comment tells how to steer it.
func Main() {
	s := &standIn{flags: map[string]string{}, totals: map[string]modelUsage{}, restore: func() {}}
	s.parse(os.Args[1:])
	if _, ok := s.flags["--version"]; ok {
		fmt.Println("0.0.0 (stand-in for Claude Code)")
		os.Exit(0)
	}
	var err error
	s.cwd, err = syscall.Getwd()
	check(err)
	s.store = cmp.Or(os.Getenv("CLAUDE_CONFIG_DIR"), filepath.Join(os.Getenv("HOME"), ".claude"))
	s.session = cmp.Or(s.flags["--resume"], s.flags["--session-id"], uuid.New().String())
	if log := os.Getenv("AGENTTEST_LOG"); log != "" {
		appendLine(log, fmt.Sprintf(`{"args":%s,"dir":%s,"session":%s}`, encode(os.Args[1:]), encode(s.cwd), encode(s.session)))
	}
	s.openSession()

	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGHUP)
	go func() { s.exit(128 + int((<-signals).(syscall.Signal))) }()
	if !s.oneShot {
		s.exit(s.converse())
	}
	prompt := s.operand
	if prompt == "" {
		input, err := io.ReadAll(os.Stdin)
		check(err)
		prompt = string(input)
	}
	s.declare("busy")
	s.exit(s.play(prompt, nil).code)
}

func (s *standIn) parse(args []string) {
	valued := []string{
		"--output-format", "--session-id", "--resume", "--model", "--max-turns", "--max-budget-usd", "--mcp-config",
		"--json-schema", "--append-system-prompt-file", "--append-system-prompt", "--permission-mode", "--settings",
	}
	for i := 0; i < len(args); i++ {
		switch arg := args[i]; {
		case arg == "--allowedTools":
			for i+1 < len(args) && !strings.HasPrefix(args[i+1], "-") {
				i++
			}
		case slices.Contains(valued, arg) && i+1 < len(args):
			i++
			s.flags[arg] = args[i]
		case strings.HasPrefix(arg, "-"):
			s.flags[arg] = ""
			s.oneShot = s.oneShot || arg == "-p" || arg == "--print"
		default:
			s.operand = arg
		}
	}
}

func (s *standIn) openSession() {
	_, err := os.Stat(s.transcript())
	switch resuming := s.flags["--resume"] != ""; {
	case resuming && err != nil:
		message := "No conversation found with session ID: " + s.session
		fmt.Fprintln(os.Stderr, message)
		s.print(`"type":"result","subtype":"error_during_execution","is_error":true,"total_cost_usd":0,"startup_failure_reason":"resume_target_not_found","errors":[%s]`, encode(message))
		os.Exit(1)
	case !resuming && err == nil:
		check(fmt.Errorf("session ID %s is already in use", s.session))
	}
	for _, record := range s.history() {
		if record.Get("type").Str == "cost-state" {
			check(json.Unmarshal([]byte(record.Get("modelUsage").Raw), &s.totals))
		}
	}
}

func (s *standIn) history() (records []gjson.Result) {
	data, err := os.ReadFile(s.transcript())
	if !errors.Is(err, fs.ErrNotExist) {
		check(err)
	}
	for line := range strings.Lines(string(data)) {
		records = append(records, gjson.Parse(line))
	}
	return records
}

func (s *standIn) transcript() string {
	project := regexp.MustCompile(`[^A-Za-z0-9]`).ReplaceAllString(s.cwd, "-")
	return filepath.Join(s.store, "projects", project[:min(len(project), 200)], s.session+".jsonl")
}

func (s *standIn) statusFile() string {
	return filepath.Join(s.store, "sessions", strconv.Itoa(os.Getpid())+".json")
}

func (s *standIn) declare(status string) {
	check(os.MkdirAll(filepath.Dir(s.statusFile()), 0o700))
	text := fmt.Sprintf(`{"pid":%d,"sessionId":%q,"cwd":%s,"status":%q}`, os.Getpid(), s.session, encode(s.cwd), status)
	check(os.WriteFile(s.statusFile(), []byte(text), 0o600))
}

func stamp() string { return time.Now().UTC().Format("2006-01-02T15:04:05.000Z") }

// print writes a record, given as its fields, to a one-shot's stream.
func (s *standIn) print(format string, args ...any) {
	if s.oneShot {
		fmt.Printf(`{%s,"session_id":%q,"timestamp":%q}`+"\n", fmt.Sprintf(format, args...), s.session, stamp())
	}
}

// keep writes a record, given as its fields, to the transcript.
func (s *standIn) keep(format string, args ...any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	appendLine(s.transcript(), fmt.Sprintf(`{%s,"sessionId":%q,"timestamp":%q}`, fmt.Sprintf(format, args...), s.session, stamp()))
}

// leaveSession writes the session's totals. The caller holds mu.
func (s *standIn) leaveSession() {
	if len(s.totals) > 0 {
		appendLine(s.transcript(), fmt.Sprintf(`{"type":"cost-state","totalCostUSD":%g,"modelUsage":%s}`, s.sessionCost(), encode(s.totals)))
	}
}

func (s *standIn) sessionCost() (sum float64) {
	for _, used := range s.totals {
		sum += used.Cost
	}
	return sum
}

func (s *standIn) exit(code int) {
	s.mu.Lock()
	s.leaveSession()
	_ = os.Remove(s.statusFile()) // there is none yet at the trust dialog
	s.restore()
	os.Exit(code)
}

func appendLine(path, line string) {
	check(os.MkdirAll(filepath.Dir(path), 0o700))
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	check(err)
	_, err = file.WriteString(line + "\n")
	check(errors.Join(err, file.Close()))
}

func encode[T string | []string | map[string]string | map[string]modelUsage](value T) string {
	data, _ := json.Marshal(value) // none of these types can fail
	return string(data)
}

func check(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, "Error:", err)
		os.Exit(1)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
