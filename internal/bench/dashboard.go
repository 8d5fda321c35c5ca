package main

import "time"

// measureDashboard opens the dashboard on 500 running harnesses. The first, which it previews, can flood.
func measureDashboard(b *bench) {
	sample, megabytes := b.sample(shapes()[1])
	flood := b.printer()
	h := b.instance(resident("flood", flood.script(sample)) + sleepers(499)).start()
	h.run("start", "--all")
	b.settle(h.daemon)
	open := func() *terminal {
		t := b.terminal(h.command(), guestRows)
		t.awaitText("idle-1")
		return t
	}
	opening := repeat(15, func() time.Duration {
		var t *terminal
		defer func() { t.close() }()
		return timed(func() { t = open() })()
	})
	b.record("first frame, 500 harnesses", opening.median(), atMost(50, "ms"))

	t := open()
	t.drain(300 * time.Millisecond)
	keys := repeat(40, func() time.Duration {
		defer t.drain(110 * time.Millisecond) // the preview follows later
		return timed(func() {
			t.press("j")
			expect(t.read(10*time.Second) != nil, "the dashboard did not answer a key")
		})()
	})
	b.record("a key answered, p95", millis(keys.percentile(95)), atMost(16, "ms"))
	go t.discard(b.ctx)
	idle := b.watchIdle(process(t.cmd.Process.Pid), h.daemon)
	b.record("nothing changes, with the daemon's share", figure{idle[0].cpu.value + idle[1].cpu.value, "% CPU"}, atMost(1, "% CPU"))
	t.close()

	const rest = 200 * time.Millisecond
	printing := timed(func() { flood.print() })
	taken := interleave(21, func() time.Duration {
		b.pause(rest) // so that both begin on idle cores
		return printing()
	}, func() time.Duration {
		t := open()
		defer t.close()
		t.drain(rest)
		go t.discard(b.ctx)
		return printing()
	})
	cost := func(s samples) figure { return figure{s.median().value / megabytes, "ms/MB"} }
	b.compare("a flooding agent, previewed", cost(taken[1]), "unwatched", cost(taken[0]), same())
}
