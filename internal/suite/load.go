package suite

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"harness/internal/config/keys"
	"harness/internal/config/tomldoc"
	"harness/internal/problem"
)

const (
	maxFileBytes = 4 << 20
	maxFiles     = 64
	maxFaults    = 20
)

// Load reads a suite file, then applies each KEY=VALUE of sets. Its error holds every fault.
func Load(path string, sets []string) (*Suite, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	l := newLoader(path)
	l.file(path)
	for _, set := range sets {
		l.set(set)
	}
	return l.finish()
}

type loader struct {
	suite  *Suite
	tasks  map[string]*Task
	open   []string // the files being read, outermost first
	files  int
	faults []string
}

func newLoader(path string) *loader {
	return &loader{suite: &Suite{Path: path, Seeds: []int64{0}, Budget: keys.Defaults[Budget]()}, tasks: map[string]*Task{}}
}

func (l *loader) fault(where, message, hint string) {
	if hint != "" {
		message += " (" + hint + ")"
	}
	l.faults = append(l.faults, where+": "+message)
}

func (l *loader) finish() (*Suite, error) {
	if len(l.faults) == 0 {
		if len(l.suite.Tasks) == 0 {
			l.fault(l.suite.Path, "it has no task", "add a [task.NAME] with a prompt and a check")
		}
		for _, task := range l.suite.Tasks {
			if task.Prompt == "" || len(task.Check) == 0 || task.Check[0] == "" {
				l.fault(l.suite.Path, "task."+task.Name+" needs a prompt and a check", `a check is a command, such as ["make", "test"]`)
			}
		}
	}
	if extra := len(l.faults) - maxFaults; extra > 0 {
		l.faults = append(l.faults[:maxFaults], fmt.Sprintf("and %d more", extra))
	}
	if len(l.faults) > 0 {
		return nil, problem.New(CodeInvalid, strings.Join(l.faults, "\n"))
	}
	return l.suite, nil
}

func (l *loader) file(path string) {
	if l.files++; slices.Contains(l.open, path) {
		l.fault(path, "it includes itself", "")
		return
	} else if l.files > maxFiles {
		l.fault(path, fmt.Sprintf("a suite is made of at most %d files", maxFiles), "")
		return
	}
	text, err := tomldoc.ReadText(path, maxFileBytes)
	if err != nil {
		l.faults = append(l.faults, err.Error())
		return
	}
	l.open = append(l.open, path)
	l.text(text, path)
	l.open = l.open[:len(l.open)-1]
}

func (l *loader) text(text, path string) {
	at := func(line int) string { return fmt.Sprintf("%s:%d", path, line) }
	if root, err := tomldoc.Parse(text); err != nil {
		l.fault(at(err.Line), err.Message, err.Hint)
	} else {
		l.merge(root, filepath.Dir(path), at)
	}
}

// set takes a value that is not TOML for a string.
func (l *loader) set(set string) {
	at := func(int) string { return "--set " + set }
	key, value, ok := strings.Cut(set, "=")
	root, err := tomldoc.Parse(key + "=" + value)
	if err != nil {
		root, err = tomldoc.Parse(key + "=" + tomldoc.Quote(value))
	}
	if !ok || err != nil {
		l.fault(at(0), "it is not KEY=VALUE", "write it like budget.max_cost_usd=0.5")
		return
	}
	l.merge(root, filepath.Dir(l.suite.Path), at)
}

// merge lays a document over what has been read: tables merge by key, and other values replace.
func (l *loader) merge(root *tomldoc.Node, dir string, at func(line int) string) {
	d := &keys.Decoder{
		Report: func(f keys.Fault) {
			l.fault(at(cmp.Or(f.Line, f.Node.Line)), tomldoc.JoinPath(f.Node.Path()...)+": "+f.Message, f.Hint)
		},
		Expand:  func(path string) (string, error) { return expand(path, dir) },
		Refused: refused,
	}
	decode := func(item *tomldoc.Node) {
		keys.Decode(d, &tomldoc.Node{Type: tomldoc.Table, Items: []*tomldoc.Node{item}}, l.suite)
	}
	if include := root.Get("include"); include != nil {
		l.suite.Include = nil
		decode(include)
		for _, path := range l.suite.Include {
			if path != "" {
				l.file(path)
			}
		}
	}
	for _, item := range root.Items {
		switch {
		case item.Key == "include":
		case item.Key == "seeds":
			l.seeds(d, item)
		case item.Key == "task":
			l.taskTables(d, item, dir)
		case item.Key == "tasks" && item.Type == tomldoc.Table:
			d.Report(keys.Fault{Node: item, Message: "must be a list of names", Hint: "define a task under [task.NAME]"})
		default:
			decode(item)
		}
	}
}

func (l *loader) seeds(d *keys.Decoder, n *tomldoc.Node) {
	text := n.Text
	if n.Type == tomldoc.List {
		parts := make([]string, len(n.Items))
		for i, item := range n.Items {
			parts[i] = item.Text
		}
		text = strings.Join(parts, ",")
	}
	var err error
	if l.suite.Seeds, err = ParseSeeds(text); err != nil {
		d.Report(keys.Fault{Node: n, Message: err.Error(), Hint: `write it like [1, 2] or "1-4,9"`})
	}
}

func (l *loader) taskTables(d *keys.Decoder, tables *tomldoc.Node, dir string) {
	if tables.Type != tomldoc.Table {
		d.Report(keys.Fault{Node: tables, Message: "must hold named tables", Hint: "begin each task with [task.NAME]"})
		return
	}
	for _, table := range tables.Items {
		if !isTaskName(table.Key) {
			d.Report(keys.Fault{Node: table, Message: "cannot name a task", Hint: `use up to 100 letters, digits, ., _ and -, and not "all"`})
			continue
		}
		task := l.tasks[table.Key]
		if task == nil {
			task = new(keys.Defaults[Task]())
			task.Name, l.tasks[table.Key], l.suite.Tasks = table.Key, task, append(l.suite.Tasks, task)
		}
		if keys.Decode(d, table, task); table.Get("check") != nil {
			task.dir = dir
		}
	}
}

func refused(key *tomldoc.Node) (message, hint string) {
	if len(key.Path()) > 1 {
		return "", ""
	}
	switch key.Key {
	case "seed":
		return "unknown key", `did you mean "seeds"?`
	case "overrides":
		return "there are no agent or model files to override", "set agent, model or system_prompt, or name a harness"
	case "strict", "bench", "layouts", "layout_pack_seed", "dev_layout_dir", "deploy", "endpoint", "timeout_seconds", "worker", "suite":
		return "is a simulator's setting, and here a task is a prompt and a check", "remove it"
	}
	return "", ""
}

func expand(path, dir string) (string, error) {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		home, err := os.UserHomeDir()
		return filepath.Join(home, rest), err
	}
	if filepath.IsAbs(path) {
		return filepath.Clean(path), nil
	}
	return filepath.Join(dir, path), nil
}
