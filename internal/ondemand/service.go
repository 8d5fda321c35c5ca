package ondemand

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"sync"

	"github.com/google/uuid"

	"harness/internal/agent"
	"harness/internal/api"
	"harness/internal/config"
	"harness/internal/logs"
	"harness/internal/paths"
	"harness/internal/problem"
	"harness/internal/redact"
	"harness/ledger"
	"harness/reconcile"
)

// Fleet is what admits, runs and ends a run.
type Fleet interface {
	Definition(name string) (*config.Harness, error)
	Enforceable(context.Context, *config.Harness) error
	Demand(context.Context, reconcile.Demand) (ledger.Run, error)
	Decline(demand reconcile.Demand, outcome ledger.Outcome, reason, detail string) (ledger.Run, error)
	Cancel(ctx context.Context, name string, id int64)
	AwaitRun(context.Context, api.AwaitRequest) (ledger.Run, error)
}

// Options are the parts of the daemon that a Service uses.
type Options struct {
	Archive
	Ledger *ledger.Ledger
	Fleet  Fleet
	Config func() *config.Config
	Log    *slog.Logger
	Keep   int // how many runs of one harness and one trigger keep their files
}

// Service starts and follows runs. The fleet calls it under its own lock, so it never calls the fleet under mu.
type Service struct {
	Options
	serving context.Context // of the queue; see Resume
	waiting sync.WaitGroup

	mu     sync.Mutex
	index  *index
	claims map[string]chan struct{}
	queue  []*waiter // oldest first

	followMu  sync.Mutex
	followers map[api.RunRef]*follower
}

// New returns a Service that has read nothing yet.
func New(options Options) *Service {
	return &Service{Options: options, claims: map[string]chan struct{}{}, followers: map[api.RunRef]*follower{}}
}

// requestID is the same for the same key, tells nothing of it, and is random for none.
func requestID(key string) string {
	if key == "" {
		return uuid.NewString()
	}
	return uuid.NewSHA1(uuid.NameSpaceOID, []byte(key)).String()
}

// claim keeps others from the same request or conversation until release is called.
func (s *Service) claim(ctx context.Context, what string) (release func(), err error) {
	for {
		s.mu.Lock()
		released, taken := s.claims[what]
		if !taken {
			released = make(chan struct{})
			s.claims[what] = released
		}
		s.mu.Unlock()
		if !taken {
			return func() {
				s.mu.Lock()
				defer s.mu.Unlock()
				delete(s.claims, what)
				close(released)
			}, nil
		}
		select {
		case <-released:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// job is a request with its identity.
type job struct {
	ID string `json:"id"`
	stored
}

// Start admits a run, once there is a place for it.
func (s *Service) Start(ctx context.Context, in api.RunRequest) (api.StartedRun, error) {
	return s.start(ctx, job{requestID(in.Key), stored{Request: in}}, true)
}

func (s *Service) start(ctx context.Context, j job, wait bool) (api.StartedRun, error) {
	if err := s.load(); err != nil {
		return api.StartedRun{}, err
	}
	release, err := s.claim(ctx, j.ID)
	if err != nil {
		return api.StartedRun{}, err
	}
	defer release()
	s.mu.Lock()
	earlier := s.index.byID[j.ID]
	s.mu.Unlock()
	if earlier != nil {
		run, err := s.History.Record(earlier.ref.Name, earlier.ref.ID)
		return api.StartedRun{Run: run, Existing: true}, err
	}
	if j.Request, err = s.recall(j.Request); err != nil {
		return api.StartedRun{}, err
	}
	// Two runs at once would corrupt an agent's session. Whoever waited here then finds the other live.
	if from := j.Request.Continue; from != nil {
		release, err := s.claim(ctx, s.newest(*from).String())
		if err != nil {
			return api.StartedRun{}, err
		}
		defer release()
	}
	demand, err := s.demandOf(j)
	if err != nil {
		return api.StartedRun{}, err
	}
	demand.NoWait = !wait
	run, err := s.Fleet.Demand(ctx, demand)
	return api.StartedRun{Run: run}, err
}

// recall replaces a request for a rerun with the one that it names.
func (s *Service) recall(in api.RunRequest) (api.RunRequest, error) {
	if in.Trigger = cmp.Or(in.Trigger, ledger.TriggerPrompt); in.Rerun == nil {
		return in, nil
	}
	run, err := s.History.Record(in.Rerun.Name, in.Rerun.ID)
	if err != nil {
		return in, err
	}
	if !run.Trigger.OnDemand() {
		return in, refuse(in.Rerun.String()+" was not asked for with a prompt", "run its harness again: harness trigger "+run.Harness)
	}
	asked, found := s.asked(*in.Rerun)
	text, err := os.ReadFile(s.path(*in.Rerun, paths.RunText))
	if !found || err != nil && len(asked.Request.Argv) == 0 {
		return in, pruned(*in.Rerun)
	}
	again := asked.Request
	again.Text, again.Env, again.OverBudget, again.Trigger = string(text), in.Env, in.OverBudget, in.Trigger
	return again, nil
}

// demandOf works out all that the fleet needs to run a job.
func (s *Service) demandOf(j job) (demand reconcile.Demand, err error) {
	in := j.Request
	var c conversation
	if in.Continue != nil && len(in.Argv) == 0 {
		if c, err = s.conversationOf(s.newest(*in.Continue)); err != nil {
			return demand, err
		}
		if in, err = s.inherit(in, c); err != nil {
			return demand, err
		}
	}
	if err := check(in); err != nil {
		return demand, err
	}
	def, err := s.define(in)
	if err != nil {
		return demand, err
	}
	demand = s.recording(job{j.ID, stored{Request: in, Origin: j.Origin}}, def)
	demand.Input = agent.Input{Resume: c.session.ID, SystemPrompt: in.SystemPrompt, OutputSchema: in.OutputSchema}
	if in.Harness == "" && len(in.Env) > 0 {
		demand.Env = in.Env
	}
	if in.Continue != nil {
		if string(def.Kind) != c.session.Adapter {
			return demand, problem.Newf(api.CodeNotContinuable, "%s was a conversation with %s, and this run is of kind %s", in.Continue, c.session.Adapter, def.Kind).
				Fix("begin a new one: harness prompt TEXT")
		}
		demand.Record.Parent, demand.Prior = api.RefOf(c.newest).String(), c.prior
	}
	return demand, nil
}

// recording is a demand that files the job under whatever record it gets.
func (s *Service) recording(j job, def *config.Harness) reconcile.Demand {
	in := &j.Request
	record := ledger.Run{Trigger: in.Trigger, EventID: j.ID, Override: in.OverBudget}
	if j.Origin != nil {
		record.Source = "api." + j.Origin.Caller
	}
	if !def.WorkdirTemplated {
		record.Workdir = def.Workdir
	}
	if in.Harness == "" && len(in.Argv) == 0 {
		in.Kind = def.Adapter.Name
	}
	text, prompt := in.Text, shown(in.Text, def, in.Env)
	j.Version, in.Text, in.Env, in.Key = storedVersion, "", nil, ""
	request, encoding := json.Marshal(j.stored)
	return reconcile.Demand{Def: def, Record: record, Recorded: func(run ledger.Run) error {
		s.mu.Lock()
		on := s.index.add(run, j.Origin)
		crowded := len(s.index.shelves[on]) > s.Keep
		s.mu.Unlock()
		if crowded {
			go s.trim(on)
		}
		if def.Prompt != "" { // the fleet stores a definition at every change, and a prompt may be megabytes
			def.Prompt, def.PromptFile, def.PromptVerbatim = "", s.path(api.RefOf(run), paths.RunText), true
		}
		return errors.Join(encoding, s.store(api.RefOf(run), request, text, prompt))
	}}
}

// shown is text as a run of def would log it, in its caller's environment.
func shown(text string, def *config.Harness, callers []string) string {
	env, _ := config.ReadEnvFiles(def.EnvFiles) // the run itself reports a file that cannot be read
	return redact.New(slices.Concat(env.Secrets, reconcile.InheritedSecrets(callers))).String(logs.Clean(text))
}

// Preview says what a request would execute.
func (s *Service) Preview(ctx context.Context, in api.RunRequest) (preview api.RunPreview, err error) {
	if err := s.load(); err != nil {
		return preview, err
	}
	if in, err = s.recall(in); err != nil {
		return preview, err
	}
	demand, err := s.demandOf(job{Request: in})
	if err != nil {
		return preview, err
	}
	def, input := demand.Def, demand.Input
	if err := s.Fleet.Enforceable(ctx, def); err != nil {
		return preview, err
	}
	next := s.Ledger.Summary(def.Name).LastID + 1
	if input.Rendered, err = def.Render(config.Values{Paths: map[string]string{"run.id": fmt.Sprint(next), "run.trigger": string(in.Trigger)}}); err != nil {
		return preview, err
	}
	if input.Dir, err = os.MkdirTemp(s.Layout.Runtime, "preview-"); err != nil {
		return preview, err
	}
	defer os.RemoveAll(input.Dir)
	invocation, err := agent.Command(def, input)
	preview = api.RunPreview{
		Harness: def.Name, Kind: def.Adapter.Name, Stdin: shown(string(invocation.Stdin), def, in.Env), Workdir: input.Rendered.Workdir, Model: def.Model,
		TimeoutMS: def.Timeout.Milliseconds(), MaxTurns: def.MaxTurns, MaxCostUSD: def.MaxCostUSD, MaxTokens: def.MaxTokens, Sandbox: def.Sandbox != nil,
	}
	for _, arg := range invocation.Argv {
		preview.Argv = append(preview.Argv, shown(arg, def, in.Env))
	}
	return preview, err
}

// ended returns a run once its end is on disk.
func (s *Service) ended(ctx context.Context, ref api.RunRef) (ledger.Run, error) {
	if ref.ID < 1 {
		return s.History.Record(ref.Name, ref.ID)
	}
	run, err := s.Fleet.AwaitRun(ctx, api.AwaitRequest{Name: ref.Name, RunID: ref.ID})
	if err == nil {
		s.History.Decorate(&run)
	}
	return run, err
}

// Await returns a run's result once it has ended.
func (s *Service) Await(ctx context.Context, ref api.RunRef) (api.RunResult, error) {
	if _, err := s.ended(ctx, ref); err != nil {
		return api.RunResult{}, err
	}
	return s.Show(ctx, ref)
}

// Cancel ends a run, if it is live, and returns its result.
func (s *Service) Cancel(ctx context.Context, ref api.RunRef) (api.RunResult, error) {
	s.Fleet.Cancel(ctx, ref.Name, ref.ID)
	return s.Await(ctx, ref)
}
