package main

func measureTrigger(b *bench) {
	h := b.instance(yearlyJobs(1)).start()
	taken := interleave(50, h.timing("", "trigger", "job-0", "--wait"), b.program("systemd-run").timing("", "--user", "--wait", "true"))
	b.compare("`trigger --wait` on `true`", taken[0].median(), "`systemd-run --wait`", taken[1].median(), atMostTimes(2))
}
