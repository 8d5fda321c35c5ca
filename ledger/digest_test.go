package ledger

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

func digestAll(t *testing.T, l *Ledger) (files []string) {
	t.Helper()
	check(l.saveCheckpoint())
	for l.writeDigest() {
	}
	if files = must(filepath.Glob(filepath.Join(l.dir, indexDir, "*.digest"))); len(files) == 0 {
		t.Fatal("there is no digest")
	}
	return files
}

func gistsOf(runs []Run) (gists []Gist) {
	for _, run := range runs {
		gists = append(gists, run.gist())
	}
	return gists
}

func summed(l *Ledger, q Query) (gists []Gist) {
	check(l.Gists(q, func(g *Gist) bool {
		gists = append(gists, *g)
		return true
	}))
	return gists
}

func TestDigestsAgreeWithAList(t *testing.T) {
	fleet := []string{"a", "b", "web/api"}
	rng, c := rand.New(rand.NewPCG(7, 1)), &clock{}
	l, m := open(t, t.TempDir(), c), &model{failures: map[string]int{}}
	for range 4*blockEntries + 100 {
		c.step(pick(rng, 0, time.Millisecond, time.Minute, time.Hour, -50*time.Minute))
		if m.step(rng, l, c, fleet); rng.IntN(50) == 0 { // change a run that may lie blocks back
			r := &m.runs[rng.IntN(len(m.runs))]
			r.Outcome, r.EndedAt, r.DurationMS = pick(rng, Stalled, Success), c.now(), 9
			r.Model, r.Tokens, r.Cost = "Large", &Tokens{1, 200, 30000, 4}, pick(rng, nil, new(0.1))
			check(l.End(*r))
		}
	}
	equal(t, "digests", len(digestAll(t, l)), 4)
	for range 60 {
		some := pick(rng, m.runs...)
		q := Query{
			Harnesses: pick(rng, nil, nil, fleet[:1], fleet[1:]),
			Outcomes:  pick(rng, nil, []Outcome{Running}, []Outcome{Stalled}, []Outcome{Failed, Skipped}, []Outcome{Replaced}),
			Triggers:  pick(rng, nil, nil, []Trigger{TriggerWebhook}),
			Since:     pick(rng, time.Time{}, pick(rng, m.runs...).StartedAt),
			Until:     pick(rng, time.Time{}, time.Time{}, some.StartedAt),
			BeforeSeq: pick(rng, 0, 0, some.Seq),
			Limit:     pick(rng, 0, 0, 20),
		}
		equal(t, "runs", names(must(l.Query(q))), names(m.query(q)))
		if got, want := summed(l, q), gistsOf(m.query(q)); !slices.Equal(got, want) {
			equal(t, "gists", got, want)
		}
	}

	large := func(runs []Run) []Run { return slices.DeleteFunc(runs, func(r Run) bool { return r.Model == "" }) }
	skimmed := must(l.Query(Query{Skim: func(_ string, _ int64, words string) bool { return strings.Contains(words, "large") }}))
	if len(skimmed) > len(m.runs)/5 {
		t.Errorf("a skim let %d of %d runs through", len(skimmed), len(m.runs))
	}
	equal(t, "skimmed", large(skimmed), large(m.query(Query{})))
}

// threeDays has two blocks and a half, which straddle the day files.
func threeDays(t *testing.T) (l *Ledger, c *clock, digests []string) {
	c = &clock{}
	l = open(t, t.TempDir(), c)
	for i := range 5 * blockEntries / 4 {
		finish(l, "job", []Outcome{Success, Failed}[i%2])
		c.step(150 * time.Second)
	}
	return l, c, digestAll(t, l)
}

func TestADamagedDigestIsIgnoredAndThenReplaced(t *testing.T) {
	l, c, digests := threeDays(t)
	want, intact := gistsOf(must(l.Query(Query{}))), must(os.ReadFile(digests[0]))
	check(l.Close())
	check(os.WriteFile(digests[1], intact, 0o600))
	check(os.Truncate(digests[0], 100))
	equal(t, "gists", summed(must(OpenReadOnly(l.dir)), Query{}), want)

	digestAll(t, open(t, l.dir, c))
	equal(t, "digest", must(os.ReadFile(digests[0])), intact)
}

func TestDigestsCountNoRunWhoseDayIsGone(t *testing.T) {
	for how, remove := range map[string]func(*Ledger){
		"pruned": func(l *Ledger) {
			l.SetOptions(Options{Retention: 36 * time.Hour})
			check(l.Prune())
		},
		"deleted": func(l *Ledger) { check(os.Remove(dayOf(new(clock).now()).path(l.dir))) },
	} {
		l, _, _ := threeDays(t)
		before := len(summed(l, Query{}))
		remove(l)
		got := summed(l, Query{})
		if equal(t, how, got, gistsOf(must(l.Query(Query{})))); len(got) >= before {
			t.Errorf("%s: %d runs, of %d before", how, len(got), before)
		}
	}
}

func TestABackupCopiedOverALaterLedgerLeavesNoStaleDigest(t *testing.T) {
	dir, c := t.TempDir(), &clock{}
	fill := func(runs int, outcome Outcome) *Ledger {
		l := open(t, dir, c)
		for range runs {
			finish(l, "job", outcome)
		}
		return l
	}
	check(fill(10, Success).Close())
	backup, times := contents(dir), map[string]time.Time{}
	for path := range backup {
		times[path] = must(os.Stat(path)).ModTime()
	}
	later := fill(blockEntries, Success)
	digestAll(t, later)
	check(later.Close())
	for path, text := range backup {
		check(os.WriteFile(path, []byte(text), 0o600))
		check(os.Chtimes(path, times[path], times[path]))
	}

	l := fill(blockEntries, Failed)
	digestAll(t, l)
	equal(t, "failures", len(must(l.Query(Query{Outcomes: []Outcome{Failed}}))), blockEntries)
	equal(t, "gists", summed(l, Query{}), gistsOf(must(l.Query(Query{}))))
}

func FuzzDigest(f *testing.F) {
	d := &digest{days: []blockDay{{20000, 0}}, carried: []int64{3}}
	d.add(3, Run{Harness: "job", ID: 7, Outcome: Success, Cost: new(0.5)}.gist(), map[string]int{})
	f.Add(d.encode())
	f.Fuzz(func(t *testing.T, data []byte) {
		var d, again digest
		if !d.decode(data) {
			return
		}
		for at := 0; d.row(at) != nil; at += len(d.row(at)) {
			d.gist(d.row(at))
		}
		if !again.decode(d.encode()) || !slices.Equal(again.texts, d.texts) || !slices.Equal(again.carried, d.carried) {
			t.Errorf("%+v was read back as %+v", d, again)
		}
	})
}
