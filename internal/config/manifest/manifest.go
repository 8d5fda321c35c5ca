// Package manifest reads package.toml, which describes an agent package. A manifest is untrusted input.
package manifest

import (
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"harness/internal/config/tomldoc"
	"harness/internal/problem"
	"harness/internal/schedule"
)

// File is the manifest's name in a package's directory.
const File = "package.toml"

// MaxSize is the largest manifest, in bytes.
const MaxSize = 1 << 20

// PromptKeys are the harness keys that give a prompt. They share one slot.
var PromptKeys = []string{"prompt", "prompt_file", "prompt_template", "prompt_template_file"}

// Manifest is a valid package.toml.
type Manifest struct {
	Dir  string `json:"-"`
	Text string `json:"-"` // as written

	Package  Package  `json:"package" is:"required" doc:"What the package is."`
	Harness  Harness  `json:"harness" is:"required" doc:"The harness keys that it supplies."`
	Requests Requests `json:"requests" doc:"What it asks to be allowed."`
	Env      []Env    `json:"env,omitempty" doc:"The variables that it reads."`
	Defaults Defaults `json:"defaults" doc:"Keys that install offers to write."`

	Root *tomldoc.Node `json:"-"` // each key as written, with its line
}

// Package is the [package] table.
type Package struct {
	Name        string `json:"name" is:"required" doc:"The same as its directory's."`
	Version     string `json:"version,omitempty" doc:"Free text. A pin is a commit, not a version."`
	Description string `json:"description,omitempty" doc:"Free text."`
	Author      string `json:"author,omitempty" doc:"Free text."`
	Homepage    string `json:"homepage,omitempty" doc:"Links to its host are not findings."`
	License     string `json:"license,omitempty" is:"filled" doc:"An SPDX expression."`
}

// Harness is the [harness] table. Paths are as written: relative to the package.
type Harness struct {
	Kind               string   `json:"harness" is:"required,filled" doc:"The kind."`
	Args               []string `json:"args,omitempty" doc:"As on a harness."`
	Argv               []string `json:"argv,omitempty" doc:"As on a harness."`
	Model              string   `json:"model,omitempty" is:"word" doc:"As on a harness."`
	AutoAccept         *bool    `json:"auto_accept,omitempty" doc:"As on a harness."`
	Quiet              *bool    `json:"quiet,omitempty" doc:"As on a harness."`
	MaxTurns           *int     `json:"max_turns,omitempty" min:"0" doc:"As on a harness."`
	Prompt             string   `json:"prompt,omitempty" is:"filled" doc:"As on a harness."`
	PromptFile         string   `json:"prompt_file,omitempty" is:"path,filled" doc:"As on a harness."`
	PromptTemplate     string   `json:"prompt_template,omitempty" is:"filled" doc:"As on a harness."`
	PromptTemplateFile string   `json:"prompt_template_file,omitempty" is:"path,filled" doc:"As on a harness."`
	SystemPromptFile   string   `json:"system_prompt_file,omitempty" is:"path,filled" doc:"As on a harness."`
	MCPConfig          string   `json:"mcp_config,omitempty" is:"path,filled" doc:"As on a harness."`
	AllowedTools       []string `json:"allowed_tools,omitempty" is:"entries" doc:"As on a harness."`
	SkillPaths         []string `json:"skill_paths,omitempty" is:"path,entries" doc:"As on a harness."`
}

// PathKeys are the [harness] keys that name files or directories of the package.
var PathKeys = []string{"prompt_file", "prompt_template_file", "system_prompt_file", "mcp_config", "skill_paths"}

// Requests is the [requests] table. Nil means that the package does not say.
type Requests struct {
	Network    *bool    `json:"network,omitempty" doc:"Whether it uses the network."`
	SkillPaths *bool    `json:"skill_paths,omitempty" doc:"Whether its skills join the agent's."`
	MCPAllow   []string `json:"mcp_allow,omitempty" enum:"read write" doc:"The scopes that it wants."`
}

// Env is a variable that a package reads. A package carries names, never values.
type Env struct {
	Name        string `json:"name" is:"required" doc:"The variable."`
	Required    bool   `json:"required,omitempty" doc:"Whether the package fails without it."`
	Secret      bool   `json:"secret,omitempty" doc:"Only a label."`
	Description string `json:"description,omitempty" doc:"One line."`
}

// Defaults is the [defaults] table, in the order in which install offers them.
type Defaults struct {
	Schedule     *schedule.Cron  `json:"schedule,omitempty" doc:"As on a harness."`
	Triggers     []string        `json:"triggers,omitempty" is:"filled,entries,unique" doc:"As on a harness."`
	Timeout      *time.Duration  `json:"timeout,omitempty" min:"0" doc:"As on a harness."`
	OnOverlap    string          `json:"on_overlap,omitempty" enum:"skip queue replace" doc:"As on a harness."`
	CatchUp      *bool           `json:"catch_up,omitempty" doc:"As on a harness."`
	Hours        *schedule.Hours `json:"operating_hours,omitempty" doc:"As on a harness."`
	Restart      string          `json:"restart,omitempty" enum:"no always unless-stopped on-failure" doc:"As on a harness."`
	RestartDelay *int            `json:"restart_delay,omitempty" min:"0" doc:"As on a harness."`
	Workdir      string          `json:"workdir,omitempty" is:"filled" doc:"As on a harness."`
}

// Error is a manifest's first violation.
type Error struct {
	Path               string
	Line               int
	Key, Message, Hint string
}

func (e *Error) Error() string {
	text := e.Path
	if e.Line > 0 {
		text += fmt.Sprintf(":%d", e.Line)
	}
	if e.Key != "" {
		text += ": " + e.Key
	}
	return text + ": " + e.Message
}

// Unwrap gives the error its problem code and fix.
func (e *Error) Unwrap() error { return problem.New("invalid_manifest", e.Error()).Fix(e.Hint) }

// Load reads the manifest in a package's directory. A violation is an *Error; a missing file is fs.ErrNotExist.
func Load(dir string) (*Manifest, error) {
	text, err := tomldoc.ReadText(filepath.Join(dir, File), MaxSize)
	if err != nil {
		return nil, err
	}
	return Parse(dir, text)
}

// Resolved gives the keys of [harness], with each path made absolute inside the package.
func (m *Manifest) Resolved() []*tomldoc.Node {
	var resolve func(n *tomldoc.Node) *tomldoc.Node
	resolve = func(n *tomldoc.Node) *tomldoc.Node {
		absolute := &tomldoc.Node{Key: n.Key, Parent: n.Parent, Line: n.Line, Type: n.Type}
		if n.Type == tomldoc.String {
			absolute.Text = filepath.Join(m.Dir, n.Text)
		}
		for _, item := range n.Items {
			absolute.Items = append(absolute.Items, resolve(item))
		}
		return absolute
	}
	nodes := slices.Clone(m.Root.Get("harness").Items)
	for i, n := range nodes {
		if slices.Contains(PathKeys, n.Key) {
			nodes[i] = resolve(n)
		}
	}
	return nodes
}
