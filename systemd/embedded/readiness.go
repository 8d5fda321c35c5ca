package embedded

import (
	"crypto/rand"
	"errors"
	"net"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"harness/systemd"
)

// listenForReadiness opens the units' NOTIFY_SOCKET. The kernel says who sent each message.
func listenForReadiness() (*net.UnixConn, error) {
	conn, err := net.ListenUnixgram("unixgram", &net.UnixAddr{Name: "@embedded-manager/" + rand.Text(), Net: "unixgram"})
	if err != nil {
		return nil, err
	}
	raw, err := conn.SyscallConn()
	if err == nil {
		closed := raw.Control(func(fd uintptr) { err = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_PASSCRED, 1) })
		err = errors.Join(closed, err)
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

func (m *Manager) receiveReadiness() {
	if raw, err := m.readiness.SyscallConn(); err == nil {
		_ = raw.Read(func(uintptr) (done bool) { // returns at Close
			m.mu.Lock()
			defer m.mu.Unlock()
			m.drainReadiness()
			return false
		})
	}
}

// drainReadiness reads under m.mu, so that no message is in flight when a unit's exit is judged.
func (m *Manager) drainReadiness() {
	raw, err := m.readiness.SyscallConn()
	if err != nil {
		return
	}
	message, control := make([]byte, 512), make([]byte, unix.CmsgSpace(unix.SizeofUcred))
	_ = raw.Control(func(fd uintptr) { // fails only after Close
		for {
			n, controlled, _, _, err := unix.Recvmsg(int(fd), message, control, unix.MSG_DONTWAIT)
			if err != nil {
				return
			}
			headers, _ := unix.ParseSocketControlMessage(control[:controlled])
			if len(headers) == 0 || !slices.Contains(strings.Split(string(message[:n]), "\n"), "READY=1") {
				continue
			}
			if sender, err := unix.ParseUnixCredentials(&headers[0]); err == nil {
				m.ready(int(sender.Pid))
			}
		}
	})
}

func (m *Manager) ready(pid int) {
	for _, u := range m.units {
		if u.status.MainPID == pid && u.status.Sub == "start" && !u.askedToStop() {
			u.status.Active, u.status.Sub, u.status.Job = systemd.Active, "running", systemd.NoJob
		}
	}
}
