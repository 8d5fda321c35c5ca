package agent

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"uuid"

	"harness/internal/config"
	"harness/internal/problem"
)

// Input is what one run adds to its harness's definition.
type Input struct {
	Rendered     config.Rendered
	Resume       string  // the session to continue
	SystemPrompt string  // added to the agent's own
	OutputSchema string  // a JSON Schema that the answer must meet
	Allowance    float64 // dollars left under the day's caps; 0 is no cap
	Dir          string  // private and readable by the run, for generated files
}

// Invocation is how to start a run.
type Invocation struct {
	Argv     []string
	Env      []string // NAME=value, to be set over the run's environment
	Stdin    []byte   // when not nil, stdin is this and then end of input
	Piped    bool     // pipes, not a terminal
	Streamed bool     // stdout is the agent's JSON stream
	Session  string   // the session's id, where it is known in advance
}

// command is an Invocation being built.
type command struct {
	Invocation
	h  *config.Harness
	in Input
}

// Command builds the invocation for any kind of harness. Agents get their prompt on stdin, where
// it has no size limit, cannot be taken for a flag or a file name, and does not show in ps.
func Command(h *config.Harness, in Input) (Invocation, error) {
	if in.Resume != "" && !validSession(in.Resume) {
		return Invocation{}, problem.Newf("bad_request", "%q is not a session id", in.Resume)
	}
	c, d := &command{h: h, in: in}, driverFor(h.Kind)
	c.add(cmp.Or(h.Adapter.Executable, h.Kind.Executable()))
	c.add(h.Adapter.Args...)
	if pin := h.ModelPin; pin != nil && h.Agent() == config.KindClaudeCode {
		claudePin(c, pin)
	} else if pin != nil && h.Kind == config.KindPi {
		if err := piPin(c, pin); err != nil {
			return Invocation{}, err
		}
	}
	var err error
	switch {
	case h.Kind == config.KindCommand:
		err = c.deliver()
	case d.oneShot == nil:
		c.add(in.Rendered.Argv...)
	case in.Rendered.Prompt != "":
		c.Piped, c.Streamed, c.Session = true, d.stream != nil, in.Resume
		c.Stdin = []byte(in.Rendered.Prompt)
		err = d.oneShot(c)
	default:
		d.resident(c)
	}
	return c.Invocation, err
}

// deliver hands a command its prompt. With prompt_delivery = "argv" it is in the arguments already.
func (c *command) deliver() error {
	c.Argv = slices.Clone(c.in.Rendered.Argv)
	switch c.h.PromptDelivery {
	case config.DeliveryStdin:
		c.Piped, c.Stdin = true, []byte(c.in.Rendered.Prompt)
	case config.DeliveryFile:
		path, err := c.file("prompt", c.in.Rendered.Prompt)
		c.Argv = c.in.Rendered.ArgvWithPromptFile(path)
		c.Env = append(c.Env, "HARNESS_PROMPT_FILE="+path)
		return err
	}
	return nil
}

func (c *command) add(args ...string) { c.Argv = append(c.Argv, args...) }

// option adds a flag if it has a value.
func (c *command) option(flag, value string) {
	if value != "" {
		c.add(flag, value)
	}
}

// fileOption adds a flag that names a file with this content, if there is any.
func (c *command) fileOption(flag, name, content string) error {
	if content == "" {
		return nil
	}
	path, err := c.file(name, content)
	c.add(flag, path)
	return err
}

func (c *command) file(name, content string) (string, error) {
	if c.in.Dir == "" {
		return "", fmt.Errorf("write %s: the run has no directory for generated files", name)
	}
	path := filepath.Join(c.in.Dir, name)
	return path, replace(path, []byte(content))
}

func (c *command) model() string {
	if pin := c.h.ModelPin; pin != nil {
		return cmp.Or(pin.GatewayModel, pin.Model)
	}
	return c.h.Model
}

// session continues the session to resume, or else starts one with an id of our choice.
// choose is empty for an agent that picks its own.
func (c *command) session(resume, choose string) {
	if c.Session = c.in.Resume; c.Session != "" {
		c.add(resume, c.Session)
	} else if choose != "" {
		c.Session = uuid.New().String()
		c.add(choose, c.Session)
	}
}

// interactive adds the session's flags and then the user's arguments. A user who picks the session
// with one of the flags in own, or who runs a subcommand, has the last word.
func (c *command) interactive(resume, choose string, own, subcommands []string) {
	args := c.in.Rendered.Argv
	if id, picked := flagValue(args, own...); picked {
		if validSession(id) && len(id) >= 30 && !hasFlag(args, "--fork-session") {
			c.Session = id
		}
	} else if !slices.ContainsFunc(args, func(arg string) bool { return slices.Contains(subcommands, arg) }) {
		c.session(resume, choose)
	}
	c.add(args...)
}

// askInPrompt stands in for the flags that an agent lacks.
func (c *command) askInPrompt(systemPrompt, schema string) {
	if systemPrompt != "" {
		c.Stdin = append([]byte(systemPrompt+"\n\n"), c.Stdin...)
	}
	if schema != "" {
		c.Stdin = append(c.Stdin, "\n\nAnswer with only a JSON value that meets this JSON Schema:\n"+schema...)
	}
}

// validSession reports whether an id is safe as an argument, in a file name and in a glob.
func validSession(id string) bool {
	return id != "" && len(id) <= 128 && id[0] != '-' && !strings.ContainsFunc(id, func(r rune) bool {
		return !isAlphanumeric(r) && r != '-' && r != '_'
	})
}

func isAlphanumeric(r rune) bool {
	return r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' || r >= '0' && r <= '9'
}
