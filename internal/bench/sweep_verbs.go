package main

import (
	"crypto/rand"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"harness/internal/api"
)

// verb is a command line of the sweep, which is timed with and without --json. NEW in it is a word never used before.
type verb struct {
	line          string
	before, after string             // command lines that give it something to do, and undo it
	subject       func(*site) string // makes what IT stands for
	inProject     bool
	floor         floor
}

func readingVerbs() []verb {
	return []verb{
		{line: "list"}, {line: "list --wide", floor: readUsage}, {line: "ps"},
		{line: "describe guest"}, {line: "capture guest"}, {line: "wait guest --for running"},
		{line: "logs guest"}, {line: "logs guest --grep ^00000100", floor: readLog},
		{line: "jobs"}, {line: "runs"}, {line: "runs job-0"},
		{line: "runs --since 90d --outcome timed_out", floor: readDigests}, {line: "runs --search overran", floor: readDigests},
		{line: "stats"}, {line: "triggers"}, {line: "profiles"},
		{line: "check", floor: parseConfig}, {line: "plan", floor: parseConfig},
		{line: "daemon status"}, {line: "doctor", floor: parseConfig}, {line: "metrics", floor: readUsage},
		{line: "show helper:1"}, {line: "replay helper:1"}, {line: "auth list"},
		{line: "stable list"}, {line: "stable lint stable"}, {line: "stable check stable"},
		{line: "agent list"}, {line: "agent search"}, {line: "agent info team/tidy-0"},
		{line: "workflow plan --flow flow.yaml"}, {line: "suite inspect episodes"}, {line: "suite report episodes"}, {line: "suite list"},
	}
}

// remoteVerbs reach the site itself by ssh. The last runs on the far side, and the others through a bridge.
func remoteVerbs() []verb {
	return []verb{
		{line: "-H far list"}, {line: "list --all-hosts"}, {line: "-H far logs guest"},
		{line: "-H far trigger job-0 --wait", floor: runUnit}, {line: "-H far check", floor: parseConfig},
	}
}

func changingVerbs() []verb {
	const install, uninstall = "agent install team/tidy-0 --yes", "agent uninstall tidy-0 --yes"
	const trust, distrust = "stable add other stable", "stable remove other"
	scratchpad := func(s *site) string { return ask[api.Scratchpad](s.instance, "run", "--detach", "cat").Name }
	liveRun := func(s *site) string {
		return fmt.Sprint("slow:", ask[api.Triggered](s.instance, "trigger", "slow").Run.ID)
	}
	key := func(s *site) string {
		name := freshWord()
		s.run("auth", "create", name, "--scope", "runs:read")
		return name
	}
	return []verb{
		{line: "start spare", before: "stop spare", floor: runUnit},
		{line: "stop spare", after: "start spare", floor: runUnit},
		{line: "restart spare", floor: runUnit},
		{line: "pause spare", after: "unpause spare"},
		{line: "unpause spare", before: "pause spare"},
		{line: "drain job-0", after: "undrain job-0"},
		{line: "undrain job-0", before: "drain job-0"},
		{line: "send reader --key a"},
		{line: "trigger job-0 --wait", floor: runUnit},
		{line: "cancel IT", subject: liveRun, floor: runUnit},
		{line: "enqueue work hello"},
		{line: "prompt --harness helper hello", floor: runUnit},
		{line: "continue helper:1 hello", floor: runUnit},
		{line: "workflow run --flow flow.yaml --input nothing --yes", inProject: true, floor: runUnit},
		{line: "suite run suite.toml --output NEW", floor: runUnit},
		{line: "up", after: "down", inProject: true, floor: runUnit},
		{line: "down", before: "up", inProject: true, floor: runUnit},
		{line: "rm IT", subject: scratchpad, floor: runUnit},
		{line: "run --detach cat", floor: runUnit},
		{line: "reload", floor: parseConfig},
		{line: "init --config NEW"},
		{line: "auth revoke IT", subject: key},
		{line: "auth create NEW --scope runs:read"},
		{line: trust, after: distrust, floor: parseConfig},
		{line: distrust, before: trust, floor: parseConfig},
		{line: "stable update team"},
		{line: install, after: uninstall, floor: parseConfig},
		{line: uninstall, before: install, floor: parseConfig},
		{line: "agent upgrade --all --yes", before: install, after: uninstall, floor: parseConfig},
		{line: "agent prune", floor: parseConfig},
		{line: "use-profile all-day"},
		{line: "daemon restart", floor: parseConfig},
	}
}

func freshWord() string { return "n" + strings.ToLower(rand.Text()[:8]) }

func (s *site) verbs(verbs []verb) (calls []call) {
	for _, v := range verbs {
		calls = append(calls, s.verb(v), s.verb(v, "--json"))
	}
	return calls
}

func (s *site) verb(v verb, flags ...string) call {
	p := s.program
	if v.inProject {
		p.home = filepath.Join(p.home, "project")
	}
	run := func(line string) {
		if line != "" {
			p.run(strings.Fields(line)...)
		}
	}
	var args []string
	return call{
		name: quoted(slices.Concat([]string{v.line}, flags)), floor: v.floor,
		before: func() {
			run(v.before)
			line := strings.Replace(v.line, "NEW", freshWord(), 1)
			if v.subject != nil {
				line = strings.Replace(line, "IT", v.subject(s), 1)
			}
			args = slices.Concat(flags, strings.Fields(line))
		},
		do:    func() int { return len(p.run(args...)) },
		after: func() { run(v.after) },
	}
}

// once times a verb that acts on the whole fleet, which takes too long to repeat.
func (s *site) once(line string) (_ call, measured cost) {
	measured.taken = timed(func() { measured.bytes = len(s.run(strings.Fields(line)...)) })()
	return call{name: quoted([]string{line}) + ", once"}, measured
}
