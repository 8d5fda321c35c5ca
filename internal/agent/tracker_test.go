package agent

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"harness/internal/config"
	"harness/internal/screen"
)

// claudeTurn is the transcript of a turn with one call.
func claudeTurn(at time.Time, id int, text string) string {
	stamp := at.UTC().Format(time.RFC3339Nano)
	return fmt.Sprintf(`{"type":"user","message":{"content":"go"},"timestamp":%q}
{"type":"assistant","message":{"id":"msg_%d","model":"m","content":[{"type":"text","text":%q}],"stop_reason":"end_turn","usage":{"input_tokens":10,"output_tokens":1}},"timestamp":%q}
`, stamp, id, text, stamp)
}

func (r *rig) claudeResident(name string) (target Target, transcript string) {
	target = r.target(name, config.KindClaudeCode)
	target.Session = name
	return target, r.claudeTranscript(name)
}

func TestATranscriptInAnotherProjectIsFoundSoonOrAtTheEnd(t *testing.T) {
	for _, ends := range []bool{false, true} {
		r := newRig(t)
		target := r.oneShot(config.KindClaudeCode)
		target.Started = time.Now()
		appendTo(filepath.Join(r.home, ".claude/projects/-elsewhere/s1.jsonl"), claudeTurn(time.Now(), 1, "one"))
		appendTo(target.Stream, `{"type":"system","subtype":"init","session_id":"s1"}`+"\n")
		tracker := r.observer.Follow(target)
		if !ends {
			await(t, tracker, "read the transcript", func(s State) bool { return s.Usage.Calls == 1 })
		}
		equal(t, "calls", tracker.Finish("").Usage.Calls, 1)
	}
}

func TestOddLinesAreSurvived(t *testing.T) {
	r := newRig(t)
	target := r.oneShot(config.KindClaudeCode)
	tracker := r.observer.Follow(target)
	appendTo(target.Stream, "not json\n\n[1]\n"+`{"type":"new-kind","message":7}`+"\n"+`{"type":"assistant","message":{"cont`+"\n")
	huge := `{"type":"user","message":{"content":[{"type":"tool_result","tool_use_id":"t","content":"` + strings.Repeat("é", 5<<20) + `"}]}}` + "\r\n"
	for piece := range slices.Chunk([]byte(huge), 1<<20) {
		appendTo(target.Stream, string(piece))
	}
	stream := r.recording("claude-code/stream-success.jsonl")
	appendTo(target.Stream, stream[:len(stream)-100])
	s := await(t, tracker, "read the whole lines", func(s State) bool { return s.Usage.Calls == 2 })
	equal(t, "a torn result is no result", s.Result, nil)
	appendTo(target.Stream, strings.TrimSpace(stream[len(stream)-100:]))
	equal(t, "state", describe(tracker.Finish("")), "idle ok "+anthropic2+" $0.01232/recorded calls:2")
	equal(t, "lines that were not records", r.observer.Stats().ParseErrors["claude-code"], 3)
	equal(t, "the long line was read and cut", len(r.delivered()[0].Text), maxOutputBytes+len("…"))
}

func TestDaemonRestartsRepeatAndLoseNothing(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, kind := range []config.Kind{"claude-code", "codex", "gemini", "opencode", "pi"} {
		whole := newRig(t)
		stream, target := whole.recording(string(kind)+"/stream-success.jsonl"), whole.oneShot(kind)
		appendTo(target.Stream, stream)
		want := describe(whole.observer.Follow(target).Finish(""))

		r := newRig(t)
		target = r.oneShot(kind)
		for written := 0; written < len(stream); {
			before, _ := os.ReadFile(target.Checkpoint) // none at first
			next := min(len(stream), written+1+random.IntN(len(stream)/4))
			appendTo(target.Stream, stream[written:next])
			written = next
			tracker := r.observer.Follow(target)
			await(t, tracker, "caught up", func(State) bool {
				tracker.mu.Lock()
				defer tracker.mu.Unlock()
				tracker.delivering.Lock()
				defer tracker.delivering.Unlock()
				return int(tracker.saved.Sources[0].Offset) == strings.LastIndexByte(stream[:written], '\n')+1
			})
			r.restartDaemon()
			if random.IntN(2) == 0 { // killed between the activity file and the checkpoint
				check(replace(target.Checkpoint, before))
				appendTo(target.Activity, `{"id":"torn`)
			}
		}
		equal(t, "state", describe(r.observer.Follow(target).Finish("")), want)
		equal(t, "delivered", listing(r.delivered()), listing(whole.delivered()))
		events := must(ReadActivity(target.Activity, 0))
		equal(t, "events", len(events), len(whole.delivered()))
		for i, event := range events {
			equal(t, "seq", event.Seq, int64(i+1))
		}
		equal(t, "checkpoint left", exists(target.Checkpoint), false)
	}
}

func TestResidentOutlivesTheDaemon(t *testing.T) {
	r := newRig(t)
	target, transcript := r.claudeResident("a")
	tracker := r.observer.Follow(target)
	appendTo(transcript, claudeTurn(time.Now(), 1, "one"))
	await(t, tracker, "idle", idleAfter(1))
	tracker.Report(screen.Status{State: "blocked", Message: "sure?"})
	await(t, tracker, "waiting", is(Waiting))
	r.restartDaemon()

	appendTo(transcript, claudeTurn(time.Now(), 2, "two"))
	target.Env = nil
	tracker = r.observer.Follow(target)
	equal(t, "question", tracker.State().Question, "sure?")
	equal(t, "state", describe(tracker.Finish("")), `waiting "sure?" tokens:{20 2 0 0} calls:2`)
}

func TestEarlierRunsAreNeitherReadNorCounted(t *testing.T) {
	r := newRig(t)
	target, transcript := r.claudeResident("a")
	target.Started = time.Now()
	appendTo(transcript, strings.Repeat(claudeTurn(recordedAt, 0, "old"), 5000)+`{"type":"cost-state","totalCostUSD":7,"modelUsage":{"m":{"inputTokens":50000,"costUSD":7}}}`+"\n")
	own := claudeTurn(time.Now(), 1, "new") + `{"type":"cost-state","totalCostUSD":7.5,"modelUsage":{"m":{"inputTokens":50010,"outputTokens":1,"costUSD":7.5}}}` + "\n"
	appendTo(transcript, own)
	equal(t, "state", describe(r.observer.Follow(target).Finish("")), "idle tokens:{10 1 0 0} $0.50000/recorded calls:1")
	equal(t, "bytes read", r.observer.Stats().Bytes, int64(len(own)))
}

func TestBackgroundSubagentKeepsTheTurnOpen(t *testing.T) {
	r := newRig(t)
	target, transcript := r.claudeResident("a")
	tracker := r.observer.Follow(target)
	appendTo(transcript, `{"type":"user","toolUseResult":{"status":"async_launched","agentId":"x1"}}`+"\n"+claudeTurn(time.Now(), 1, "launched"))
	equal(t, "activity", await(t, tracker, "read the turn", func(s State) bool { return s.Usage.Calls == 1 }).Activity, Working)
	appendTo(strings.TrimSuffix(transcript, ".jsonl")+"/subagents/agent-x1.jsonl", claudeTurn(time.Now(), 2, "found it"))
	await(t, tracker, "idle, with the subagent's call counted", idleAfter(2))
}

func TestSharedDirectoryIsAmbiguous(t *testing.T) {
	r := newRig(t)
	a, b := r.target("a", config.KindOmp), r.target("b", config.KindOmp)
	trackers := []*Tracker{r.observer.Follow(a), r.observer.Follow(b)}
	id := r.install("omp/transcript.jsonl")
	for _, tracker := range trackers {
		await(t, tracker, "excluded it", func(s State) bool { return len(s.Excluded) > 0 })
	}
	equal(t, "contested", r.observer.Stats().Contested, 1)
	for _, tracker := range trackers {
		s := tracker.Finish("")
		equal(t, "state", describe(s), "unknown")
		equal(t, "attributed", s.Attributed, false)
		equal(t, "excluded", fmt.Sprint(s.Excluded[0].Session, s.Excluded[0].Claimants), id+"[a b]")
	}
	equal(t, "kept, flagged", strings.Contains(listing(must(ReadActivity(a.Activity, 0))), "exec (ambiguous) cat notes.txt"), true)
}

func TestTouchedOldSessionIsNotTheOneToResume(t *testing.T) {
	r := newRig(t)
	target := r.target("a", config.KindGemini)
	target.Started = time.Now()
	r.install("gemini/transcript.jsonl")
	s := r.observer.Follow(target).Finish("")
	equal(t, "adopted", s.Session != "" || s.Attributed, false)
}

func TestChosenIDSettlesASharedDirectory(t *testing.T) {
	r := newRig(t)
	a, b := r.target("a", config.KindPi), r.target("b", config.KindPi)
	a.Session, b.Session = newRig(t).install("pi/transcript.jsonl"), "other"
	owner, neighbour := r.observer.Follow(a), r.observer.Follow(b)
	r.install("pi/transcript.jsonl")
	await(t, owner, "idle", idleAfter(2))
	s := neighbour.Finish("")
	equal(t, "neighbour", fmt.Sprint(describe(s), s.Excluded), "unknown[]")
}

// sleeper starts a process in the workdir that goes by this name and has this file open.
func (r *rig) sleeper(name string, open *os.File) int {
	cmd := exec.Command("cat")
	cmd.Args[0], cmd.Dir, cmd.ExtraFiles = name, r.workdir, []*os.File{open}
	input := must(cmd.StdinPipe())
	output := must(cmd.StdoutPipe())
	check(cmd.Start())
	must(input.Write([]byte{0})) // its command line shows only once it runs
	must(output.Read([]byte{0}))
	r.tb.Cleanup(func() {
		input.Close()
		check(cmd.Wait())
	})
	return cmd.Process.Pid
}

func TestAgentOutsideHarnessMakesASessionAmbiguous(t *testing.T) {
	r := newRig(t)
	target := r.target("a", config.KindCrush)
	target.PID = r.sleeper("crush", nil)
	stranger := r.sleeper("crush", nil)
	r.install("crush/transcript.sql")
	s := r.observer.Follow(target).Finish("")
	equal(t, "state", describe(s), "unknown")
	equal(t, "claimants", strings.Join(s.Excluded[0].Claimants, ", "), fmt.Sprint("a, process ", stranger))
}

func TestCodexIsFoundByItsOpenFile(t *testing.T) {
	r := newRig(t)
	r.install("codex/transcript.jsonl")
	r.install("codex/transcript-usage-limit.jsonl")
	for i, want := range []string{"idle " + cachedIn2 + " calls:2", "idle quota×1 limit:usage_limit until:16:42:00"} {
		rollout := must(os.Open(glob(r.home, ".codex/sessions/*/*/*/*")[i]))
		target := r.target(fmt.Sprint("c", i), config.KindCommand)
		target.Harness.Transcripts, target.PID = config.KindCodex, r.sleeper("codex", rollout)
		rollout.Close()
		equal(t, "state", describe(r.observer.Follow(target).Finish("")), want)
	}
}

func TestDatabaseRowsThatGrow(t *testing.T) {
	r := newRig(t)
	target, store := r.target("a", config.KindCrush), filepath.Join(r.workdir, ".crush/crush.db")
	id := r.install("crush/transcript.sql")
	tracker := r.observer.Follow(target)
	await(t, tracker, "idle", idleAfter(2))

	const call = `{"type":"tool_call","data":{"id":"t","name":"view","input":"{\"file_path\":\"a.go\"}","finished":true}}`
	r.database(store, fmt.Sprintf(`INSERT INTO messages VALUES('m','%s','assistant','[%s]','m1',unixepoch(),0,NULL,'mock',0)`, id, call))
	await(t, tracker, "working", func(s State) bool { return s.Activity == Working && s.Action == "view a.go" })
	r.restartDaemon()
	tracker = r.observer.Follow(target)
	r.database(store, `UPDATE messages SET parts = '[`+call+`,{"type":"finish","data":{"reason":"end_turn"}}]' WHERE id = 'm'; UPDATE sessions SET cost = 0.02`)
	await(t, tracker, "idle", idleAfter(3))
	equal(t, "state", describe(tracker.Finish("")), "idle $0.02000/recorded calls:3")
	equal(t, "shown", strings.Count(listing(must(ReadActivity(target.Activity, 0))), "read a.go"), 1)
}

func TestRunsWithinOneSecondShareNoUsage(t *testing.T) {
	r := newRig(t)
	id := r.install("crush/transcript.sql")
	equal(t, "first", describe(r.observer.Follow(r.target("first", config.KindCrush)).Finish("")), "idle $0.01260/recorded calls:2")
	for _, resume := range []string{"", id} {
		next := r.target("next"+resume, config.KindCrush)
		last, _ := r.observer.lastRead(id)
		next.Started, next.Session = last.at, resume
		equal(t, "next", describe(r.observer.Follow(next).Finish("")), "unknown")
	}
}

func TestActivityIsMaskedPrivateAndBounded(t *testing.T) {
	r := newRig(t)
	target, transcript := r.claudeResident("a")
	const secret = "correct-horse-battery"
	target.Secrets = []string{secret}
	var turns strings.Builder
	for i := range 300 {
		turns.WriteString(claudeTurn(time.Now(), i, strings.Repeat("word ", 6400)))
	}
	appendTo(transcript, turns.String()+claudeTurn(time.Now(), -1, strings.Repeat("x", maxSummaryBytes-15)+" "+secret)+
		`{"type":"assistant","message":{"content":[{"type":"tool_use","name":"Bash","input":{"command":"echo `+secret+` \u001b[2J"}}]}}`+"\n")
	tracker := r.observer.Follow(target)
	tracker.Report(screen.Status{State: "blocked", Message: "run " + secret})
	await(t, tracker, "read it all", func(s State) bool { return s.Action == "Bash echo [REDACTED]" && s.Question == "run [REDACTED]" })
	for _, path := range []string{target.Activity, target.Checkpoint} {
		equal(t, "has the secret's head", strings.Contains(string(must(os.ReadFile(path))), secret[:10]), false)
		equal(t, "mode", must(os.Stat(path)).Mode(), 0o600)
		equal(t, "bounded", must(os.Stat(path)).Size() <= maxActivityBytes, true)
	}
	events := must(ReadActivity(target.Activity, 0))
	equal(t, "dropped the oldest", events[0].Seq > 1, true)
	equal(t, "after a seq", len(must(ReadActivity(target.Activity, events[len(events)-3].Seq))), 2)
}

func TestKeepAllKeepsEveryEvent(t *testing.T) {
	path := filepath.Join(t.TempDir(), "activity")
	for seq := range int64(10) {
		equal(t, "append", appendActivity(path, []Event{{Seq: seq + 1, Text: strings.Repeat("x", maxActivityBytes/8)}}, true), nil)
	}
	equal(t, "events", len(must(ReadActivity(path, 0))), 10)
}

func TestNothingToObserveCostsNothing(t *testing.T) {
	r := newRig(t)
	target := r.target("a", config.KindGeneric)
	changed := make(chan State, 1)
	var tracker *Tracker
	target.OnChange = func() { changed <- tracker.State() }
	tracker = r.observer.Follow(target)
	equal(t, "state", describe(tracker.State()), "unknown")
	stats := r.observer.Stats()
	equal(t, "trackers, watches and passes", stats.Trackers+stats.Watches+int(stats.Passes), 0)
	equal(t, "wrote a file", exists(target.Checkpoint) || exists(target.Activity), false)
	tracker.Report(screen.Status{State: "done"})
	s := <-changed
	equal(t, "a program's own report counts", s.TurnEnded && s.Attributed, true)
}

func TestFinishReleasesEverything(t *testing.T) {
	r := newRig(t)
	target, transcript := r.claudeResident("a")
	tracker := r.observer.Follow(target)
	appendTo(transcript, claudeTurn(time.Now(), 1, "one"))
	await(t, tracker, "idle", idleAfter(1))
	equal(t, "finished twice", describe(tracker.Finish("")), describe(tracker.Finish("")))
	stats := r.observer.Stats()
	equal(t, "trackers and watches", stats.Trackers+stats.Watches, 0)
}

func FuzzDecode(f *testing.F) {
	for _, path := range must(filepath.Glob("testdata/*/*.jsonl")) {
		lines := strings.SplitAfter(string(must(os.ReadFile(path))), "\n")
		f.Add(strings.Join(lines[max(0, len(lines)-4):], ""))
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, kind := range config.Kinds() {
			d, state := driverFor(kind), newFold(kind)
			stream, transcript := &source{Stream: true}, &source{}
			for line := range strings.Lines(text) {
				if d.stream != nil {
					state.decode(stream, line, d.stream)
				}
				if d.transcript != nil {
					state.decode(transcript, line, d.transcript)
				}
			}
			if usage := state.state().Usage; usage.Billable() < 0 || deref(usage.Cost) < 0 {
				t.Errorf("%s: negative usage %+v", kind, usage)
			}
			if _, err := json.Marshal(checkpoint{Fold: state, Sources: []*source{stream, transcript}}); err != nil {
				t.Errorf("%s: %v", kind, err)
			}
			for _, event := range state.events {
				if _, err := json.Marshal(event); err != nil || strings.ContainsAny(Format(event), "\x1b\r\n\a") {
					t.Errorf("%s: %q, %v", kind, Format(event), err)
				}
			}
		}
	})
}

// BenchmarkTurnEnd is the time from a turn's last write to OnChange, beside idle agents and after a long history.
func BenchmarkTurnEnd(b *testing.B) {
	for _, megabytes := range []int64{5, 500} {
		b.Run(fmt.Sprint(megabytes, "MB"), func(b *testing.B) {
			r := newRig(b)
			for i := range 100 {
				idle, _ := r.claudeResident(fmt.Sprint("idle", i))
				r.observer.Follow(idle)
			}
			target, transcript := r.claudeResident("busy")
			appendTo(transcript, "")
			check(os.Truncate(transcript, megabytes<<20))
			appendTo(transcript, "\n"+claudeTurn(recordedAt, 0, "old")+`{"type":"cost-state"}`+"\n"+claudeTurn(recordedAt, 0, "old"))
			changed := make(chan struct{}, 1024)
			target.Started, target.OnEvent, target.OnChange = time.Now(), nil, func() { changed <- struct{}{} }
			tracker := r.observer.Follow(target)
			for turn := 1; b.Loop(); turn++ {
				appendTo(transcript, claudeTurn(time.Now(), turn, "done"))
				for tracker.State().Usage.Calls < turn {
					<-changed
				}
			}
		})
	}
}

func BenchmarkDecode(b *testing.B) {
	for _, name := range []string{"claude-code/transcript-interactive.jsonl", "codex/transcript.jsonl"} {
		b.Run(name, func(b *testing.B) {
			text, d := newRig(b).recording(name), driverFor(kindOf(name))
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				state, src := newFold(kindOf(name)), &source{}
				for line := range strings.Lines(text) {
					state.decode(src, line, d.transcript)
				}
			}
		})
	}
}
