package main

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"

	"github.com/rogpeppe/go-internal/testscript"

	"harness/internal/paths"
	"harness/systemd/systemdtest"
)

const sshdPath = "/usr/sbin/sshd"

// The login runs what the client asks for in a real shell, after a line of a talkative login script.
const loginScript = `#!/bin/sh
echo $$ >>%[1]s/logins
[ -e %[1]s/talkative ] && echo welcome
cd %[1]s
exec env -i %[2]s sh -c "$SSH_ORIGINAL_COMMAND"
`

// sshd: serve $WORK/far, a home with an instance of its own, by a real sshd on loopback.
// To the script's ssh every destination is that server, except "dead" and "mute", whose ports refuse and never answer.
func sshd(ts *testscript.TestScript, _ bool, _ []string) {
	need(ts, false, []string{"ssh", "ssh-keygen", sshdPath})
	far, dir := ts.MkAbs("far"), ts.MkAbs("ssh")
	layout := paths.New(far, filepath.Join(far, "state", "harness"), os.Getenv("XDG_RUNTIME_DIR"))
	env := []string{"HOME=" + far, "XDG_STATE_HOME=" + filepath.Dir(layout.State), "HARNESS_CONFIG=" + filepath.Join(far, "harness.toml")}
	for _, name := range []string{"PATH", "XDG_RUNTIME_DIR", "DBUS_SESSION_BUS_ADDRESS", "HARNESS_MANAGER", "LANG"} {
		env = append(env, name+"="+ts.Getenv(name))
	}
	write := func(name, text string) { ts.Check(os.WriteFile(filepath.Join(dir, name), []byte(text), 0o700)) } //nolint:gosec // two are programs
	ts.Check(os.MkdirAll(dir, 0o700))
	if os.Getuid() == 0 {
		ts.Check(os.MkdirAll("/run/sshd", 0o700)) // root's sshd confines its children there
	}
	for _, key := range []string{"host", "user"} {
		ts.Check(ts.Exec("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", filepath.Join(dir, key)))
	}
	write("login", fmt.Sprintf(loginScript, far, "'"+strings.Join(env, "' '")+"'"))
	write("known_hosts", "far "+ts.ReadFile("ssh/host.pub"))
	write("sshd_config", fmt.Sprintf("HostKey %[1]s/host\nAuthorizedKeysFile %[1]s/user.pub\nForceCommand %[1]s/login\n"+
		"StrictModes no\nUsePAM no\nPasswordAuthentication no\nKbdInteractiveAuthentication no\nPermitUserRC no\nSetEnv HOME=%[2]s\n", dir, far))

	live, mute, dead := listen(ts), listen(ts), listen(ts)
	dead.Close()
	port := func(l net.Listener) string { return strconv.Itoa(l.Addr().(*net.TCPAddr).Port) }
	write("config", fmt.Sprintf("Host dead\nPort %s\nHost mute\nPort %s\nHost *\nPort %s\nHostName 127.0.0.1\nHostKeyAlias far\n"+
		"IdentityFile %[4]s/user\nIdentitiesOnly yes\nIdentityAgent none\nUserKnownHostsFile %[4]s/known_hosts\nKexAlgorithms curve25519-sha256\n",
		port(dead), port(mute), port(live), dir))
	// ssh finds its config by the account, whatever HOME says.
	client, err := exec.LookPath("ssh")
	ts.Check(err)
	write("ssh", fmt.Sprintf("#!/bin/sh\nexec %s -F %s/config \"$@\"\n", client, dir))
	ts.Setenv("PATH", dir+":"+ts.Getenv("PATH"))
	ts.Setenv("FAR_SOCKET", layout.Socket)

	ctx, stop := context.WithCancel(context.Background())
	var servers sync.WaitGroup
	servers.Go(func() {
		for conn, err := live.Accept(); err == nil; conn, err = live.Accept() {
			socket, _ := conn.(*net.TCPConn).File() // without one sshd fails, and the client says so
			conn.Close()
			server := exec.CommandContext(ctx, sshdPath, "-i", "-f", filepath.Join(dir, "sshd_config"), "-E", filepath.Join(dir, "log"))
			server.Stdin, server.Stdout = socket, socket
			servers.Go(func() { _ = server.Run(); socket.Close() })
		}
	})
	ts.Defer(func() {
		live.Close()
		mute.Close()
		stop()
		servers.Wait()
		bounded, cancel := context.WithTimeout(context.Background(), systemdtest.Patience)
		defer cancel()
		daemon := exec.CommandContext(bounded, "harness", "daemon", "stop")
		daemon.Env = env
		_ = daemon.Run() // the script may have left none running
		ts.Check(os.RemoveAll(layout.Runtime))
	})
}

func listen(ts *testscript.TestScript) net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	ts.Check(err)
	return listener
}
