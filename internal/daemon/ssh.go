package daemon

import (
	"errors"

	"harness/internal/api"
	"harness/internal/sshd"
)

// openSSH serves the dashboard if [server] asks for it. The fleet matters more, so a failure only leaves SSH down.
func (d *daemon) openSSH() {
	if !d.settings.Server.Enabled {
		return
	}
	keys, err := sshd.LoadKeys(d.settings.Server)
	if err != nil {
		d.log.Warn("some SSH keys were left out", "error", err)
		d.report("ssh keys", api.Check{Name: "ssh_keys", Detail: "left out: ", Hint: "mend or remove them, then: harness daemon restart"}, err)
	}
	if err := d.serveSSH(keys); err != nil {
		d.log.Error("SSH stays down", "error", err)
		d.status.SSHError = err.Error()
	}
}

func (d *daemon) serveSSH(keys sshd.Keyring) error {
	if keys.Len() == 0 {
		return errors.New("no key could log in")
	}
	server, err := sshd.New(sshd.Options{Keys: keys, HostKey: d.settings.Server.HostKey, Socket: d.settings.Socket, Log: d.log})
	if err != nil {
		return err
	}
	listener, err := d.listenTCP("[server] listen", d.settings.Server.Listen)
	if err != nil {
		return err
	}
	d.status.SSHAddr, d.status.SSHKeys = listener.Addr().String(), keys.Len()
	go server.Serve(listener)
	d.onClose("the SSH server", server.Close)
	return nil
}
