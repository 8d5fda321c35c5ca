package suite

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"harness/internal/durable"
	"harness/internal/problem"
)

// The files of an output directory, and their format versions. Within a version fields are only added.
const (
	recordFile  = "suite.json"
	outcomeFile = "outcome.json"
	runningFile = ".running"
	episodeFile = "episode.jsonl"

	recordVersion  = 2
	outcomeVersion = 1
	runningVersion = 1
	episodeVersion = 1
)

// Record is suite.json: all that has been asked of an output directory.
type Record struct {
	SchemaVersion int               `json:"schema_version"`
	Description   string            `json:"description,omitempty"`
	Run           string            `json:"run"`
	Agent         string            `json:"agent"`
	AgentID       string            `json:"agent_id"`
	AgentVersion  string            `json:"agent_version"`
	Started       string            `json:"started"`
	Invocation    Invocation        `json:"invocation"`
	Execution     Execution         `json:"execution"`
	TaskSHA256    map[string]string `json:"task_sha256"`
	Tasks         []string          `json:"tasks"`
	Seeds         []int64           `json:"seeds"`
	Episodes      []Pair            `json:"episodes"`
}

// Invocation is the command line that a resume repeats.
type Invocation struct {
	Experiment      string   `json:"experiment"`
	Sets            []string `json:"sets"`
	Tasks           []string `json:"tasks"`
	Seeds           []int64  `json:"seeds"`
	MaxTotalCostUSD *float64 `json:"max_total_cost_usd"`
	RerunErrors     bool     `json:"rerun_errors"`
	Workers         int      `json:"workers"`
}

// Execution is what may not change while a suite grows.
type Execution struct {
	AgentID            string        `json:"agent_id"` // a digest of the next six
	Harness            string        `json:"harness"`
	Agent              string        `json:"agent"`
	Model              string        `json:"model"`
	SystemPromptSHA256 string        `json:"system_prompt_sha256"`
	AutoAccept         bool          `json:"auto_accept"`
	Sandbox            bool          `json:"sandbox"`
	Budget             EpisodeBudget `json:"budget"`
}

// EpisodeBudget is Budget as it is recorded: null is no limit.
type EpisodeBudget struct {
	MaxModelCalls  *int     `json:"max_model_calls"`
	MaxWallSeconds *float64 `json:"max_wall_seconds"`
	MaxCostUSD     *float64 `json:"max_cost_usd"`
}

func orNull[T comparable](value T) *T {
	if value == *new(T) {
		return nil
	}
	return &value
}

// ReadRecord reads an output directory's suite.json.
func ReadRecord(output string) (*Record, error) {
	record, err := readVersioned[Record](filepath.Join(output, recordFile), recordVersion)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, problem.Newf(CodeNoOutput, "%s holds no %s", output, recordFile).Fix("name the --output directory of a suite run; harness suite list finds them")
	} else if err != nil {
		return nil, problem.New(CodeInvalid, err.Error())
	}
	for _, pair := range record.Episodes {
		if !isTaskName(pair.Task) {
			return nil, problem.Newf(CodeInvalid, "%s: %q cannot name a task", filepath.Join(output, recordFile), pair.Task)
		}
	}
	return record, nil
}

func readVersioned[T any](path string, version int) (*T, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var head struct {
		Version int `json:"schema_version"`
	}
	var value T
	if err = json.Unmarshal(data, &head); err == nil && head.Version != version {
		return nil, fmt.Errorf("%s has schema_version %d, and this harness reads %d", path, head.Version, version)
	} else if err == nil {
		err = json.Unmarshal(data, &value)
	}
	if err != nil {
		return nil, fmt.Errorf("%s is damaged: %w", path, err)
	}
	return &value, nil
}

func writeJSON[T any](path string, value T) error {
	data, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	return durable.WriteFile(path, append(data, '\n'))
}

// locked runs edit while no other process edits the directory's own files.
func locked(output string, edit func() error) error {
	dir, err := os.Open(output)
	if err != nil {
		return err
	}
	defer dir.Close()
	if err := syscall.Flock(int(dir.Fd()), syscall.LOCK_EX); err != nil {
		return err
	}
	return edit()
}

// admits refuses a request whose episodes could not be compared with those already here.
func (r *Record) admits(next *Record) error {
	var changes []string
	note := func(key string, same bool) {
		if !same {
			changes = append(changes, key)
		}
	}
	was, now := r.Execution, next.Execution
	note("harness", was.Harness == now.Harness)
	note(fmt.Sprintf("agent (was %q)", was.Agent), was.Agent == now.Agent)
	note(fmt.Sprintf("model (was %q)", was.Model), was.Model == now.Model)
	note("system_prompt", was.SystemPromptSHA256 == now.SystemPromptSHA256)
	note("auto_accept", was.AutoAccept == now.AutoAccept)
	note("sandbox", was.Sandbox == now.Sandbox)
	note("budget", digest(was.Budget) == digest(now.Budget))
	for _, task := range next.Tasks {
		sum, known := r.TaskSHA256[task]
		note("task."+task, !known || sum == next.TaskSHA256[task])
	}
	if len(changes) > 0 {
		return problem.Newf(CodeChanged, "this output was begun with other settings: %s", strings.Join(changes, ", ")).
			Fix("put them back, or use another --output and compare the two with harness suite report")
	}
	return nil
}

// grownBy is the record once a request that it admits has joined.
func (r Record) grownBy(next *Record) *Record {
	sums := maps.Clone(next.TaskSHA256)
	maps.Copy(sums, r.TaskSHA256)
	r.TaskSHA256, r.Run, r.Episodes = sums, next.Run, union(r.Episodes, next.Episodes)
	r.Tasks, r.Seeds = union(r.Tasks, next.Tasks), union(r.Seeds, next.Seeds)
	slices.Sort(r.Seeds)
	rerun := r.Invocation.RerunErrors
	r.Invocation = next.Invocation
	r.Invocation.Tasks, r.Invocation.Seeds, r.Invocation.RerunErrors = r.Tasks, r.Seeds, rerun
	return &r
}

func union[T comparable](lists ...[]T) (all []T) {
	seen := map[T]bool{}
	for _, item := range slices.Concat(lists...) {
		if !seen[item] {
			seen[item], all = true, append(all, item)
		}
	}
	return all
}

func now() time.Time { return time.Now().UTC().Truncate(time.Millisecond) }
