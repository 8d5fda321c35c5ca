package service

import (
	"encoding/json"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"

	"harness/internal/paths"
	"harness/internal/problem"
)

// A file carries the cause, because not every user can read their journal.
func failureFile(l paths.Layout) string { return filepath.Join(l.Runtime, "start-failure.json") }

// RecordFailure leaves the reason that a daemon ended for whoever is waiting for it to start.
// It is best effort: the daemon prints the reason too.
func RecordFailure(l paths.Layout, cause error) {
	if data, err := json.Marshal(problem.From(cause)); err == nil {
		_ = renameio.WriteFile(failureFile(l), data, 0o600)
	}
}

func recordedFailure(l paths.Layout) error {
	var failure problem.Error
	if data, err := os.ReadFile(failureFile(l)); err != nil || json.Unmarshal(data, &failure) != nil {
		return nil
	}
	failure.Message = "the daemon cannot start: " + failure.Message
	return &failure
}
