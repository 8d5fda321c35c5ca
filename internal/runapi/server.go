// Package runapi is the HTTP run API: callers with a key run the harnesses that the operator has listed.
package runapi

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"harness/internal/ondemand"
)

//go:embed openapi.json
var document []byte

const (
	maxBodyBytes = 1 << 20
	// patience is how long a caller may take to send its request, or to take one write.
	patience = 30 * time.Second
)

// Server is the API's http.Handler.
type Server struct {
	runs      *ondemand.Service
	keys      Keys
	mux       *http.ServeMux
	keepAlive time.Duration
	streams   atomic.Int64

	mu     sync.Mutex
	listed map[string]runObject // ended runs as they are listed, which spares reading their files again
}

// call is one request that has passed the key check.
type call struct {
	http.ResponseWriter
	request *http.Request
	key     Key
}

type handler func(call) error

// route is a path's handlers by method.
type route struct {
	path    string
	methods map[string]handler
	public  bool
}

func (s *Server) routes() []route {
	get := func(h handler) map[string]handler { return map[string]handler{http.MethodGet: h} }
	post := func(h handler) map[string]handler { return map[string]handler{http.MethodPost: h} }
	return []route{
		{"/healthz", get(func(c call) error { return reply(c, http.StatusOK, statusReply{Status: "ok"}) }), true},
		{"/v1/openapi.json", get(func(c call) error { return reply(c, http.StatusOK, json.RawMessage(document)) }), true},
		{"/v1/profiles", get(s.profiles), false},
		{"/v1/runs", map[string]handler{http.MethodGet: s.list, http.MethodPost: s.create}, false},
		{"/v1/runs/replay", post(s.simulate), false},
		{"/v1/runs/{id}", get(s.onRun(s.show)), false},
		{"/v1/runs/{id}/events", get(s.onRun(s.events)), false},
		{"/v1/runs/{id}/cancel", post(s.onRun(s.cancel)), false},
		{"/v1/runs/{id}/continue", post(s.onRun(s.continueRun)), false},
		{"/v1/runs/{id}/replay", post(s.onRun(s.rerun)), false},
		{"/v1/runs/{id}/input", map[string]handler{http.MethodGet: s.onRun(noInput), http.MethodPost: s.onRun(noInput)}, false},
		{"/v1/runs/{id}/steer", post(s.onRun(unsupportedRoute("steer"))), false},
		{"/v1/runs/{id}/approve", post(s.onRun(unsupportedRoute("approve"))), false},
		{"/v1/runs/{id}/deny", post(s.onRun(unsupportedRoute("deny"))), false},
	}
}

// New returns the API over runs.
func New(runs *ondemand.Service, keys Keys) *Server {
	s := &Server{runs: runs, keys: keys, mux: http.NewServeMux(), keepAlive: 15 * time.Second, listed: map[string]runObject{}}
	for _, rt := range append(s.routes(), route{path: "/"}) {
		s.mux.HandleFunc(rt.path, func(w http.ResponseWriter, r *http.Request) {
			if err := s.dispatch(rt, call{ResponseWriter: w, request: r}); err != nil {
				s.refuse(w, r, err)
			}
		})
	}
	return s
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) { s.mux.ServeHTTP(w, r) }

// Serve answers on listener until stop, which ends the streams and lets other replies go out.
func (s *Server) Serve(listener net.Listener) (stop func(context.Context) error) {
	base, endStreams := context.WithCancel(context.Background())
	server := &http.Server{
		Handler: s, BaseContext: func(net.Listener) context.Context { return base },
		ReadHeaderTimeout: 10 * time.Second, ReadTimeout: patience, WriteTimeout: 2 * patience, IdleTimeout: time.Minute, MaxHeaderBytes: 64 << 10,
		ErrorLog: slog.NewLogLogger(s.runs.Log.Handler(), slog.LevelDebug),
	}
	go func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			s.runs.Log.Error("the run API's listener failed", "error", err)
		}
	}()
	server.RegisterOnShutdown(endStreams) // once nothing is accepted, so that a reader's next try waits for the next daemon
	return func(ctx context.Context) error { return errors.Join(server.Shutdown(ctx), server.Close()) }
}

func (s *Server) dispatch(rt route, c call) (err error) {
	header := c.Header()
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Cache-Control", "no-store")
	if fromWebPage(c.request) {
		return refusal{http.StatusForbidden, "cross_origin", "a web page cannot call this API; call it from your server"}
	}
	if !rt.public {
		if c.key, err = s.authenticate(c.request); err != nil {
			header.Set("WWW-Authenticate", "Bearer") // not Basic, or a browser would ask for the key and keep it
			return err
		}
	}
	handle := rt.methods[c.request.Method]
	needed := ScopeRead
	if c.request.Method != http.MethodGet {
		needed = ScopeWrite
	}
	switch {
	case rt.methods == nil:
		return refusal{http.StatusNotFound, "not_found", "no such route; see /v1/openapi.json"}
	case handle == nil:
		allowed := strings.Join(slices.Sorted(maps.Keys(rt.methods)), ", ")
		header.Set("Allow", allowed)
		return refusal{http.StatusMethodNotAllowed, "method_not_allowed", "use " + allowed}
	case !rt.public && !c.key.Scope.includes(needed):
		return reply(c, http.StatusForbidden, map[string]string{"error": "insufficient_scope", "required": string(needed)})
	}
	return handle(c)
}

// fromWebPage needs no list of origins: the API serves no page, so any page is another site's.
func fromWebPage(r *http.Request) bool {
	site := r.Header.Get("Sec-Fetch-Site")
	return r.Header.Get("Origin") != "" || site != "" && site != "none"
}

func (s *Server) authenticate(r *http.Request) (Key, error) {
	_, secret, _ := r.BasicAuth()
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		secret = strings.TrimSpace(token)
	}
	key, found, err := s.keys.find(secret)
	if err == nil && !found {
		err = refusal{http.StatusUnauthorized, "unauthorized", "the key is missing, unknown, revoked or expired; send Authorization: Bearer KEY"}
	}
	return key, err
}

func decode[Body any](c call) (body Body, err error) {
	data, err := io.ReadAll(http.MaxBytesReader(c.ResponseWriter, c.request.Body, maxBodyBytes))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return body, refusal{http.StatusRequestEntityTooLarge, "request_too_large", "the body is larger than 1 MiB"}
	}
	if err == nil {
		err = json.Unmarshal([]byte(strings.TrimPrefix(string(data), "\ufeff")), &body)
	}
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && wrong.Field != "" {
		return body, invalid(fmt.Sprintf("%s cannot be a JSON %s", wrong.Field, wrong.Value))
	} else if err != nil {
		return body, refusal{http.StatusBadRequest, "invalid_json", "the body is not a JSON object: " + err.Error()}
	}
	return body, nil
}

func reply[Body any](w http.ResponseWriter, status int, body Body) error {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(body) // it fails only when the caller has gone
	return nil
}
