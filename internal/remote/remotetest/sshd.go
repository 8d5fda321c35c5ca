// Package remotetest stands in for another machine, with a real sshd on loopback and an ssh that reaches only it.
package remotetest

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
)

// Daemon is the OpenSSH server, which is seldom on a user's PATH.
const Daemon = "/usr/sbin/sshd"

// The login runs what the client asks for in a real shell, after a line of a talkative login script.
const loginScript = `#!/bin/sh
echo $$ >>%[1]s/logins
[ -e %[1]s/talkative ] && echo welcome
cd %[1]s
exec env -i %[2]s sh -c "$SSH_ORIGINAL_COMMAND"
`

const serverConfig = `HostKey %[1]s/host
AuthorizedKeysFile %[1]s/user.pub
ForceCommand %[1]s/login
StrictModes no
UsePAM no
PasswordAuthentication no
KbdInteractiveAuthentication no
PermitUserRC no
SetEnv HOME=%[2]s
`

const clientConfig = `Host dead
Port %[2]d
Host mute
Port %[3]d
Host *
Port %[4]d
HostName 127.0.0.1
HostKeyAlias far
IdentityFile %[1]s/user
IdentitiesOnly yes
IdentityAgent none
UserKnownHostsFile %[1]s/known_hosts
KexAlgorithms curve25519-sha256
`

// Serve takes logins, which start in home with env, until stop is called. It writes dir/ssh, to which every
// destination is this server, except "dead" and "mute", whose ports refuse and never answer.
func Serve(dir, home string, env []string) (stop func(), err error) {
	var live, mute, dead net.Listener
	for _, listener := range []*net.Listener{&live, &mute, &dead} {
		if *listener, err = net.Listen("tcp", "127.0.0.1:0"); err != nil {
			return nil, err
		}
	}
	dead.Close()
	ctx, cancel := context.WithCancel(context.Background())
	var servers sync.WaitGroup
	stop = func() {
		live.Close()
		mute.Close()
		cancel()
		servers.Wait()
	}
	port := func(l net.Listener) int { return l.Addr().(*net.TCPAddr).Port }
	if err := setUp(dir, map[string]string{
		"login":       fmt.Sprintf(loginScript, home, "'"+strings.Join(env, "' '")+"'"),
		"sshd_config": fmt.Sprintf(serverConfig, dir, home),
		"config":      fmt.Sprintf(clientConfig, dir, port(dead), port(mute), port(live)),
	}); err != nil {
		stop()
		return nil, err
	}
	servers.Go(func() {
		for conn, err := live.Accept(); err == nil; conn, err = live.Accept() {
			socket, _ := conn.(*net.TCPConn).File() // without one sshd fails, and the client says so
			conn.Close()
			server := exec.CommandContext(ctx, Daemon, "-i", "-f", filepath.Join(dir, "sshd_config"), "-E", filepath.Join(dir, "log"))
			server.Stdin, server.Stdout = socket, socket
			servers.Go(func() { _ = server.Run(); socket.Close() })
		}
	})
	return stop, nil
}

// setUp writes the files, with fresh keys and the client.
func setUp(dir string, files map[string]string) error {
	client, err := exec.LookPath("ssh")
	err = errors.Join(err, os.MkdirAll(dir, 0o700))
	if os.Getuid() == 0 {
		err = errors.Join(err, os.MkdirAll("/run/sshd", 0o700)) // root's sshd confines its children there
	}
	for _, key := range []string{"host", "user"} {
		err = errors.Join(err, exec.Command("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", filepath.Join(dir, key)).Run())
	}
	hostKey, readErr := os.ReadFile(filepath.Join(dir, "host.pub"))
	files["known_hosts"] = "far " + string(hostKey)
	files["ssh"] = fmt.Sprintf("#!/bin/sh\nexec %s -F %s/config \"$@\"\n", client, dir) // ssh finds its config by the account, whatever HOME says
	for name, text := range files {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o700)) //nolint:gosec // two are programs
	}
	return errors.Join(err, readErr)
}
