package main

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/rogpeppe/go-internal/testscript"

	"harness/internal/paths"
	"harness/internal/remote/remotetest"
	"harness/systemd/systemdtest"
)

// sshd: serve $WORK/far, a home with an instance of its own, by a real sshd on loopback.
// To the script's ssh every destination is that server, except "dead" and "mute", whose ports refuse and never answer.
func sshd(ts *testscript.TestScript, _ bool, _ []string) {
	need(ts, false, []string{"ssh", "ssh-keygen", remotetest.Daemon})
	far, dir := ts.MkAbs("far"), ts.MkAbs("ssh")
	layout := paths.New(far, filepath.Join(far, "state", "harness"), os.Getenv("XDG_RUNTIME_DIR"))
	env := []string{"HOME=" + far, "XDG_STATE_HOME=" + filepath.Dir(layout.State), "HARNESS_CONFIG=" + filepath.Join(far, "harness.toml")}
	for _, name := range []string{"PATH", "XDG_RUNTIME_DIR", "DBUS_SESSION_BUS_ADDRESS", "HARNESS_MANAGER", "LANG"} {
		env = append(env, name+"="+ts.Getenv(name))
	}
	stop, err := remotetest.Serve(dir, far, env)
	ts.Check(err)
	ts.Setenv("PATH", dir+":"+ts.Getenv("PATH"))
	ts.Setenv("FAR_SOCKET", layout.Socket)

	ts.Defer(func() {
		stop()
		bounded, cancel := context.WithTimeout(context.Background(), systemdtest.Patience)
		defer cancel()
		daemon := exec.CommandContext(bounded, "harness", "daemon", "stop")
		daemon.Env = env
		_ = daemon.Run() // the script may have left none running
		ts.Check(os.RemoveAll(layout.Runtime))
	})
}
