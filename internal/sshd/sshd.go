// Package sshd serves the dashboard over SSH: public keys only, and no command, subsystem or forwarding.
package sshd

import (
	"context"
	"crypto/ed25519"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"time"

	"charm.land/ssh"
	gossh "golang.org/x/crypto/ssh"
	"golang.org/x/net/netutil"

	"harness/internal/api"
	"harness/internal/attach"
	"harness/internal/durable"
	"harness/internal/tui"
)

const (
	handshakeTimeout = 20 * time.Second
	// farewell is how long sessions get to put their terminals back when the server closes.
	farewell = time.Second
	// Connections share the daemon's descriptors, and anyone who can reach the port can open one.
	mostConnections = 128
)

// Options configure a Server.
type Options struct {
	Keys    Keyring
	HostKey string // a path; the key is made if it is not there
	Socket  string // the daemon's control socket
	Log     *slog.Logger
}

// Server is the SSH server.
type Server struct {
	Options
	server  *ssh.Server
	closing context.Context
	close   context.CancelFunc
}

// New returns a server that does not listen yet.
func New(options Options) (*Server, error) {
	hostKey, err := loadHostKey(options.HostKey)
	if err != nil {
		return nil, fmt.Errorf("host key: %w", err)
	}
	s := &Server{Options: options}
	s.server = &ssh.Server{Version: "harness", PublicKeyHandler: s.admits, Handler: s.serve, HandshakeTimeout: handshakeTimeout}
	if err := s.server.SetOption(ssh.HostKeyPEM(hostKey)); err != nil {
		return nil, fmt.Errorf("host key %s: %w", options.HostKey, err)
	}
	s.closing, s.close = context.WithCancel(context.Background())
	return s, nil
}

func loadHostKey(path string) ([]byte, error) {
	if key, err := os.ReadFile(path); !errors.Is(err, fs.ErrNotExist) {
		return key, err
	}
	_, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, err
	}
	block, err := gossh.MarshalPrivateKey(private, "")
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	key := pem.EncodeToMemory(block)
	return key, durable.WriteFile(path, key)
}

// Serve answers on listener until Close.
func (s *Server) Serve(listener net.Listener) {
	if err := s.server.Serve(netutil.LimitListener(listener, mostConnections)); !errors.Is(err, ssh.ErrServerClosed) {
		s.Log.Error("SSH has stopped", "error", err)
	}
}

// Close ends every session.
func (s *Server) Close() error {
	s.close()
	ctx, cancel := context.WithTimeout(context.Background(), farewell)
	defer cancel()
	_ = s.server.Shutdown(ctx) // those who outstay it are cut off
	return s.server.Close()
}

func (s *Server) admits(_ ssh.Context, key ssh.PublicKey) bool {
	_, listed := s.Keys.lookUp(key)
	return listed
}

func (s *Server) serve(session ssh.Session) {
	// The session's key is the one that signed, not one that was only offered.
	readOnly, listed := s.Keys.lookUp(session.PublicKey())
	pty, windows, hasPTY := session.Pty()
	ctx, cancel := context.WithCancel(session.Context())
	defer cancel()
	defer context.AfterFunc(s.closing, cancel)()
	sizes := make(chan attach.Size)
	if hasPTY {
		go forwardSizes(ctx, windows, sizes)
	}
	if !listed || !hasPTY || session.RawCommand() != "" {
		dismiss(session, "harness serves only its dashboard: connect from a terminal, with no command")
		return
	}
	s.Log.Info("SSH login", "from", session.RemoteAddr().String(), "key", gossh.FingerprintSHA256(session.PublicKey()), "read_only", readOnly)

	client := api.NewClient(s.Socket)
	if readOnly {
		client = client.ReadOnly()
	}
	host, _ := os.Hostname() // it only labels the header
	err := tui.Run(ctx, client, tui.Options{
		Where: session.User() + "@" + host, Env: append(session.Environ(), "TERM="+pty.Term),
		Remote: &tui.Remote{In: session, Out: session, Size: sizeOf(pty.Window), Resize: sizes},
	})
	if s.closing.Err() != nil {
		dismiss(session, "the daemon is stopping or restarting; connect again")
	} else if err != nil {
		dismiss(session, err.Error())
	}
}

// dismiss ends a session as a failure. Its writes fail only when the user has gone.
func dismiss(session ssh.Session, why string) {
	_, _ = fmt.Fprint(session.Stderr(), why, "\n\r")
	_ = session.Exit(1)
}

// forwardSizes reads to the end, as the session's requests wait on it.
func forwardSizes(ctx context.Context, windows <-chan ssh.Window, sizes chan<- attach.Size) {
	for window := range windows {
		select {
		case sizes <- sizeOf(window):
		case <-ctx.Done():
		}
	}
}

func sizeOf(window ssh.Window) attach.Size {
	return attach.Size{Cols: max(0, window.Width), Rows: max(0, window.Height)}
}
