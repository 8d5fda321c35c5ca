package daemon

import (
	"context"
	"time"

	"harness/internal/agent"
	"harness/internal/api"
	"harness/internal/config"
	"harness/internal/notify"
	"harness/ledger"
)

// outside is the daemon as the fleet and the history see it.
type outside struct{ *daemon }

func (o outside) Publish(event api.Event) {
	if event.At.IsZero() {
		event.At = time.Now()
	}
	o.feed.Publish(event)
	if o.metrics != nil { // a config can be refused before anything else exists
		o.metrics.Observe(event)
		o.trimmer.Reset(trimAfter)
	}
}

func (o outside) Notify(notice notify.Notice) { o.notifier.Send(notice) }

func (o outside) RunEnded(run ledger.Run) { o.metrics.ObserveRun(run) }

func (o outside) SourceState(source string) string { return o.sources.State(source) }

func (o outside) StampTraces(def *config.Harness, run *ledger.Run) { o.exporter.Stamp(def, run) }

func (o outside) Rendered(name string, untrusted bool) {
	if untrusted {
		o.metrics.ObserveUntrusted(name)
	} else {
		o.metrics.ObserveBadTemplate(name)
	}
}

func (o outside) AgentEvent(def *config.Harness, runID int64, event agent.Event) {
	o.runs.Observe(api.RunRef{Name: def.Name, ID: runID}, event)
	o.exporter.Export(def, event)
	o.metrics.ObserveAgent(def.Name, event)
	if event.Listed() {
		o.feed.Publish(api.Event{Kind: api.EventAgent, At: event.Time, Name: def.Name, Text: agent.Format(event)})
	}
}

func (o outside) PruneRunFiles(name string, keep int) {
	if err := o.history.PruneRunFiles(name, keep); err != nil {
		o.log.Warn("cannot prune old run files", "harness", name, "error", err)
	}
}

func (o outside) Enqueue(ctx context.Context, queue, messageID string, body []byte) error {
	_, err := o.sources.Enqueue(ctx, queue, messageID, body)
	return err
}

func (o outside) Known(name string) bool {
	_, err := o.fleet.Session(name)
	return err == nil
}

func (o outside) Unlogged(name string) []string {
	session, err := o.fleet.Session(name)
	if err != nil {
		return nil
	}
	return session.Unlogged()
}

func (o outside) TraceURL() string { return o.currentConfig().Ledger.TraceURL }
