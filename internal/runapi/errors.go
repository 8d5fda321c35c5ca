package runapi

import (
	"errors"
	"net/http"

	"harness/internal/agent"
	"harness/internal/api"
	"harness/internal/ondemand"
	"harness/internal/problem"
)

// refusal is an error as the caller gets it.
type refusal struct {
	Status  int    `json:"-"`
	Code    string `json:"code"`
	Message string `json:"message"`
}

func (r refusal) Error() string { return r.Message }

func invalid(message string) error { return refusal{http.StatusBadRequest, "invalid_request", message} }

var errNoRun = refusal{http.StatusNotFound, "not_found", "no such run"}

func unsupported(what string) error {
	return refusal{http.StatusNotImplemented, "not_implemented", what + " is not supported: it needs the model loop, which the agent CLI keeps"}
}

func unsupportedRoute(name string) func(call, ondemand.Ticket) error {
	return func(call, ondemand.Ticket) error { return unsupported(name) }
}

func noInput(call, ondemand.Ticket) error {
	return refusal{http.StatusConflict, "no_pending_input", "a run never waits for input; continue it once it has ended"}
}

// refuse leaves out a problem's hint, which is for the operator.
func (s *Server) refuse(w http.ResponseWriter, r *http.Request, err error) {
	refused, ours := errors.AsType[refusal](err)
	if !ours {
		cause := problem.From(err)
		refused = refusal{Code: cause.Code, Message: cause.Message}
		switch cause.Code {
		case api.CodeBadRequest, api.CodeContinued, agent.CodeUnenforceable:
			refused.Status, refused.Code = http.StatusBadRequest, "invalid_request"
		case api.CodeUnknownRun, api.CodeRunPruned, api.CodeUnknownHarness:
			refused.Status, refused.Code = http.StatusNotFound, "not_found"
		case api.CodeStillRunning, api.CodeNotContinuable:
			refused.Status, refused.Code = http.StatusConflict, "run_not_completed"
		case api.CodeBusy, api.CodeOverBudget, api.CodeParked:
			refused.Status = http.StatusTooManyRequests
		case api.CodeDraining, api.CodeDaemonLost:
			refused.Status = http.StatusServiceUnavailable
		case api.CodeLedgerUnavailable:
			refused.Status, refused.Code = http.StatusServiceUnavailable, "terminal_durability_unavailable"
		default:
			if refused = (refusal{http.StatusServiceUnavailable, api.CodeDaemonLost, "the daemon is restarting; try again"}); r.Context().Err() == nil {
				s.runs.Log.Error("the run API failed", "route", r.Pattern, "error", err)
				refused = refusal{http.StatusInternalServerError, "internal_error", "the daemon's log has the cause"}
			}
		}
	}
	_ = reply(w, refused.Status, map[string]refusal{"error": refused}) // it returns nil
}
