package reconcile

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"

	"harness/internal/agent"
	"harness/internal/config"
	"harness/internal/launch"
	"harness/ledger"
)

const (
	loginExpired = "the agent's login has expired, or its key is refused"
	resumeFailed = "the agent could not resume its conversation"
)

// verdict is how a run ended.
type verdict struct {
	Outcome ledger.Outcome
	Reason  string
	Detail  string
}

func (v verdict) apply(record *ledger.Run) {
	record.Outcome, record.Reason, record.Detail = v.Outcome, v.Reason, v.Detail
}

// judge names the outcome of a program's exit. What the agent reported outranks its exit code.
// asked is the order that ended it, if one did.
func judge(def *config.Harness, asked *order, exit launch.Exit, seen agent.State, lastLine string) verdict {
	if asked != nil && asked.Outcome == ledger.TimedOut && shouldPark(seen.Limit, false) {
		return parkedVerdict(seen.Limit) // it spent its time trying to get through
	}
	if asked != nil && asked.Outcome != "" {
		return asked.verdict()
	}
	result := cmp.Or(seen.Result, &agent.Result{})
	crashed := exit.Code != 0 && asked == nil // we killed one that hung after its result
	failed := crashed || result.Error
	switch {
	case seen.Mismatch != nil:
		return mismatchVerdict(seen.Mismatch)
	case failed && seen.LoginExpired:
		return verdict{ledger.Failed, ledger.ReasonLoginExpired, loginExpired}
	case failed && shouldPark(seen.Limit, def.IsOneShot()):
		return parkedVerdict(seen.Limit)
	case failed && seen.ResumeFailed:
		return verdict{ledger.Failed, ledger.ReasonResume, resumeFailed}
	case result.Error && result.Reason == agent.ReasonMaxCost && (def.MaxCostUSD == 0 || seen.Usage.Cost != nil && *seen.Usage.Cost < def.MaxCostUSD):
		return verdict{ledger.BudgetExceeded, capDailyCost, "it has spent what was left of daily_cost_usd"}
	case result.Error && result.Reason == agent.ReasonMaxCost:
		return verdict{ledger.BudgetExceeded, result.Reason, result.Message}
	case result.Error:
		return verdict{ledger.Failed, cmp.Or(result.Reason, ledger.ReasonAgentError), result.Message}
	case crashed && outOfMemory(exit):
		return verdict{ledger.Failed, ledger.ReasonOutOfMemory, "killed: out of memory" + peakOf(exit.MemoryPeak)}
	case crashed:
		return verdict{Outcome: ledger.Failed, Detail: strings.TrimSuffix(describeExit(exit)+": "+lastLine, ": ")}
	case def.FailOnDenied && len(result.Denied) > 0:
		return verdict{ledger.Failed, ledger.ReasonDenied, "denied: " + strings.Join(result.Denied, ", ")}
	case def.ModelPin != nil && def.IsOneShot() && !seen.Attested:
		return verdict{Outcome: ledger.ModelUnattested, Detail: "the agent never said which model answered"}
	case exit.OOMKills > 0:
		return verdict{Outcome: ledger.Success, Detail: childrenKilled(exit.OOMKills) + peakOf(exit.MemoryPeak)}
	}
	return verdict{Outcome: ledger.Success}
}

func parkedVerdict(limit *agent.Limit) verdict {
	return verdict{Outcome: ledger.QuotaParked, Detail: "usage limit (" + limit.Rule + ")"}
}

func mismatchVerdict(mismatch *ledger.Mismatch) verdict {
	return verdict{Outcome: ledger.ModelMismatch, Detail: "served by " + strings.TrimSpace(mismatch.ServedModel+" "+mismatch.ServedProvider)}
}

// outOfMemory also knows a shell that passes on its child's death as 137.
func outOfMemory(exit launch.Exit) bool {
	return exit.OOMKills > 0 && (exit.Code == 137 || strings.HasSuffix(exit.Signal, "KILL"))
}

func childrenKilled(count int) string {
	return fmt.Sprintf("out of memory: the kernel killed %d of its processes", count)
}

func peakOf(bytes int64) string {
	if bytes == 0 {
		return ""
	}
	return " (peak " + humanize.IBytes(uint64(bytes)) + ")"
}

func describeExit(exit launch.Exit) string {
	if exit.Signal != "" {
		return "killed by " + exit.Signal
	}
	return fmt.Sprintf("exit %d", exit.Code)
}

// respawns applies a restart policy.
func respawns(policy config.Restart, failed bool) bool {
	return policy != config.RestartNo && (failed || policy != config.RestartOnFailure)
}
