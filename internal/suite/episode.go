package suite

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"harness/internal/agent"
	"harness/internal/api"
	"harness/internal/problem"
	"harness/internal/runner"
	"harness/ledger"
)

// progress is a line of episode.jsonl: all that is known of the episode so far. The last one counts.
type progress struct {
	SchemaVersion int `json:"schema_version"`
	// Key is the idempotency key of the run that is next or under way. It is in the journal before that run is asked for.
	Key      string      `json:"key,omitempty"`
	AgentRun *api.RunRef `json:"agent_run,omitempty"`
	Answered bool        `json:"answered,omitempty"` // the agent has ended, and Key is the check's
	CheckRun *api.RunRef `json:"check_run,omitempty"`

	Status     string    `json:"status,omitempty"` // empty until the episode has ended
	Detail     string    `json:"detail,omitempty"`
	Model      string    `json:"model,omitempty"`
	CostUSD    *float64  `json:"cost_usd,omitempty"`
	DurationMS int64     `json:"duration_ms,omitempty"` // the agent's
	Tokens     int64     `json:"tokens,omitempty"`
	Updated    time.Time `json:"updated"`
}

// Statuses, beside the name of what stopped the agent.
const (
	statusPassed = "passed"
	statusFailed = "failed"
	statusError  = "error"
)

func episodeDir(output string, pair Pair) string {
	return filepath.Join(output, "episodes", pair.Task, strconv.FormatInt(pair.Seed, 10))
}

// episode is one that this process holds.
type episode struct {
	*run
	Pair
	progress
	dir     string
	journal *runner.Journal[progress]
}

func (e *episode) stamped() progress {
	e.SchemaVersion, e.Updated = episodeVersion, now()
	return e.progress
}

func (e *episode) workdir() string    { return filepath.Join(e.dir, "work") }
func (e *episode) answerFile() string { return filepath.Join(e.dir, "answer.txt") }

// play takes the episode from wherever it stands to its end. One that is cut short stays incomplete.
func (e *episode) play(ctx context.Context) error {
	for e.Status == "" {
		phase := e.ask
		if e.Answered {
			phase = e.check
		}
		if again, err := phase(ctx); err != nil || !again {
			return err
		}
	}
	return nil
}

// see starts a run, or rejoins it, and waits for its end.
func (e *episode) see(ctx context.Context, request api.RunRequest, ref **api.RunRef) (api.RunResult, error) {
	if *ref == nil {
		request.Key = "suite/" + e.Key
		started, err := runner.Start(ctx, e.daemon, request)
		if err != nil {
			return api.RunResult{}, err
		}
		*ref = new(api.RefOf(started.Run))
		if err := e.journal.Commit(e.stamped()); err != nil { // the disk works while the unit starts
			return api.RunResult{}, err
		}
	}
	result, err := runner.Finish(ctx, e.daemon, **ref)
	if problem.Is(err, api.CodeUnknownRun) { // the ledger that knew it is gone
		return api.RunResult{Run: api.Run{Outcome: ledger.Interrupted}}, nil
	}
	return result, err
}

// ask is the agent's phase. again says that there is more to do now.
func (e *episode) ask(ctx context.Context) (again bool, err error) {
	if e.Key == "" {
		if !e.mayStart(e.Pair) {
			return false, nil
		}
		for _, stale := range []string{e.answerFile(), filepath.Join(e.dir, "check.log")} {
			if err := os.RemoveAll(stale); err != nil {
				return false, err
			}
		}
		if err := e.suite.task(e.Task).furnish(e.workdir()); err != nil {
			return false, err
		}
		e.progress = progress{Key: rand.Text()}
		if err := e.journal.Note(e.stamped()); err != nil {
			return false, err
		}
	}
	result, err := e.see(ctx, e.agentRequest(e.Pair, e.workdir()), &e.AgentRun)
	if err != nil {
		return false, err
	}
	ended := result.Run
	if e.spend(ended); runner.CutShort(ended) {
		e.progress = progress{Detail: runner.Why(ended)}
		return ended.EndedAt.Before(e.self.Started), e.journal.Note(e.stamped())
	}
	e.Model, e.DurationMS = ended.MainModel(), ended.DurationMS
	if usd, known := ended.KnownCost(); known {
		e.CostUSD = &usd
	}
	if ended.Tokens != nil {
		e.Tokens = ended.Tokens.Total()
	}
	if err := os.WriteFile(e.answerFile(), []byte(result.Answer), 0o600); err != nil {
		return false, err
	}
	if ended.Outcome == ledger.Success {
		e.Answered, e.Key = true, e.Key+"/check"
		return true, e.journal.Note(e.stamped())
	}
	if err := e.end(stoppedBy(ended), runner.Why(ended)); err != nil {
		return false, err
	}
	if ended.Outcome == ledger.QuotaParked || ended.Reason == ledger.ReasonSpawn || ended.Reason == ledger.ReasonLoginExpired {
		return false, fmt.Errorf("no other episode could run either: %s", runner.Why(ended))
	}
	return false, nil
}

// stoppedBy tells an agent that ran into a limit, which counts against it, from an error, which does not.
func stoppedBy(ended api.Run) string {
	switch ended.Outcome {
	case ledger.TimedOut, ledger.BudgetExceeded, ledger.Stalled:
		return string(ended.Outcome)
	}
	switch ended.Reason {
	case agent.ReasonMaxTurns, ledger.ReasonLoop, ledger.ReasonDenied, ledger.ReasonOutOfMemory:
		return ended.Reason
	}
	return statusError
}

func (e *episode) check(ctx context.Context) (again bool, err error) {
	result, err := e.see(ctx, e.checkRequest(e.Pair, e.workdir(), e.answerFile()), &e.CheckRun)
	if err != nil {
		return false, err
	}
	ended := result.Run
	if runner.CutShort(ended) {
		e.Key, e.CheckRun = rand.Text(), nil
		return ended.EndedAt.Before(e.self.Started), e.journal.Commit(e.stamped())
	}
	if err := os.WriteFile(filepath.Join(e.dir, "check.log"), []byte(result.Output), 0o600); err != nil {
		return false, err
	}
	switch {
	case ended.Outcome == ledger.Success:
		return false, e.end(statusPassed, "")
	case ended.Reason == ledger.ReasonSpawn, ended.Reason == ledger.ReasonPreRunFailed:
		return false, e.end(statusError, "the check could not start: "+cmp.Or(ended.Detail, ended.Reason))
	}
	return false, e.end(statusFailed, "check: "+runner.Why(ended))
}

func (e *episode) end(status, detail string) error {
	e.Key, e.Status, e.Detail = "", status, detail
	return e.journal.Commit(e.stamped())
}
