package suite

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"harness/internal/api"
	"harness/internal/problem"
	"harness/internal/runner"
	"harness/ledger"
)

// MaxWorkers bounds Options.Workers.
const MaxWorkers = 256

// Options is a `suite run` command line. On a resume, what is left empty is as it was recorded.
type Options struct {
	File, Output    string
	Sets, Tasks     []string
	Seeds           []int64
	Workers         int
	MaxTotalCostUSD float64
	Resume          bool
	RerunErrors     bool
	Env             []string
}

// Plan is a run that is ready to start. Making it changes nothing.
type Plan struct {
	Output   string
	Existing bool
	Request  Record // what this run asks for
	Merged   Record // suite.json once it has joined

	suite *Suite
	env   []string
}

// Prepare reads the suite and picks its episodes. Vet must follow.
func Prepare(o Options) (*Plan, error) {
	output, err := filepath.Abs(o.Output)
	if err != nil {
		return nil, err
	}
	earlier, err := ReadRecord(output)
	if err != nil && (o.File == "" || !problem.Is(err, CodeNoOutput)) {
		return nil, err
	}
	if earlier == nil {
		if _, err := os.Lstat(filepath.Join(output, "episodes")); !errors.Is(err, fs.ErrNotExist) {
			return nil, problem.Newf(CodeNoOutput, "%s is not a directory that a suite can begin in", output).Fix("name a new --output")
		}
	}
	resuming := o.Resume && earlier != nil
	if resuming {
		was := earlier.Invocation
		o.File, o.Workers = cmp.Or(o.File, was.Experiment), cmp.Or(o.Workers, was.Workers)
		o.Sets = slices.Concat(slices.DeleteFunc(slices.Clone(was.Sets), func(set string) bool { return slices.Contains(o.Sets, set) }), o.Sets)
		if was.MaxTotalCostUSD != nil {
			o.MaxTotalCostUSD = cmp.Or(o.MaxTotalCostUSD, *was.MaxTotalCostUSD)
		}
	}
	s, err := Load(o.File, o.Sets)
	if err != nil {
		return nil, err
	}
	if resuming {
		s.Selected, s.Seeds = earlier.Tasks, earlier.Seeds
	}
	if o.Tasks != nil {
		s.Selected = o.Tasks
	}
	if o.Seeds != nil {
		s.Seeds = o.Seeds
	}
	tasks, err := s.Select(s.Selected)
	if err != nil {
		return nil, err
	}
	s.Budget.MaxTotalCostUSD = cmp.Or(o.MaxTotalCostUSD, s.Budget.MaxTotalCostUSD)
	request := Record{
		SchemaVersion: recordVersion, Description: s.Description, Run: s.Path, AgentVersion: api.Version(), Started: time.Now().Format(time.DateTime),
		Tasks: tasks, Seeds: s.Seeds, TaskSHA256: map[string]string{},
		Invocation: Invocation{
			Experiment: s.Path, Sets: append([]string{}, o.Sets...), Tasks: tasks, Seeds: s.Seeds,
			MaxTotalCostUSD: orNull(o.MaxTotalCostUSD), RerunErrors: o.RerunErrors, Workers: min(max(o.Workers, 1), MaxWorkers),
		},
	}
	switch {
	case resuming && o.Tasks == nil && o.Seeds == nil:
		request.Episodes = earlier.Episodes
	case len(tasks)*len(s.Seeds) > MaxEpisodes:
		return nil, problem.Newf(CodeInvalid, "%d tasks × %d seeds is more than the limit of %d episodes", len(tasks), len(s.Seeds), MaxEpisodes)
	default:
		for _, seed := range s.Seeds { // so that a run that is cut short has tried each task alike
			for _, task := range tasks {
				request.Episodes = append(request.Episodes, Pair{task, seed})
			}
		}
	}
	for _, name := range tasks {
		task := s.task(name)
		if inside, err := filepath.Rel(task.Files, output); task.Files != "" && err == nil && filepath.IsLocal(inside) {
			return nil, problem.Newf(CodeInvalid, "the output lies within the files of task %s", name).Fix("put --output outside " + task.Files)
		}
		if request.TaskSHA256[name], err = task.fingerprint(); err != nil {
			return nil, problem.New(CodeInvalid, err.Error())
		}
	}
	return &Plan{Output: output, Existing: earlier != nil, Request: request, suite: s, env: o.Env}, nil
}

// CostCap is how much this run may spend, or nil.
func (p *Plan) CostCap() *float64 { return orNull(p.suite.Budget.MaxTotalCostUSD) }

// Vet has the daemon say which agent would run, and refuses limits that it cannot enforce and
// settings other than the output's.
func (p *Plan) Vet(ctx context.Context, daemon runner.Daemon) error {
	s := p.suite
	request := p.agentRequest(p.Request.Episodes[0], filepath.Dir(s.Path))
	request.MaxCostUSD = cmp.Or(request.MaxCostUSD, s.Budget.MaxTotalCostUSD) // either needs a cost that can be known
	preview, err := daemon.Preview(ctx, request)
	if err != nil {
		return err
	}
	execution := Execution{Harness: s.Harness, Agent: preview.Kind, Model: preview.Model, AutoAccept: s.AutoAccept, Sandbox: preview.Sandbox}
	if s.SystemPrompt != "" {
		execution.SystemPromptSHA256 = digest(s.SystemPrompt)
	}
	execution.AgentID = digest(execution)[:12]
	execution.Budget = EpisodeBudget{orNull(s.Budget.MaxModelCalls), orNull(s.Budget.MaxWallSeconds), orNull(s.Budget.MaxCostUSD)}
	p.Request.Execution, p.Request.Agent, p.Request.AgentID = execution, execution.Agent, execution.AgentID
	return p.merge()
}

func (p *Plan) merge() error {
	earlier, err := ReadRecord(p.Output)
	if problem.Is(err, CodeNoOutput) {
		p.Merged = p.Request
		return nil
	} else if err != nil {
		return err
	}
	p.Merged = *earlier.grownBy(&p.Request)
	return earlier.admits(&p.Request)
}

// seconds neither overflows nor rounds to zero, which would mean no limit.
func seconds(amount float64) time.Duration {
	return time.Duration(min(max(amount, 0.001), 1e9) * float64(time.Second))
}

func (p *Plan) request(pair Pair, workdir string) api.RunRequest {
	return api.RunRequest{
		Harness: p.suite.Harness, Workdir: workdir, Env: p.env, Trigger: ledger.TriggerSuite,
		ExtraEnv: map[string]string{"SUITE_TASK": pair.Task, "SUITE_SEED": strconv.FormatInt(pair.Seed, 10)},
	}
}

func (p *Plan) agentRequest(pair Pair, workdir string) api.RunRequest {
	s, request := p.suite, p.request(pair, workdir)
	request.Text = strings.ReplaceAll(s.task(pair.Task).Prompt, "{{seed}}", request.ExtraEnv["SUITE_SEED"])
	request.Kind, request.Model, request.SystemPrompt, request.AutoAccept = s.Agent, s.Model, s.SystemPrompt, s.AutoAccept
	request.Timeout, request.MaxTurns, request.MaxCostUSD = seconds(s.Budget.MaxWallSeconds), s.Budget.MaxModelCalls, s.Budget.MaxCostUSD
	if s.Sandbox {
		request.Sandbox = &api.RunSandbox{}
	}
	return request
}

func (p *Plan) checkRequest(pair Pair, workdir, answer string) api.RunRequest {
	task, request := p.suite.task(pair.Task), p.request(pair, workdir)
	placeholders := strings.NewReplacer("{{seed}}", request.ExtraEnv["SUITE_SEED"], "{{dir}}", task.dir, "{{answer}}", answer)
	for _, word := range task.Check {
		request.Argv = append(request.Argv, placeholders.Replace(word))
	}
	request.Timeout = seconds(task.CheckSeconds)
	if p.Request.Execution.Sandbox { // a check runs what the agent wrote
		request.Sandbox = &api.RunSandbox{Read: []string{task.dir, answer}}
	}
	return request
}

// Preview is what a dry run prints.
type Preview struct {
	DryRun           bool       `json:"dry_run"`
	Output           string     `json:"output"`
	Invocation       Invocation `json:"invocation"`
	Experiment       string     `json:"experiment"`
	Agent            string     `json:"agent"`
	AgentVersion     string     `json:"agent_version"`
	Execution        Execution  `json:"execution"`
	Model            *string    `json:"model"`
	Tasks            []string   `json:"tasks"`
	Seeds            []int64    `json:"seeds"`
	SelectedEpisodes int        `json:"selected_episodes"`
	PendingEpisodes  int        `json:"pending_episodes"`
	MaxTotalCostUSD  *float64   `json:"max_total_cost_usd"`
	Resume           struct {
		ExistingSuite bool   `json:"existing_suite"`
		RerunErrors   bool   `json:"rerun_errors"`
		Policy        string `json:"policy"`
	} `json:"resume"`
	Readiness string `json:"readiness"`
}

// Preview describes the run.
func (p *Plan) Preview() Preview {
	r := p.Request
	preview := Preview{
		DryRun: true, Output: p.Output, Invocation: p.Merged.Invocation, Experiment: r.Run, Agent: r.Agent, AgentVersion: r.AgentVersion,
		Execution: r.Execution, Model: orNull(r.Execution.Model), Tasks: r.Tasks, Seeds: r.Seeds, SelectedEpisodes: len(r.Episodes),
		MaxTotalCostUSD: p.CostCap(), Readiness: "the agent's login, and whether the checks can start",
	}
	preview.Resume.ExistingSuite, preview.Resume.RerunErrors = p.Existing, r.Invocation.RerunErrors
	preview.Resume.Policy = "finished episodes are kept, live runs are rejoined, and runs that were cut short begin again"
	for _, e := range readEpisodes(p.Output, r.Episodes) {
		if p.pending(e) {
			preview.PendingEpisodes++
		}
	}
	return preview
}

func (p *Plan) pending(e Episode) bool {
	return e.State == Missing || e.State == Incomplete || e.State == Errored && p.Request.Invocation.RerunErrors
}
