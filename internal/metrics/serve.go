package metrics

import (
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/prometheus/common/expfmt"

	"harness/internal/config/keys"
)

func (m *Metrics) newRegistry() *prometheus.Registry {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector{m}, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return registry
}

// Handler answers a scrape. It checks no credential.
func (m *Metrics) Handler() http.Handler {
	return promhttp.HandlerFor(m.registry(), promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError, MaxRequestsInFlight: 8})
}

// Text is one scrape in the Prometheus text format.
func (m *Metrics) Text() (string, error) {
	families, err := m.registry().Gather()
	if err != nil {
		return "", fmt.Errorf("gather metrics: %w", err)
	}
	var text strings.Builder
	for _, f := range families {
		if _, err := expfmt.MetricFamilyToText(&text, f); err != nil {
			return "", fmt.Errorf("format metrics: %w", err)
		}
	}
	return text.String(), nil
}

// Server serves GET /metrics. Its zero value serves nothing.
type Server struct {
	Addr string // as bound; empty if nothing is
	http *http.Server
}

// Listen opens metrics_listen, unless that is empty or "off". An unsafe setting is an error, but
// a port that cannot be bound is only logged: agents matter more than their metrics.
func (m *Metrics) Listen(address, tokenFile string, log *slog.Logger) (Server, error) {
	if address == "" || address == "off" {
		return Server{}, nil
	}
	token, err := tokenFor(address, tokenFile)
	if err != nil {
		return Server{}, err
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		log.Error("metrics are not served: free the port or change metrics_listen, then restart the daemon", "error", err)
		return Server{}, nil
	}
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", requireToken(token, m.Handler()))
	server := &http.Server{
		Handler: mux, ReadTimeout: 10 * time.Second, WriteTimeout: 30 * time.Second, IdleTimeout: 2 * time.Minute,
		MaxHeaderBytes: 64 << 10, ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelDebug),
	}
	go func() { _ = server.Serve(listener) }() // it ends only by Close
	return Server{Addr: listener.Addr().String(), http: server}, nil
}

// Close frees the port.
func (s Server) Close() error {
	if s.http == nil {
		return nil
	}
	return s.http.Close()
}

func tokenFor(address, tokenFile string) (string, error) {
	host, _, err := net.SplitHostPort(address)
	if err != nil {
		return "", fmt.Errorf("metrics_listen must be HOST:PORT or \"off\": %w", err)
	}
	if tokenFile == "" {
		if !keys.IsLoopback(host) {
			return "", fmt.Errorf("metrics_listen %s is not on loopback: set metrics_token_file, or listen on 127.0.0.1", address)
		}
		return "", nil
	}
	data, err := os.ReadFile(tokenFile)
	if err != nil {
		return "", fmt.Errorf("read metrics_token_file: %w", err)
	}
	token := strings.TrimSpace(strings.TrimPrefix(string(data), "\ufeff"))
	if token == "" || strings.ContainsAny(token, "\r\n") {
		return "", fmt.Errorf("metrics_token_file %s must hold one line, the token: write one with `openssl rand -hex 32`", tokenFile)
	}
	return token, nil
}

func requireToken(token string, next http.Handler) http.Handler {
	if token == "" {
		return next
	}
	want := sha256.Sum256([]byte(token))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		scheme, given, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		got := sha256.Sum256([]byte(given))
		if subtle.ConstantTimeCompare(got[:], want[:]) != 1 || !strings.EqualFold(scheme, "Bearer") {
			w.Header().Set("WWW-Authenticate", "Bearer")
			http.Error(w, "unauthorized", http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	})
}
