package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"harness/internal/suite"
)

// flow is a workflow of n steps that run true.
func (h *instance) flow(n int) string {
	steps := numbered(n, "    - {id: step%d, run: {kind: command, command: ['true']}}\n")
	return writeFile(filepath.Join(h.home, "flow.yaml"), "id: bench\nroot:\n  id: root\n  nodes:\n"+steps)
}

// suite is n episodes in which the stand-in answers at once and the check is true.
func (h *instance) suite(n int) string {
	return writeFile(filepath.Join(h.home, "suite.toml"), fmt.Sprintf("seeds = '1-%d'\nagent = 'claude-code'\n[task.greet]\nprompt = 'hello'\ncheck = ['true']\n", n))
}

func measureWorkflows(b *bench) {
	const each, episodes = 100, 10_000
	h, output := b.instance("").start(), ""
	flow, tasks := h.flow(each), h.suite(each)
	agent, nothing := b.program(filepath.Join(h.home, "claude"), "-p", "hello").timing("Done."), b.program("true").timing("")
	taken := interleave(3, h.timing("", "workflow", "run", "--flow", flow, "--input", "nothing", "--yes"), timed(func() {
		output = must(os.MkdirTemp(b.dir, "output"))
		h.run("suite", "run", tasks, "--output", output, "--workers", "1")
	}))
	alone := interleave(each, nothing, agent)
	ownTime := func(all samples, programs ...samples) figure {
		own := all.percentile(50) / each
		for _, program := range programs {
			own -= program.percentile(50)
		}
		return millis(own)
	}
	b.record("our own time per workflow step", ownTime(taken[0], alone[0]), atMost(30, "ms"))
	b.record("our own time per episode, which is two runs", ownTime(taken[1], alone...), atMost(30, "ms"))

	growSuite(output, episodes)
	expect(ask[suite.Summary](h, "suite", "inspect", output).Succeeded == episodes, "suite inspect did not count every episode")
	b.record("`suite inspect`, 10,000 episodes", repeat(5, h.timing("", "suite", "inspect", output)).median(), atMost(1000, "ms"))
}

// growSuite copies a suite's first episode until there are n.
func growSuite(output string, n int) {
	record := must(suite.ReadRecord(output))
	episode := func(seed int64) string {
		return filepath.Join(output, "episodes/greet", fmt.Sprint(seed), "episode.jsonl")
	}
	first := string(must(os.ReadFile(episode(1))))
	expect(strings.Contains(first, "passed"), "the first episode did not pass")
	for seed := int64(len(record.Episodes)) + 1; seed <= int64(n); seed++ {
		writeFile(episode(seed), first)
		record.Seeds, record.Episodes = append(record.Seeds, seed), append(record.Episodes, suite.Pair{Task: "greet", Seed: seed})
	}
	writeFile(filepath.Join(output, "suite.json"), string(must(json.Marshal(record))))
}
