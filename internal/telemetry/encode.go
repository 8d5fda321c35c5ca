package telemetry

import (
	"encoding/hex"
	"encoding/json"
	"maps"
	"os"
	"slices"

	"harness/internal/api"
)

// These are the messages of OTLP/JSON. The libraries that have them would add a tenth to every command's start.

const serviceName = "harness"

type stringValue struct {
	Value string `json:"stringValue"`
}

type attribute struct {
	Key   string      `json:"key"`
	Value stringValue `json:"value"`
}

type resource struct {
	Attributes []attribute `json:"attributes"`
}

type scope struct {
	Name string `json:"name"`
}

type logRecord struct {
	Time           int64       `json:"timeUnixNano,string"`
	Observed       int64       `json:"observedTimeUnixNano,string"`
	SeverityNumber int         `json:"severityNumber"`
	SeverityText   severity    `json:"severityText"`
	Body           stringValue `json:"body"`
	Attributes     []attribute `json:"attributes"`
	TraceID        string      `json:"traceId"`
	SpanID         string      `json:"spanId"`
}

type scopeLogs struct {
	Scope   scope       `json:"scope"`
	Records []logRecord `json:"logRecords"`
}

type resourceLogs struct {
	Resource resource    `json:"resource"`
	Scopes   []scopeLogs `json:"scopeLogs"`
}

type span struct {
	TraceID    string      `json:"traceId"`
	SpanID     string      `json:"spanId"`
	ParentID   string      `json:"parentSpanId,omitempty"`
	Name       string      `json:"name"`
	Kind       int         `json:"kind"`
	Start      int64       `json:"startTimeUnixNano,string"`
	End        int64       `json:"endTimeUnixNano,string"`
	Attributes []attribute `json:"attributes"`
	Status     struct {
		Code int `json:"code,omitempty"`
	} `json:"status"`
}

type scopeSpans struct {
	Scope scope  `json:"scope"`
	Spans []span `json:"spans"`
}

type resourceSpans struct {
	Resource resource     `json:"resource"`
	Scopes   []scopeSpans `json:"scopeSpans"`
}

func attributesOf(values map[string]string) []attribute {
	list := make([]attribute, 0, len(values))
	for _, key := range slices.Sorted(maps.Keys(values)) {
		list = append(list, attribute{key, stringValue{values[key]}})
	}
	return list
}

func resourceWith(extra map[string]string) resource {
	host, _ := os.Hostname() // empty if unknown
	values := map[string]string{"service.name": serviceName, "service.version": api.Version(), "host.name": host}
	maps.Copy(values, extra)
	return resource{attributesOf(values)}
}

func encodeLogs(extra map[string]string, batch []*item) ([]byte, error) {
	numbers := map[severity]int{info: 9, warning: 13, failure: 17}
	records := make([]logRecord, len(batch))
	for i, it := range batch {
		records[i] = logRecord{
			Time: it.start.UnixNano(), Observed: it.observed.UnixNano(), SeverityNumber: numbers[it.severity], SeverityText: it.severity,
			Body: stringValue{it.body}, Attributes: attributesOf(it.attributes),
			TraceID: hex.EncodeToString(it.trace[:]), SpanID: hex.EncodeToString(it.span[:]),
		}
	}
	return json.Marshal(map[string][]resourceLogs{"resourceLogs": {{resourceWith(extra), []scopeLogs{{scope{serviceName}, records}}}}})
}

func encodeTraces(extra map[string]string, batch []*item) ([]byte, error) {
	const kindInternal, statusError = 1, 2
	spans := make([]span, len(batch))
	for i, it := range batch {
		s := &spans[i]
		*s = span{
			TraceID: hex.EncodeToString(it.trace[:]), SpanID: hex.EncodeToString(it.span[:]), Name: it.name, Kind: kindInternal,
			Start: it.start.UnixNano(), End: max(it.start.UnixNano(), it.end.UnixNano()), Attributes: attributesOf(it.attributes),
		}
		if it.parent != [8]byte{} {
			s.ParentID = hex.EncodeToString(it.parent[:])
		}
		if it.body != "" {
			s.Attributes = append(s.Attributes, attribute{"agent.item.summary", stringValue{it.body}})
		}
		if it.severity == warning || it.severity == failure {
			s.Status.Code = statusError
		}
	}
	return json.Marshal(map[string][]resourceSpans{"resourceSpans": {{resourceWith(extra), []scopeSpans{{scope{serviceName}, spans}}}}})
}
