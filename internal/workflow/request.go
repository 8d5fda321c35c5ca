package workflow

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"harness/internal/api"
	"harness/internal/problem"
	"harness/internal/runner"
	"harness/ledger"
)

// request is what a step asks of the daemon, less what depends on the workspace and the walk so far.
func (s *Settings) request(step *Node, env []string) api.RunRequest {
	request := api.RunRequest{
		Harness: s.Harness, Workdir: s.Workspace, Env: env, Trigger: ledger.TriggerWorkflow,
		Timeout: time.Duration(s.StepTimeoutMS) * time.Millisecond,
	}
	if s.Sandbox || len(s.Scope)+len(step.Scope) > 0 {
		request.Sandbox = &api.RunSandbox{}
	}
	if step.Kind == Command {
		request.Argv = step.Command
		return request
	}
	request.Kind, request.Model, request.SystemPrompt = s.Kind, s.Model, s.Instructions
	request.MaxTurns, request.AutoAccept = s.MaxTurns, s.AutoAccept
	return request
}

// Scoped reports whether any step has a write scope.
func (s *Settings) Scoped() bool {
	return len(s.Scope) > 0 || slices.ContainsFunc(s.Flow.Root.steps(), func(step *Node) bool { return len(step.Scope) > 0 })
}

// Vet refuses, before anything runs, what some step could not be held to. It returns the agent of the llm steps.
func (s *Settings) Vet(ctx context.Context, daemon runner.Daemon, env []string) (Agent, error) {
	boxes := map[*Node]*api.RunSandbox{}
	for _, step := range s.Flow.Root.steps() {
		var err error
		if boxes[step], err = sandboxFor(s.Workspace, s.Scope, step.Scope); err != nil {
			return Agent{}, fmt.Errorf("%s: %w", step.Path, err)
		}
	}
	return s.preview(ctx, daemon, env, boxes)
}

// VetResume leaves each scope to its step, since finished steps may have removed what their rules name.
// It refuses an agent other than the one that the run began with.
func (s *Settings) VetResume(ctx context.Context, daemon runner.Daemon, env []string, state *State) (Agent, error) {
	agent, err := s.preview(ctx, daemon, env, nil)
	if was := state.head.Agent; err == nil && agent != was {
		err = state.changed(fmt.Sprintf("it began on %s, and would go on with %s", was, agent))
	}
	return agent, err
}

// preview asks the daemon about one step of each shape.
func (s *Settings) preview(ctx context.Context, daemon runner.Daemon, env []string, boxes map[*Node]*api.RunSandbox) (agent Agent, err error) {
	type shape struct {
		kind   Kind
		mounts string
	}
	seen := map[shape]bool{}
	for _, step := range s.Flow.Root.steps() {
		request := s.request(step, env)
		request.Sandbox = cmp.Or(boxes[step], request.Sandbox)
		like := shape{step.Kind, fmt.Sprint(request.Sandbox)}
		if step.Kind == Operator || seen[like] {
			continue
		}
		if seen[like] = true; step.Kind == LLM {
			if request.Text = step.Path; s.Card == nil {
				request.MaxCostUSD = float64(s.MaxCostMicros) / million
			}
		}
		preview, err := daemon.Preview(ctx, request)
		if err != nil {
			return agent, err
		}
		if step.Kind == LLM {
			agent = Agent{preview.Kind, preview.Model}
		}
	}
	if s.Card != nil && s.MaxCostMicros > 0 && agent.Kind != "" {
		if _, priced := s.Card.Models[agent.Model]; !priced {
			return agent, problem.Newf(CodeUnenforceable, "the cost limit cannot be enforced: the price card does not list the model %q", agent.Model).
				Fix("name a model of the card with --model, or add this one to the card")
		}
	}
	return agent, nil
}
