package main

import (
	"fmt"
	"io"
	"net/http"
	"strings"
)

// webClient keeps its connections open.
type webClient struct {
	*bench
	client *http.Client
}

func (b *bench) webClient() webClient {
	transport := &http.Transport{MaxIdleConnsPerHost: senders}
	b.cleanup(transport.CloseIdleConnections)
	return webClient{b, &http.Client{Transport: transport}}
}

// open returns a reply that must be a success, for readAll.
func (w webClient) open(method, url string, header http.Header, body string) *http.Response {
	request := must(http.NewRequestWithContext(w.ctx, method, url, strings.NewReader(body)))
	request.Header = header
	response, err := w.client.Do(request)
	if check(err); response.StatusCode >= http.StatusMultipleChoices {
		check(fmt.Errorf("%s %s: %s: %s", method, url, response.Status, readAll(response)))
	}
	return response
}

func readAll(response *http.Response) []byte {
	defer response.Body.Close()
	return must(io.ReadAll(response.Body))
}

func (w webClient) fetch(method, url string, header http.Header, body string) []byte {
	return readAll(w.open(method, url, header, body)) //nolint:bodyclose // readAll does
}
