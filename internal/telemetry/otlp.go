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
	"strconv"
	"time"

	"harness/internal/api"
)

const (
	retryFor = 5 * time.Minute
	retryMax = 30 * time.Second
)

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
