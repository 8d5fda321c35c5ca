package telemetry

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"strconv"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/plog"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"harness/internal/api"
)

// The OpenTelemetry SDK's log exporter cannot send JSON, and its exporters would add half a
// millisecond to every command's start. So the collector's pdata encodes, and we post.

const (
	serviceName = "harness"
	retryFor    = 5 * time.Minute
	retryMax    = 30 * time.Second
)

func putAll(into pcommon.Map, values map[string]string) {
	for key, value := range values {
		into.PutStr(key, value)
	}
}

func describeResource(resource pcommon.Resource, extra map[string]string) {
	host, _ := os.Hostname() // empty if unknown
	putAll(resource.Attributes(), map[string]string{"service.name": serviceName, "service.version": api.Version(), "host.name": host})
	putAll(resource.Attributes(), extra)
}

func encodeLogs(resource map[string]string, batch []*item) ([]byte, error) {
	logs := plog.NewLogs()
	group := logs.ResourceLogs().AppendEmpty()
	describeResource(group.Resource(), resource)
	scope := group.ScopeLogs().AppendEmpty()
	scope.Scope().SetName(serviceName)
	numbers := map[severity]plog.SeverityNumber{info: plog.SeverityNumberInfo, warning: plog.SeverityNumberWarn, failure: plog.SeverityNumberError}
	for _, it := range batch {
		record := scope.LogRecords().AppendEmpty()
		record.SetTimestamp(pcommon.NewTimestampFromTime(it.start))
		record.SetObservedTimestamp(pcommon.NewTimestampFromTime(it.observed))
		record.SetSeverityText(string(it.severity))
		record.SetSeverityNumber(numbers[it.severity])
		record.SetTraceID(it.trace)
		record.SetSpanID(it.span)
		record.Body().SetStr(it.body)
		putAll(record.Attributes(), it.attributes)
	}
	return (&plog.JSONMarshaler{}).MarshalLogs(logs)
}

func encodeTraces(resource map[string]string, batch []*item) ([]byte, error) {
	traces := ptrace.NewTraces()
	group := traces.ResourceSpans().AppendEmpty()
	describeResource(group.Resource(), resource)
	scope := group.ScopeSpans().AppendEmpty()
	scope.Scope().SetName(serviceName)
	for _, it := range batch {
		span := scope.Spans().AppendEmpty()
		span.SetName(it.name)
		span.SetKind(ptrace.SpanKindInternal)
		span.SetTraceID(it.trace)
		span.SetSpanID(it.span)
		span.SetParentSpanID(it.parent)
		span.SetStartTimestamp(pcommon.NewTimestampFromTime(it.start))
		span.SetEndTimestamp(max(span.StartTimestamp(), pcommon.NewTimestampFromTime(it.end)))
		putAll(span.Attributes(), it.attributes)
		if it.body != "" {
			span.Attributes().PutStr("agent.item.summary", it.body)
		}
		if it.severity == warning || it.severity == failure {
			span.Status().SetCode(ptrace.StatusCodeError)
		}
	}
	return (&ptrace.JSONMarshaler{}).MarshalTraces(traces)
}

func (s *signal) sender(resource map[string]string, encode func(map[string]string, []*item) ([]byte, error)) func(context.Context, []*item) error {
	// A redirect would carry the headers elsewhere.
	client := &http.Client{Timeout: s.timeout, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	return func(ctx context.Context, batch []*item) error {
		body, err := encode(resource, batch)
		if err == nil && s.gzip {
			body, err = compress(body)
		}
		if err != nil {
			return err
		}
		return s.deliver(ctx, client, body)
	}
}

func compress(body []byte) ([]byte, error) {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_, err := writer.Write(body)
	err = errors.Join(err, writer.Close())
	return packed.Bytes(), err
}

// unavailable is a failure worth another try, no sooner than after.
type unavailable struct {
	error
	after time.Duration
}

func (s *signal) deliver(ctx context.Context, client *http.Client, body []byte) error {
	ctx, cancel := context.WithTimeout(ctx, retryFor)
	defer cancel()
	for wait := time.Second; ; wait = min(2*wait, retryMax) {
		err := s.post(ctx, client, body)
		retry, ok := errors.AsType[unavailable](err)
		if !ok {
			return err
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(max(retry.after, wait/2+rand.N(wait/2))):
		}
	}
}

// post's errors quote neither the URL nor the reply, which may hold credentials.
func (s *signal) post(ctx context.Context, client *http.Client, body []byte) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.url, bytes.NewReader(body))
	if err != nil {
		return errors.New("the endpoint is not a valid URL")
	}
	request.Header.Set("User-Agent", "harness/"+api.Version())
	for name, value := range s.headers {
		request.Header.Set(name, value)
	}
	request.Header.Set("Content-Type", "application/json")
	if s.gzip {
		request.Header.Set("Content-Encoding", "gzip")
	}
	response, err := client.Do(request)
	if err != nil {
		return unavailable{error: errors.Unwrap(err)}
	}
	defer response.Body.Close()
	_, _ = io.CopyN(io.Discard, response.Body, 64<<10) // only so that the connection is used again
	if response.StatusCode/100 == 2 {
		return nil
	}
	err = fmt.Errorf("the collector answered HTTP %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	switch response.StatusCode {
	case http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		seconds, _ := strconv.ParseInt(response.Header.Get("Retry-After"), 10, 16) // 0 when absent
		return unavailable{err, time.Duration(seconds) * time.Second}
	}
	return err
}
