package api

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"harness/internal/problem"
)

// MaxRequestBytes bounds a request. It fits the largest event file in base64.
const MaxRequestBytes = 64 << 20

// Server routes operations to their handlers.
type Server struct {
	mux      *http.ServeMux
	http     *http.Server
	stop     context.CancelCauseFunc
	confined func(Peer) bool
}

// NewServer returns a server with no operations. It refuses every peer for which confined, if not nil, is true.
func NewServer(confined func(Peer) bool) *Server {
	base, stop := context.WithCancelCause(context.Background())
	s := &Server{mux: http.NewServeMux(), stop: stop, confined: confined}
	s.mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		refuse(w, problem.Newf(CodeUnknownOp, "this daemon has no operation %q", r.URL.Path).Fix("upgrade it: harness daemon restart"))
	})
	s.http = &http.Server{
		Handler:           http.HandlerFunc(s.serve),
		ReadHeaderTimeout: time.Minute,
		BaseContext:       func(net.Listener) context.Context { return base },
		ConnContext:       withPeer,
	}
	return s
}

// Serve answers on a Unix listener until Shutdown.
func (s *Server) Serve(listener net.Listener) error { return s.http.Serve(listener) }

// Shutdown ends streams and waits with CodeDaemonLost, and lets other replies go out until ctx is done.
func (s *Server) Shutdown(ctx context.Context) error {
	s.stop(problem.New(CodeDaemonLost, "the daemon is stopping or restarting").Fix("see how it is: harness daemon status"))
	return s.http.Shutdown(ctx)
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	w.Header().Set(versionHeader, Version())
	major, _, _ := strings.Cut(ProtoVersion, ".")
	switch proto := r.Header.Get(protoHeader); {
	case PeerOf(r.Context()).UID != os.Getuid():
		refuse(w, problem.New(CodePermission, "this daemon belongs to another user").Fix("run harness as that user"))
	case s.confined != nil && s.confined(PeerOf(r.Context())):
		refuse(w, problem.New(CodePermission, "a sandboxed harness cannot use harness verbs"))
	case proto != "" && !strings.HasPrefix(proto, major+"."):
		refuse(w, problem.Newf(CodeVersionMismatch, "the daemon speaks protocol %s, this client %s", ProtoVersion, proto).
			Fix("run the same version on both sides: systemctl --user restart harness"))
	default:
		s.mux.ServeHTTP(w, r)
	}
}

func route[In any](s *Server, name string, access Access, do func(http.ResponseWriter, *http.Request, In) error) {
	s.mux.HandleFunc("POST /v1/"+name, func(w http.ResponseWriter, r *http.Request) {
		var in In
		if access == Changes && isReadOnly(r) {
			refuse(w, problem.New(CodeNotPermitted, "this session is read-only"))
		} else if err := decodeRequest(w, r, &in); err != nil {
			refuse(w, problem.Newf(CodeBadRequest, "bad %s request: %v", name, err))
		} else if err := do(w, r, in); err != nil {
			refuse(w, describe(r.Context(), err))
		}
	})
}

// decodeRequest reads the body to its end: only then does net/http notice a client that leaves.
func decodeRequest[In any](w http.ResponseWriter, r *http.Request, in *In) error {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, MaxRequestBytes))
	if err != nil || len(body) == 0 {
		return err
	}
	return json.Unmarshal(body, in)
}

func isReadOnly(r *http.Request) bool { return r.Header.Get(readOnlyHeader) != "" }

func describe(ctx context.Context, err error) *Error {
	if ctx.Err() != nil && errors.Is(err, context.Canceled) {
		err = context.Cause(ctx)
	}
	return problem.From(err)
}

func refuse(w http.ResponseWriter, refusal *Error) {
	status := http.StatusBadRequest
	switch {
	case refusal.Code == problem.Internal:
		status = http.StatusInternalServerError
	case refusal.Code == CodePermission, refusal.Code == CodeNotPermitted:
		status = http.StatusForbidden
	case strings.HasPrefix(refusal.Code, "unknown_"):
		status = http.StatusNotFound
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(refusal) // fails only when the client has gone
}

// Peer is the process at the other end of the socket, as the kernel names it.
type Peer struct{ PID, UID int }

type peerKey struct{}

// PeerOf returns who sent the request that ctx belongs to. An unknown peer has UID -1.
func PeerOf(ctx context.Context) Peer {
	if peer, ok := ctx.Value(peerKey{}).(Peer); ok {
		return peer
	}
	return Peer{UID: -1}
}

func withPeer(ctx context.Context, conn net.Conn) context.Context {
	socket, ok := conn.(*net.UnixConn)
	if !ok {
		return ctx
	}
	raw, err := socket.SyscallConn()
	if err != nil {
		return ctx
	}
	// On failure the peer stays unknown, and is refused.
	_ = raw.Control(func(fd uintptr) {
		if cred, err := unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED); err == nil {
			ctx = context.WithValue(ctx, peerKey{}, Peer{PID: int(cred.Pid), UID: int(cred.Uid)})
		}
	})
	return ctx
}
