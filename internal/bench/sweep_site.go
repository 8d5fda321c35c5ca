package main

import (
	"fmt"
	"os"
	"path/filepath"

	"harness/internal/api"
	"harness/internal/remote/remotetest"
)

// site is a fleet at one scale, with every listener open. It is also the host "far".
type site struct {
	*instance
	hooks, metrics, api string // addresses
	caller              runAPI
}

// site has its config, its ledger and a stable, and no daemon yet.
func (b *bench) site(size scale, queueURL string) *site {
	s := &site{hooks: freeAddress(), metrics: freeAddress(), api: freeAddress()}
	jobs, records := size.harnesses/10, 300
	if size.large {
		records = 100_000
	}
	const named = 6
	s.instance = b.instance(fmt.Sprintf("[server]\nwebhook_listen = %q\nmetrics_listen = %q\n", s.hooks, s.metrics) + apiListener(s.api) +
		fmt.Sprintf("[host.far]\naddress = 'far'\ncommand = %q\n[queue.work]\nurl = %q\n", must(filepath.Abs("bin/harness")), queueURL) +
		"[profile.all-day]\nharnesses = ['reader', 'guest', 'spare']\n" + helper + resident("reader", "exec cat") +
		b.webhook("held") + job("held", "webhook.held", "exec sleep 3600") + "queue_size = 1000\n" + job("slow", "webhook.slow", "exec sleep 3600") + b.webhook("slow") +
		resident("guest", b.filler(size.large)) + resident("spare", "exec cat") +
		yearlyJobs(jobs) + sleepers(size.harnesses-jobs-named))
	s.fillLedger(records, jobs)
	check(os.Rename(b.stable(10), filepath.Join(s.home, "stable")))
	s.run("stable", "add", "team", "stable")
	writeFile(filepath.Join(s.home, "project/harness.toml"), resident("member", "exec cat"))
	check(os.Link(s.flow(3), filepath.Join(s.home, "project/flow.yaml")))

	ssh := filepath.Join(s.home, "ssh-server")
	b.cleanup(must(remotetest.Serve(ssh, s.home, s.env)))
	check(os.Symlink(filepath.Join(ssh, "ssh"), filepath.Join(s.home, "ssh"))) // home is first on PATH
	return s
}

// seed makes what the verbs that read will ask for.
func (s *site) seed() {
	s.daemon = process(ask[api.Daemon](s.instance, "daemon", "status").PID)
	s.caller = s.runAPI(s.api)
	s.run("prompt", "--harness", "helper", "hello")
	s.run("suite", "run", s.suite(2), "--output", "episodes")
}

// awaitCalm waits for the log to be filled, and for the work that the daemon puts off.
func (s *site) awaitCalm() {
	s.run("stop", "slow")
	s.run("wait", "guest", "--text", filledMark)
	s.settle(s.daemon)
}
