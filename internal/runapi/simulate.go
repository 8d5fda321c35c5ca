package runapi

import (
	"fmt"
	"maps"
	"net/http"
	"slices"

	"harness/internal/api"
)

const maxMismatches = 1000

type replayRequest struct {
	RolloutPath string `json:"rollout_path"`
	Mode        string `json:"mode"`
	DetectDrift bool   `json:"detect_drift"`
}

// integrity is what reading a run's recording again has found.
type integrity struct {
	Mode       string   `json:"mode"`
	Events     int      `json:"events_replayed"`
	Steps      int      `json:"step_count"`
	Matched    bool     `json:"matched"`
	Mismatches []string `json:"mismatches"`

	next  int64
	open  map[string]bool // tool calls
	ended bool
}

// simulate checks a run's recording, and calls no model.
func (s *Server) simulate(c call) error {
	in, err := decode[replayRequest](c)
	switch {
	case err != nil:
		return err
	case in.Mode == "fork":
		return unsupported("mode fork")
	case in.DetectDrift:
		return unsupported("detect_drift")
	case in.Mode != "simulate" || in.RolloutPath == "":
		return invalid(`send {"mode":"simulate"} with a run id as rollout_path`)
	}
	t, err := s.find(c.key, in.RolloutPath)
	if err != nil || t.Queued() {
		return refusal{http.StatusNotFound, "rollout_not_found", "rollout_path is not the id of a run that has started; paths are not read"}
	}
	found := &integrity{Mode: in.Mode, Mismatches: []string{}, open: map[string]bool{}}
	if err := s.runs.Archive.Events(t.Run, found.check); err != nil {
		return err
	}
	if !found.ended {
		found.mismatch("the run has not ended")
	}
	found.Matched = len(found.Mismatches) == 0
	return reply(c, http.StatusOK, found)
}

func (i *integrity) mismatch(text string) {
	if len(i.Mismatches) < maxMismatches {
		i.Mismatches = append(i.Mismatches, text)
	}
}

func (i *integrity) check(event api.RunEvent) error {
	if event.Seq != i.next {
		i.mismatch(fmt.Sprintf("events %d to %d are missing", i.next, event.Seq-1))
	}
	i.Events, i.Steps, i.next, i.ended = i.Events+1, event.Payload.Step, event.Seq+1, event.Type.Terminal()
	switch call := event.Payload.CallID; event.Type {
	case api.ToolCallStarted:
		i.open[call] = true
	case api.ToolCallCompleted:
		if _, started := i.open[call]; !started {
			i.mismatch("tool call " + call + " has a result and no start")
		}
		delete(i.open, call)
	case api.ToolDenied:
		i.open[call] = false // it may or may not have a result too
	case api.RunCompleted:
		for _, call := range slices.Sorted(maps.Keys(i.open)) {
			if i.open[call] {
				i.mismatch("tool call " + call + " has no result")
			}
		}
	}
	return nil
}
