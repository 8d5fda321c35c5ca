package trigger

import (
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"
)

// limits are the webhook listener's patience.
type limits struct {
	header, read, stall, write, idle, shutdown time.Duration
}

func defaultLimits() limits {
	return limits{
		header: 10 * time.Second, read: 30 * time.Second, stall: 10 * time.Second,
		write: 30 * time.Second, idle: time.Minute, shutdown: 5 * time.Second,
	}
}

// serve starts answering on the listener, and returns the function that ends it.
func (s *Sources) serve() (stop func()) {
	var open sync.WaitGroup
	server := &http.Server{
		Handler:           http.HandlerFunc(s.route),
		ReadHeaderTimeout: s.limits.header,
		ReadTimeout:       s.limits.read,
		WriteTimeout:      s.limits.write,
		IdleTimeout:       s.limits.idle,
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          slog.NewLogLogger(s.log.Handler(), slog.LevelDebug),
		ConnState: func(_ net.Conn, state http.ConnState) {
			switch state {
			case http.StateNew:
				open.Add(1)
			case http.StateClosed:
				open.Done()
			}
		},
	}
	listener := s.options.Listener
	if s.options.TLS != nil {
		listener = tls.NewListener(listener, s.options.TLS)
	}
	finished := make(chan struct{})
	go func() {
		defer close(finished)
		if err := server.Serve(listener); !errors.Is(err, net.ErrClosed) && !errors.Is(err, http.ErrServerClosed) {
			s.log.Error("the webhook listener failed", "error", err)
		}
		open.Wait()
	}()
	// Server.Shutdown would drop a request that arrives on a connection just accepted, and GitHub
	// does not retry. Connections not yet accepted wait in the kernel for the next daemon.
	return func() {
		listener.Close()
		server.SetKeepAlivesEnabled(false)
		select {
		case <-finished:
		case <-time.After(s.limits.shutdown):
		}
		server.Close()
	}
}
