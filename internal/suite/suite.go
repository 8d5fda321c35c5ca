// Package suite repeats tasks over seeds, each episode in a fresh directory, and compares the results.
// An episode is two on-demand runs of the daemon: the agent's, and the check's.
package suite

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"harness/internal/config/keys"
	"harness/internal/problem"
)

// Codes of the errors of this package.
const (
	CodeInvalid  = "invalid_suite"
	CodeChanged  = "suite_changed"
	CodeNoOutput = "not_a_suite"
)

// MaxEpisodes bounds tasks × seeds.
const MaxEpisodes = 100_000

// Suite is a suite file, with all that it includes and every --set.
type Suite struct {
	Description  string   `json:"description" doc:"One line on what it tries."`
	Include      []string `json:"include" doc:"Files that are merged first." is:"single,path,entries"`
	Harness      string   `json:"harness" doc:"The harness that the agent runs as."`
	Agent        string   `json:"agent" doc:"The kind of agent."`
	Model        string   `json:"model" doc:"The model." is:"word,operand"`
	SystemPrompt string   `json:"system_prompt" doc:"Added to the agent's own."`
	AutoAccept   bool     `json:"auto_accept" doc:"Skip the agent's permission prompts."`
	Sandbox      bool     `json:"sandbox" doc:"Box in the agent and the check."`
	Selected     []string `json:"tasks" doc:"The tasks and groups to run." is:"single,filled,entries"`
	Budget       Budget   `json:"budget" doc:"Limits."`

	Path  string  `json:"-"`
	Seeds []int64 `json:"-"`
	Tasks []*Task `json:"-"`
}

// Budget limits each episode, and with its last key each `suite run`.
type Budget struct {
	MaxWallSeconds  float64 `json:"max_wall_seconds" doc:"Of the agent's run." default:"3600" is:"positive"`
	MaxModelCalls   int     `json:"max_model_calls" doc:"Of the agent's run." min:"1"`
	MaxCostUSD      float64 `json:"max_cost_usd" doc:"Of the agent's run." is:"positive"`
	MaxTotalCostUSD float64 `json:"max_total_cost_usd" doc:"Once spent, no episode starts." is:"positive"`
}

// Task is a prompt, and the command that says whether the agent did what it asks.
type Task struct {
	Prompt       string   `json:"prompt" doc:"What the agent is asked." is:"filled"`
	Files        string   `json:"files" doc:"A directory that each episode gets a copy of." is:"path"`
	Check        []string `json:"check" doc:"The command whose exit 0 is success." is:"filled"`
	CheckSeconds float64  `json:"check_seconds" doc:"How long the check may take." default:"600" is:"positive"`
	Groups       []string `json:"groups" doc:"Names that select it too." is:"single,entries"`

	Name string `json:"-"`
	dir  string // of the file that gave its check
}

// Pair names an episode.
type Pair struct {
	Task string `json:"task"`
	Seed int64  `json:"seed"`
}

func (p Pair) String() string { return p.Task + "/" + strconv.FormatInt(p.Seed, 10) }

func isTaskName(name string) bool {
	return len(name) <= 100 && name != "all" && keys.Fits(name, keys.Alphanumeric, keys.Alphanumeric+"._-")
}

func (s *Suite) task(name string) *Task {
	if i := slices.IndexFunc(s.Tasks, func(t *Task) bool { return t.Name == name }); i >= 0 {
		return s.Tasks[i]
	}
	return nil
}

// Select turns names of tasks and groups into tasks, in the file's order. No name means all.
func (s *Suite) Select(names []string) (tasks []string, err error) {
	known := []string{"all"}
	for _, task := range s.Tasks {
		aliases := append([]string{task.Name, "all"}, task.Groups...)
		if len(names) == 0 || slices.ContainsFunc(aliases, func(alias string) bool { return slices.Contains(names, alias) }) {
			tasks = append(tasks, task.Name)
		}
		known = append(append(known, task.Name), task.Groups...)
	}
	for _, name := range names {
		if !slices.Contains(known, name) {
			return nil, problem.Newf(CodeInvalid, "%s has no task or group %q", s.Path, name).Fix(keys.Suggest(name, known, "define it under [task.NAME]"))
		}
	}
	return tasks, nil
}

// ParseSeeds reads a list such as 1-4,9, and sorts it.
func ParseSeeds(text string) (seeds []int64, err error) {
	for part := range strings.SplitSeq(text, ",") {
		from, to, isRange := strings.Cut(part, "-")
		if !isRange {
			to = from
		}
		first, errFirst := strconv.ParseUint(strings.TrimSpace(from), 10, 53)
		last, errLast := strconv.ParseUint(strings.TrimSpace(to), 10, 53)
		switch {
		case errFirst != nil || errLast != nil || last < first:
			return nil, fmt.Errorf("%.40q is not a seed of 0 or more, nor a range such as 1-4", strings.TrimSpace(part))
		case last-first >= uint64(MaxEpisodes-len(seeds)):
			return nil, fmt.Errorf("there are more than the limit of %d seeds", MaxEpisodes)
		}
		for seed := first; seed <= last; seed++ {
			seeds = append(seeds, int64(seed))
		}
	}
	slices.Sort(seeds)
	for i := 1; i < len(seeds); i++ {
		if seeds[i] == seeds[i-1] {
			return nil, fmt.Errorf("the seed %d is there twice", seeds[i])
		}
	}
	return seeds, nil
}

func digest[T any](value T) string {
	data, _ := json.Marshal(value) // strings and finite numbers cannot fail
	return fmt.Sprintf("%x", sha256.Sum256(data))
}
