package trigger

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t testing.TB, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("(-want +got)\n%s", diff)
	}
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting until %s", what)
		}
	}
}

func delivery(id, body string) *Event {
	e := newEvent(KindWebhook, "webhook.ci", id)
	e.Webhook = &WebhookEvent{Delivery: id, Payload: newPayload([]byte(body), true)}
	return e
}

func openSpool(t testing.TB, dir string) *Spool {
	t.Helper()
	s := must(OpenSpool(dir))
	t.Cleanup(func() { check(t, s.Close()) })
	return s
}

func segmentFiles(dir string) []string { return must(filepath.Glob(dir + "/*" + segmentSuffix)) }

func TestSpoolKeepsPendingFiringsAndIDsAcrossRestarts(t *testing.T) {
	dir := t.TempDir()
	s := openSpool(t, dir)
	first := must(s.Put(delivery("one", "{\"text\":\n\"<a>\\n\"}"), []string{"a", "b"}))
	second := must(s.Put(delivery("two", "\xff"), []string{"a"}))
	check(t, s.Done(first, "a"))
	check(t, s.Done(first, "a"))
	check(t, s.Close())

	s = openSpool(t, dir)
	equal(t, s.Pending(), []Pending{{first, "b"}, {second, "a"}})
	equal(t, string(must(s.Event(first)).Webhook.Body), `{"text":"<a>\n"}`)
	equal(t, must(s.Event(second)).Webhook.BodyBase64, []byte{0xff})
	check(t, s.Done(first, "b"))
	check(t, s.Done(second, "a"))
	check(t, s.Close())
	equal(t, len(segmentFiles(dir)), 1)

	s = openSpool(t, dir)
	equal(t, len(s.Pending()), 0)
	equal(t, []bool{s.Seen("webhook.ci", "one"), s.Seen("webhook.ci", "two"), s.Seen("webhook.cd", "one")}, []bool{true, true, false})
	if next := must(s.Put(delivery("", "{}"), nil)); next <= second {
		t.Errorf("sequence %d after %d", next, second)
	}
}

func TestSpoolOpensAfterACutAtAnyByte(t *testing.T) {
	dir := t.TempDir()
	s := openSpool(t, dir)
	var all []Pending
	for i := range 2 {
		all = append(all, Pending{must(s.Put(delivery(strconv.Itoa(i), "{}"), []string{"a"})), "a"})
	}
	number := s.active.number
	whole := must(os.ReadFile(segmentPath(dir, number)))
	for cut := range len(whole) + 1 {
		dir := t.TempDir()
		check(t, os.WriteFile(segmentPath(dir, number), whole[:cut], 0o600))
		kept := max(bytes.Count(whole[:cut], []byte("\n"))-1, 0)
		s := must(OpenSpool(dir))
		equal(t, fmt.Sprint(s.Pending()), fmt.Sprint(all[:kept]))
		equal(t, s.Seen("webhook.ci", "1"), kept == 2)
		check(t, s.Trouble())
		if next := must(s.Put(delivery("", "{}"), nil)); next <= all[1].Seq {
			t.Fatalf("cut at %d: sequence %d was used before", cut, next)
		}
		check(t, s.Close())
	}
}

func TestSpoolReportsDamageAndRefusesANewerFormat(t *testing.T) {
	dir := t.TempDir()
	s := openSpool(t, dir)
	must(s.Put(delivery("", `"first"`), []string{"a"}))
	second := must(s.Put(delivery("", `"second"`), []string{"a"}))
	check(t, s.Close())
	path := segmentFiles(dir)[0]
	check(t, os.WriteFile(path, bytes.Replace(must(os.ReadFile(path)), []byte("first"), []byte("frost"), 1), 0o600))
	s = openSpool(t, dir)
	equal(t, s.Pending(), []Pending{{second, "a"}})
	contains(t, fmt.Sprint(s.Trouble()), "skipped 1 damaged")
	check(t, s.Close())

	check(t, os.WriteFile(path, []byte(bannerPrefix+"2\n"), 0o600))
	_, err := OpenSpool(dir)
	contains(t, fmt.Sprint(err), "newer harness")
}

func contains(t testing.TB, text, part string) {
	t.Helper()
	if !strings.Contains(text, part) {
		t.Fatalf("no %q in %q", part, text)
	}
}

func TestSpoolForgetsIDsAfterADay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := openSpool(t, t.TempDir())
		must(s.Put(delivery("id", "{}"), nil))
		time.Sleep(seenFor)
		equal(t, s.Seen("webhook.ci", "id"), true)
		time.Sleep(time.Second)
		equal(t, s.Seen("webhook.ci", "id"), false)
	})
}

func TestSpoolHoldsABacklogOnDiskAndThenFreesIt(t *testing.T) {
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	dir := t.TempDir()
	s := openSpool(t, dir)
	before := heap()
	const count = seenLimit + 1
	for i := range count {
		e := delivery(strconv.Itoa(i), "")
		e.encoded = []byte(strings.Repeat(" ", 200) + "{}\n")
		must(s.Put(e, []string{"a"}))
	}
	if grown := heap() - before; grown > count*130 {
		t.Errorf("%d pending events hold %d bytes", count, grown)
	}
	equal(t, []bool{s.Seen("webhook.ci", "0"), s.Seen("webhook.ci", "1")}, []bool{false, true})
	pending := s.Pending()
	equal(t, len(pending), count)
	for _, p := range pending {
		check(t, s.Done(p.Seq, p.Harness))
	}
	eventually(t, "finished files are deleted", func() bool {
		_, err := os.Stat(segmentPath(dir, pending[0].Seq/segmentSpan))
		return os.IsNotExist(err) && len(segmentFiles(dir)) == 1
	})
	check(t, s.Close())
	equal(t, openSpool(t, dir).Seen("webhook.ci", "1"), true)
}

// The sample is what format 1 stored. It must open in every release, and is never regenerated.
func TestSpoolOpensFormat1(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(time.Date(2027, 1, 2, 13, 0, 0, 0, time.UTC)))
		dir := t.TempDir()
		check(t, os.CopyFS(dir, os.DirFS("testdata/spool-v1")))
		s := openSpool(t, dir)
		check(t, s.Trouble())
		equal(t, s.Pending(), []Pending{{1798891201000001, "review"}, {1798891201000002, "inbox"}})
		equal(t, []bool{s.Seen("webhook.ci", "finished"), s.Seen("webhook.ci", "waiting")}, []bool{true, true})
		equal(t, must(s.Event(1798891201000001)).Typed, Typed{"name": "issues", "number": "7"})
		equal(t, must(s.Event(1798891201000002)).TodoID(), "t-1")
	})
}

func TestTheDeepestBodyCanBeReadBack(t *testing.T) {
	for _, depth := range []int{9998, 9999, 10001} {
		e := delivery("", strings.Repeat("[", depth)+strings.Repeat("]", depth))
		var back Event
		check(t, json.Unmarshal(must(e.Encode()), &back))
		equal(t, back.Webhook.size(), 2*depth)
	}
}

func FuzzEventKeepsItsBody(f *testing.F) {
	for _, body := range []string{"{\"a\":\t0}", "[\n]", "0", "text\n", "\xff"} {
		f.Add(body)
	}
	f.Fuzz(func(t *testing.T, body string) {
		line := must(delivery("", body).Encode())
		equal(t, bytes.IndexByte(line, '\n'), len(line)-1)
		var back Event
		check(t, json.Unmarshal(line, &back))
		if w := back.Webhook; w.Body == nil {
			equal(t, w.BodyText+string(w.BodyBase64), body)
		} else {
			var got, want bytes.Buffer
			check(t, errors.Join(json.Compact(&got, w.Body), json.Compact(&want, []byte(body))))
			equal(t, got.String(), want.String())
		}
	})
}

func FuzzSegment(f *testing.F) {
	f.Add(must(os.ReadFile("testdata/spool-v1/1798891201.events")))
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, data []byte) {
		check(t, os.WriteFile(segmentPath(dir, 1798891201), data, 0o600))
		g, _, err := loadSegment(dir, 1798891201, func(recordHeader) {})
		if err != nil {
			contains(t, err.Error(), "newer harness")
			return
		}
		defer g.file.Close()
		for _, f := range g.firings {
			_, header, _, ok := parseRecord(data[f.start:][:f.length])
			equal(t, ok && header.Harnesses[f.mark] == f.harness.Value(), true)
		}
	})
}

func BenchmarkSpoolDurablePut(b *testing.B) {
	s := openSpool(b, b.TempDir())
	var n atomic.Int64
	b.SetParallelism(16)
	b.RunParallel(func(pb *testing.PB) {
		for pb.Next() {
			must(s.Put(delivery(strconv.FormatInt(n.Add(1), 10), `{"action":"opened"}`), []string{"a"}))
			check(b, s.Sync())
		}
	})
}
