package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// measureAgents watches 100 of the scripted stand-in for claude-code.
func measureAgents(b *bench) {
	const agents = 100
	for i := range agents {
		check(os.Mkdir(filepath.Join(b.dir, fmt.Sprint("work", i)), 0o700))
	}
	h := b.instance(numbered(agents, "[harness.agent-%[1]d]\nharness = 'claude-code'\nenabled = true\nworkdir = '"+b.dir+"/work%[1]d'\n")).start()
	idle := func() bool { return strings.Count(string(h.run("list")), "idle") == agents }
	b.await("every agent to be idle", idle)
	b.settle(h.daemon)
	b.record("wake-ups, 100 idle agents", b.watchIdle(h.daemon)[0].wakeUps, watchdogOnly())

	gate, arrived := b.fifo(), b.fifo()
	// turn returns how long its end took to show.
	turn := func(agent int) time.Duration {
		h.run("send", fmt.Sprint("agent-", agent), fmt.Sprintf("@run echo >%s; read line <%s", arrived.path, gate.path))
		arrived.receive()
		b.await("the turn to begin", func() bool { return !idle() })
		return timed(func() {
			gate.send("")
			b.await("the turn to end", idle)
		})()
	}
	b.record("a turn's end shows in `list`, p95", millis(repeat(30, func() time.Duration { return turn(0) }).percentile(95)), atMost(100, "ms"))

	following := func(agent, megabytes int) trial {
		turn(agent)
		growTranscript(must(filepath.Glob(fmt.Sprintf("%s/.claude/projects/*-work%d/*.jsonl", h.home, agent))), megabytes)
		return func() time.Duration {
			before := h.daemon.cpu()
			h.run("send", fmt.Sprint("agent-", agent), "@tool=Read:notes.txt")
			b.pause(150 * time.Millisecond)
			return h.daemon.cpu() - before
		}
	}
	large, small := following(1, 500), following(2, 5)
	b.settle(h.daemon)
	costs := interleave(15, large, small)
	b.compare("daemon CPU per turn, 500 MB transcript", costs[0].median(), "5 MB", costs[1].median(), same())
}

func growTranscript(found []string, megabytes int) {
	expect(len(found) == 1, "the agent does not have exactly one transcript")
	file := must(os.OpenFile(found[0], os.O_WRONLY|os.O_APPEND, 0))
	defer file.Close()
	result := strings.Repeat("a line of a file that was read. ", 1560)
	megabyte := numbered(20, `{"type":"user","message":{"role":"user","content":[{"type":"tool_result","tool_use_id":"filler-%d","content":"`+result+`"}]}}`+"\n")
	for range megabytes {
		must(file.WriteString(megabyte))
	}
	check(file.Sync())
}
