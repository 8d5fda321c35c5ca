package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"
)

// helper is the profile of the run API.
const helper = "[harness.helper]\nharness = 'claude-code'\n"

// apiListener is lines of [server].
func apiListener(address string) string {
	return fmt.Sprintf("api_listen = %q\napi_harnesses = ['helper']\n", address)
}

// runAPI is a caller with a key.
type runAPI struct {
	webClient
	address, key string
}

func (h *instance) runAPI(address string) runAPI {
	return runAPI{h.webClient(), address, strings.TrimSpace(string(h.run("auth", "create", "bench", "--scope", "runs:write")))}
}

func (r runAPI) header() http.Header { return http.Header{"Authorization": {"Bearer " + r.key}} }

func (r runAPI) call(method, path, body string) []byte {
	return r.fetch(method, "http://"+r.address+path, r.header(), body)
}

// begin posts a request that starts a run, and returns the run's id.
func (r runAPI) begin(path, prompt string) string {
	var reply struct {
		ID string `json:"run_id"`
	}
	check(json.Unmarshal(r.call(http.MethodPost, path, fmt.Sprintf(`{"prompt":%q}`, prompt)), &reply))
	return reply.ID
}

// follow returns the id once the run has completed.
func (r runAPI) follow(id string) string {
	expect(bytes.Contains(r.call(http.MethodGet, "/v1/runs/"+id+"/events", ""), []byte("run.completed")), "a run did not complete")
	return id
}

// measureReaders times a run of 100 tool calls, 10 ms apart, from when its readers are all there.
func measureReaders(b *bench) {
	address, gate := freeAddress(), b.fifo()
	caller := b.instance("[server]\n" + apiListener(address) + helper).start().runAPI(address)
	prompt := "@run read line <" + gate.path + "\n" + numbered(100, "@tool=Read:%d.txt @sleep=10ms ")
	read := func(readers int) trial {
		return func() (taken time.Duration) {
			id := caller.begin("/v1/runs", prompt)
			streams := make([]*http.Response, readers)
			for i := range streams {
				streams[i] = caller.open(http.MethodGet, "http://"+address+"/v1/runs/"+id+"/events", caller.header(), "") //nolint:bodyclose // readAll does
			}
			together(readers+1, func(i int) {
				if i < readers {
					expect(bytes.Contains(readAll(streams[i]), []byte("run.completed")), "a reader missed the end of the run")
					return
				}
				taken = timed(func() {
					gate.send("")
					b.await("the run", func() bool {
						b.pause(10 * time.Millisecond)
						return bytes.Contains(caller.call(http.MethodGet, "/v1/runs/"+id, ""), []byte(`"completed"`))
					})
				})()
			})
			return taken
		}
	}
	taken := interleave(3, read(500), read(0))
	b.compare("a run with 500 SSE readers", taken[0].median(), "none", taken[1].median(), same())
}
