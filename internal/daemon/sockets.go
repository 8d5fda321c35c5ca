package daemon

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"syscall"

	"crypto/tls"

	"harness/internal/paths"
	"harness/internal/problem"
)

// codeCannotListen is the code of a socket that cannot be bound.
const codeCannotListen = "cannot_listen"

// listenerName is a listener's name in the fd store.
func listenerName(address string) string { return "listen-" + paths.ID(address) }

// keptListener is a listener that goes on accepting across a restart of the daemon.
func (d *daemon) keptListener(address string, bind func() (net.Listener, error)) (net.Listener, error) {
	name := listenerName(address)
	if file := d.stored[name]; file != nil {
		delete(d.stored, name)
		defer file.Close()
		return net.FileListener(file)
	}
	listener, err := bind()
	if err != nil {
		return nil, err
	}
	if conn, ok := listener.(syscall.Conn); ok {
		if err := d.store.Put(name, conn); err != nil {
			d.log.Warn("a listener will not survive a restart", "address", address, "error", err)
		}
	}
	return listener, nil
}

// listenTCP binds the address of a [server] key.
func (d *daemon) listenTCP(key, address string) (net.Listener, error) {
	listener, err := d.keptListener(key+" "+address, func() (net.Listener, error) { return net.Listen("tcp", address) })
	if err != nil {
		return nil, problem.Newf(codeCannotListen, "%s: %v", key, err).Fix("free that address, or choose another")
	}
	return listener, nil
}

func (d *daemon) listenForControl() (net.Listener, error) {
	path := d.settings.Socket
	if _, err := os.Stat(path); err != nil { // one whose file was deleted can never be reached again
		name := listenerName(path)
		d.stored[name].Close()
		delete(d.stored, name)
	}
	listener, err := d.keptListener(path, func() (net.Listener, error) { return bindControl(path) })
	if err != nil {
		return nil, problem.Newf(codeCannotListen, "cannot listen on %s: %v", path, err).Fix("choose another --socket, of at most 107 bytes")
	}
	d.onClose("the control socket", func() error {
		if d.handover && d.status.Survives {
			return nil
		}
		return os.Remove(path)
	})
	return listener, nil
}

// bindControl replaces a dead socket, and nothing else. The instance's lock is held.
func bindControl(path string) (net.Listener, error) {
	switch info, err := os.Lstat(path); {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return nil, err
	case info.Mode().Type() != fs.ModeSocket:
		return nil, fmt.Errorf("it is a file of another kind")
	default:
		if conn, err := net.Dial("unix", path); err == nil {
			conn.Close()
			return nil, fmt.Errorf("another program listens there")
		}
		if err := os.Remove(path); err != nil {
			return nil, err
		}
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: path, Net: "unix"})
	if err != nil {
		return nil, err
	}
	listener.SetUnlinkOnClose(false)
	return listener, os.Chmod(path, 0o600) // the peer's uid is checked too, so the moment before this is safe
}

// loadTLS reads the certificate of the listener whose [server] keys begin with name. With no files it returns nil.
func loadTLS(name, certFile, keyFile string) (*tls.Config, error) {
	if certFile == "" && keyFile == "" {
		return nil, nil
	}
	certificate, err := tls.LoadX509KeyPair(certFile, keyFile)
	if err != nil {
		return nil, fmt.Errorf("load %s_tls_cert_file and %[1]s_tls_key_file: %w", name, err)
	}
	return &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12}, nil
}
