package workflow

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"harness/internal/config"
	"harness/internal/problem"
	"harness/internal/proc"
)

const (
	hookTimeout    = time.Minute
	maxHookOutput  = 16 << 10
	hookBlocksExit = 2
)

// Hook is a program that is asked before a section is entered and before it is left.
type Hook struct {
	On      string   `json:"on"`
	Command []string `json:"command"`
	Tools   []string `json:"tools,omitempty"`
}

// LoadHooks reads a hooks file.
func LoadHooks(path string) ([]Hook, error) { return load(path, parseHooks) }

func parseHooks(text string) ([]Hook, error) {
	var file struct {
		Version int    `json:"version"`
		Hooks   []Hook `json:"hooks"`
	}
	if err := decodeStrictly(text, &file); err != nil {
		return nil, err
	}
	if file.Version != 1 {
		return nil, errors.New(`it needs "version": 1`)
	}
	for i, hook := range file.Hooks {
		switch {
		case slices.Contains([]string{"before-call", "after-call", "stop"}, hook.On):
			return nil, problem.Newf(CodeUnenforceable, "hook %d: a %s hook needs a say in the model loop, and the agent CLI runs that", i+1, hook.On).
				Fix("set it in the agent's own hook settings")
		case hook.On != "transition":
			return nil, fmt.Errorf(`hook %d: "on" must be "transition", not %q`, i+1, hook.On)
		case len(hook.Command) == 0 || hook.Command[0] == "":
			return nil, fmt.Errorf("hook %d: its command is empty", i+1)
		case hook.Tools != nil:
			return nil, fmt.Errorf("hook %d: a transition has no tools", i+1)
		}
	}
	return file.Hooks, nil
}

// transition is what a hook reads.
type transition struct {
	Hook      string                     `json:"hook"`
	Workspace string                     `json:"workspace"`
	Flow      string                     `json:"flow"`
	Path      string                     `json:"path"`
	Moment    string                     `json:"moment"`
	Attempt   int                        `json:"attempt"`
	Of        int                        `json:"of"`
	Failed    *bool                      `json:"failed,omitempty"`
	Handoff   map[string]json.RawMessage `json:"handoff,omitzero"`
}

// A hook's decisions.
const (
	proceed    = "proceed"
	block      = "block"
	hookFailed = "failed"
)

// ask runs the hook. Any decision but proceed comes with a reason.
func (h Hook) ask(ctx context.Context, about transition, env []string) (decision, reason string) {
	input, err := json.Marshal(about)
	if err != nil {
		return hookFailed, err.Error()
	}
	ctx, cancel := context.WithTimeout(ctx, hookTimeout)
	defer cancel()
	stdout, stderr := &proc.Head{Limit: maxHookOutput, OnOver: cancel}, &proc.Head{Limit: maxHookOutput}
	cmd := proc.Command(ctx, h.Command...)
	cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.Stderr = about.Workspace, bytes.NewReader(append(input, '\n')), stdout, stderr
	cmd.Env = slices.DeleteFunc(append([]string{}, env...), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return config.IsSecretName(name)
	})
	cmd.SysProcAttr.Pdeathsig = syscall.SIGKILL
	err = cmd.Run()
	said := strings.TrimSpace(string(stderr.Data))
	switch {
	case stdout.Over:
		return hookFailed, fmt.Sprintf("%s printed more than %d KiB", h.Command[0], maxHookOutput>>10)
	case err == nil, errors.Is(err, exec.ErrWaitDelay):
		return proceed, ""
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return hookFailed, fmt.Sprintf("%s took more than %s", h.Command[0], hookTimeout)
	case cmd.ProcessState.ExitCode() == hookBlocksExit:
		var answer struct{ Reason string }
		_ = json.Unmarshal(stdout.Data, &answer) // any other output leaves the reason to stderr
		return block, cmp.Or(answer.Reason, said, h.Command[0]+" gave no reason")
	}
	return hookFailed, strings.TrimSuffix(fmt.Sprintf("%s failed: %v: %s", h.Command[0], err, said), ": ")
}
