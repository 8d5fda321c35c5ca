// Package agent knows the agent CLIs: how to start each one, and how to turn its stream,
// transcript and status reports into one event type and one State.
//
// It reports facts. What to do about them (drain, park, stop) is decided elsewhere.
package agent
