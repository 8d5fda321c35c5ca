package trigger

import (
	"time"

	"github.com/tidwall/gjson"

	"harness/internal/config"
)

// Values are the event's template paths, all but event.file, which only the run knows.
func (e *Event) Values() config.Values {
	id := e.ID
	if !isToken(id) {
		id = derivedID(id) // senders choose ids, and this one may reach argv
	}
	values := config.Values{
		Paths: map[string]string{
			"event.id":          id,
			"event.kind":        string(e.Kind),
			"event.source":      e.Source,
			"event.received_at": e.ReceivedAt.UTC().Format(time.RFC3339),
		},
		Untrusted: map[string]string{},
	}
	for key, value := range e.Typed {
		values.Paths["event."+key] = value
	}
	for field, text := range e.untrusted() {
		values.Untrusted["event."+field] = text
	}
	return values
}

// untrusted returns the free text that a prompt may quote inside a fence, by field.
func (e *Event) untrusted() map[string]string {
	fields := map[string]string{}
	switch {
	case e.Channel != nil:
		fields["content"] = e.Channel.Content
	case e.Webhook != nil:
		payload := e.Webhook.document()
		for field, paths := range map[string][]string{
			"title":   {"pull_request.title", "issue.title", "object_attributes.title", "merge_request.title"},
			"body":    {"pull_request.body", "issue.body", "merge_request.description", "issue.description", "object_attributes.description"},
			"comment": {"comment.body", "review.body", "review.content", "object_attributes.note"},
			"ref":     {"pull_request.head.ref", "object_attributes.source_branch", "ref"},
		} {
			if found := payload.first(paths...); found.Type == gjson.String {
				fields[field] = found.Str
			}
		}
	case e.Queue != nil && e.Queue.BodyBase64 == nil:
		fields["content"] = string(e.Queue.Body) + e.Queue.BodyText
	}
	return fields
}
