package suite

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"harness/internal/config"
	"harness/internal/cores"
	"harness/internal/runner"
)

// State is how far an episode has come.
type State string

// The states.
const (
	Completed  State = "completed" // it has a verdict, either way
	Errored    State = "error"
	Incomplete State = "incomplete"
	Missing    State = "missing"
	Unreadable State = "unreadable"
)

// Counts is episodes by state.
type Counts struct {
	Completed  int `json:"completed"`
	Error      int `json:"error"`
	Incomplete int `json:"incomplete"`
	Missing    int `json:"missing"`
	Unreadable int `json:"unreadable"`
}

func (c *Counts) add(state State) {
	switch state {
	case Completed:
		c.Completed++
	case Errored:
		c.Error++
	case Incomplete:
		c.Incomplete++
	case Missing:
		c.Missing++
	case Unreadable:
		c.Unreadable++
	}
}

// Episode is what an episode's directory says of it.
type Episode struct {
	Pair
	State      State    `json:"state"`
	Status     *string  `json:"status"`
	Success    *bool    `json:"success"`
	CostUSD    *float64 `json:"cost_usd"`
	Error      *string  `json:"error"`
	Detail     string   `json:"detail,omitempty"`
	DurationMS int64    `json:"duration_ms,omitempty"`
	Tokens     int64    `json:"tokens,omitempty"`
	Model      string   `json:"model,omitempty"`
	AgentRun   string   `json:"agent_run,omitempty"`
	CheckRun   string   `json:"check_run,omitempty"`
	Directory  string   `json:"directory,omitempty"`

	updated time.Time
}

func (e Episode) succeeded() bool { return e.Success != nil && *e.Success }

func (p progress) describe(pair Pair, dir string) Episode {
	e := Episode{Pair: pair, Status: orNull(p.Status), CostUSD: p.CostUSD, DurationMS: p.DurationMS, Tokens: p.Tokens, Model: p.Model, Directory: dir, updated: p.Updated}
	if p.AgentRun != nil {
		e.AgentRun = p.AgentRun.String()
	}
	if p.CheckRun != nil {
		e.CheckRun = p.CheckRun.String()
	}
	switch p.Status {
	case "":
		e.State, e.Detail = Incomplete, p.Detail
	case statusError:
		e.State, e.Error = Errored, &p.Detail
	default:
		e.State, e.Detail, e.Success = Completed, p.Detail, new(p.Status == statusPassed)
	}
	return e
}

func readEpisode(output string, pair Pair) Episode {
	dir := episodeDir(output, pair)
	data, err := os.ReadFile(dir + "/" + episodeFile)
	if data = runner.WholeLines(data); errors.Is(err, fs.ErrNotExist) || err == nil && len(data) == 0 {
		return Episode{Pair: pair, State: Missing}
	}
	var last progress
	if err == nil {
		err = json.Unmarshal(data[len(runner.WholeLines(bytes.TrimSuffix(data, []byte("\n")))):], &last)
	}
	if err == nil && last.SchemaVersion != episodeVersion {
		err = fmt.Errorf("it has schema_version %d, and this harness reads %d", last.SchemaVersion, episodeVersion)
	}
	if err != nil {
		return Episode{Pair: pair, State: Unreadable, Error: new(episodeFile + ": " + err.Error()), Directory: dir}
	}
	return last.describe(pair, dir)
}

func readEpisodes(output string, pairs []Pair) []Episode {
	episodes := make([]Episode, len(pairs))
	cores.Each(len(pairs), func(i int) { episodes[i] = readEpisode(output, pairs[i]) })
	return episodes
}

// sumUSD keeps ten dimes from falling short of a dollar.
func sumUSD(a, b float64) float64 { return math.Round((a+b)*1e9) / 1e9 }

// Summary is a suite at a glance.
type Summary struct {
	SuiteSchemaVersion   int          `json:"suite_schema_version"`
	Output               string       `json:"output"`
	Description          string       `json:"description,omitempty"`
	ObservedAt           time.Time    `json:"observed_at"`
	EvidenceUpdated      time.Time    `json:"evidence_updated"`
	Liveness             Liveness     `json:"liveness"`
	Processes            []Process    `json:"processes"`
	LastOutcome          *LastOutcome `json:"last_outcome"`
	Agent                string       `json:"agent"`
	AgentVersion         string       `json:"agent_version"`
	AgentID              string       `json:"agent_id"`
	Model                *string      `json:"model"`
	Experiment           string       `json:"experiment"`
	RequestedEpisodes    int          `json:"requested_episodes"`
	Succeeded            int          `json:"succeeded"`
	Counts               Counts       `json:"counts"`
	RecordedCostUSD      float64      `json:"recorded_cost_usd"`
	SummariesWithoutCost int          `json:"summaries_without_cost"`
	CostScope            string       `json:"cost_scope"`
	Warnings             []string     `json:"warnings"`
	NextSteps            NextSteps    `json:"next_steps"`
}

// LastOutcome is how the latest run ended.
type LastOutcome struct {
	ExitCode int       `json:"exit_code"`
	Result   string    `json:"result"`
	Ended    time.Time `json:"ended"`
}

// NextSteps is commands to go on with.
type NextSteps struct {
	Report string `json:"report"`
	Resume string `json:"resume"`
}

// NextStepsFor spells them for a shell.
func NextStepsFor(output string) NextSteps {
	output = config.ShellLine([]string{output})
	return NextSteps{"harness suite report " + output, "harness suite run --resume " + output}
}

// Inspection is all that an output directory says.
type Inspection struct {
	Summary
	Execution  Execution  `json:"execution"`
	Invocation Invocation `json:"invocation"`
	Episodes   []Episode  `json:"episodes"`

	tasks map[string]string // name -> fingerprint
}

// Inspect reads an output directory, and changes nothing.
func Inspect(output string) (*Inspection, error) {
	output, err := filepath.Abs(output)
	if err != nil {
		return nil, err
	}
	record, err := ReadRecord(output)
	if err != nil {
		return nil, err
	}
	in := &Inspection{Execution: record.Execution, Invocation: record.Invocation, Episodes: readEpisodes(output, record.Episodes), tasks: record.TaskSHA256}
	in.Summary = Summary{
		SuiteSchemaVersion: record.SchemaVersion, Output: output, Description: record.Description, ObservedAt: now(), EvidenceUpdated: modified(output),
		Agent: record.Agent, AgentVersion: record.AgentVersion, AgentID: record.AgentID, Model: orNull(record.Execution.Model), Experiment: record.Run,
		RequestedEpisodes: len(record.Episodes), CostScope: "the latest try of each episode that has ended",
		Warnings: []string{}, NextSteps: NextStepsFor(output),
	}
	for _, e := range in.Episodes {
		in.add(e)
	}
	if in.Counts.Unreadable > 0 {
		in.Warnings = append(in.Warnings, "an episode that cannot be read is not run again until its directory is removed")
	}
	if in.LastOutcome, err = readVersioned[LastOutcome](filepath.Join(output, outcomeFile), outcomeVersion); err != nil && !errors.Is(err, fs.ErrNotExist) {
		in.Warnings = append(in.Warnings, err.Error())
	}
	in.Liveness = Stopped
	if in.Processes, err = readRunning(output); err != nil {
		in.Liveness, in.Warnings = Unknown, append(in.Warnings, err.Error())
	}
	rank, here := []Liveness{Stopped, Stale, Unknown, Running}, thisProcess()
	for _, process := range in.Processes {
		in.Liveness = rank[max(slices.Index(rank, in.Liveness), slices.Index(rank, process.liveness(here)))]
	}
	return in, nil
}

func (s *Summary) add(e Episode) {
	if s.Counts.add(e.State); e.succeeded() {
		s.Succeeded++
	}
	if e.updated.After(s.EvidenceUpdated) {
		s.EvidenceUpdated = e.updated
	}
	if s.Model == nil {
		s.Model = orNull(e.Model)
	}
	switch {
	case e.Status == nil:
	case e.CostUSD == nil:
		s.SummariesWithoutCost++
	default:
		s.RecordedCostUSD = sumUSD(s.RecordedCostUSD, *e.CostUSD)
	}
}

// modified is when the newest of a directory's own files was written.
func modified(output string) (newest time.Time) {
	for _, name := range []string{recordFile, outcomeFile} {
		if info, err := os.Stat(filepath.Join(output, name)); err == nil && info.ModTime().After(newest) {
			newest = info.ModTime().UTC().Truncate(time.Millisecond)
		}
	}
	return newest
}

// Listed is one suite under a root. One that cannot be read has an Error and no Summary.
type Listed struct {
	*Summary
	Output          string    `json:"output"`
	EvidenceUpdated time.Time `json:"evidence_updated"`
	Error           string    `json:"error,omitempty"`
}

const listDepth = 3

// List finds the suites at root and up to three directories below it, newest evidence first.
func List(root string) ([]Listed, error) {
	if _, err := os.ReadDir(root); err != nil {
		return nil, err
	}
	list := []Listed{}
	for _, dir := range search(root, listDepth) {
		if in, err := Inspect(dir); err != nil {
			list = append(list, Listed{Output: dir, EvidenceUpdated: modified(dir), Error: err.Error()})
		} else {
			list = append(list, Listed{Summary: new(in.Summary), Output: dir, EvidenceUpdated: in.EvidenceUpdated})
		}
	}
	slices.SortStableFunc(list, func(a, b Listed) int { return b.EvidenceUpdated.Compare(a.EvidenceUpdated) })
	return list, nil
}

func search(dir string, depth int) (found []string) {
	if _, err := os.Stat(filepath.Join(dir, recordFile)); err == nil {
		return []string{dir}
	} else if depth == 0 {
		return nil
	}
	entries, _ := os.ReadDir(dir) // what cannot be read holds no suite of this user's
	for _, entry := range entries {
		if entry.IsDir() && !strings.HasPrefix(entry.Name(), ".") {
			found = append(found, search(filepath.Join(dir, entry.Name()), depth-1)...)
		}
	}
	return found
}
