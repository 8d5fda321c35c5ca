package ondemand

import (
	"cmp"

	"harness/internal/agent"
	"harness/internal/api"
	"harness/internal/config"
	"harness/internal/problem"
	"harness/ledger"
)

// conversation is where a chain of runs stands.
type conversation struct {
	newest  ledger.Run
	session ledger.Session
	prior   agent.Usage // some agents repeat the whole session's totals, so the earlier runs' are taken off
}

// newest follows a run's continuations to the last.
func (s *Service) newest(ref api.RunRef) api.RunRef {
	s.mu.Lock()
	defer s.mu.Unlock()
	for {
		next, continued := s.index.next[ref]
		if !continued {
			return ref
		}
		ref = next
	}
}

func (s *Service) conversationOf(ref api.RunRef) (c conversation, err error) {
	if c.newest, err = s.History.Record(ref.Name, ref.ID); err != nil {
		return c, err
	}
	if c.newest.Open() {
		return c, problem.Newf(api.CodeStillRunning, "%s is still running", ref).Fix("wait for it to end: harness replay " + ref.String())
	}
	tokens, cost := ledger.Tokens{}, 0.0
	for run := c.newest; err == nil; {
		if n := len(run.Sessions); n > 0 && c.session.ID == "" {
			c.session = run.Sessions[n-1]
		}
		tokens, cost = tokens.Plus(*cmp.Or(run.Tokens, &ledger.Tokens{})), cost+*cmp.Or(run.Cost, new(float64))
		var parent api.RunRef
		if parent, err = api.ParseRunRef(run.Parent); err == nil {
			run, err = s.Ledger.Get(parent.Name, parent.ID) // one that the ledger has forgotten ends the chain too
		}
	}
	c.prior = agent.Usage{Tokens: &tokens, Cost: &cost}
	switch kind := config.Kind(c.session.Adapter); {
	case c.session.ID == "":
		return c, problem.Newf(api.CodeNotContinuable, "%s had no conversation with an agent", ref).Fix("begin a new one: harness prompt TEXT")
	case kind == config.KindPi || kind == config.KindOmp:
		return c, problem.Newf(api.CodeNotContinuable, "a run of %s cannot be continued", kind).Fix("begin a new conversation: harness prompt TEXT")
	}
	return c, nil
}

// inherit fills what a request leaves empty from the run that it continues.
func (s *Service) inherit(in api.RunRequest, c conversation) (api.RunRequest, error) {
	asked, found := s.asked(api.RefOf(c.newest))
	was := asked.Request
	if !found && c.newest.Trigger.OnDemand() {
		return in, pruned(api.RefOf(c.newest)) // going on would drop its sandbox without a word
	} else if !found {
		if _, err := s.Fleet.Definition(c.newest.Harness); err == nil {
			was.Harness = c.newest.Harness
		} else {
			was.Kind = c.session.Adapter // a scratchpad, or a harness that has left the config
			if c.newest.Sandboxed {
				was.Sandbox = &api.RunSandbox{}
			}
		}
	}
	if in.Harness == "" && in.Kind == "" {
		in.Harness, in.Kind, in.AutoAccept = was.Harness, was.Kind, in.AutoAccept || was.AutoAccept
	}
	in.Workdir = cmp.Or(in.Workdir, c.newest.Workdir, was.Workdir)
	in.Model, in.SystemPrompt = cmp.Or(in.Model, was.Model), cmp.Or(in.SystemPrompt, was.SystemPrompt)
	in.Sandbox = cmp.Or(in.Sandbox, was.Sandbox)
	return in, nil
}
