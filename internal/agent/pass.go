package agent

import (
	"cmp"
	"encoding/json"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"time"
)

const (
	// passBytes is the most that one pass reads of a file, which bounds memory when there is a backlog.
	passBytes = 4 << 20
	// backlog is the news that a pass left some unread. No file has this name.
	backlog = "/"
	// timeSlack allows for file times, which the kernel takes from a coarse clock.
	timeSlack = 2 * time.Second
)

// pass reads what is new, and reports whether more is waiting.
func (t *Tracker) pass(n news) (more bool) {
	f := t.saved.Fold
	if n.prices != nil {
		t.rules.prices = *n.prices
	}
	if t.driver.locate != nil {
		t.observer.passes.Add(1)
		t.observer.lastPass.Store(new(time.Now()))
		// A report may come of a switch to an old session, which no directory that we watch would show.
		look := len(n.statuses) > 0 || n.recheck > 0
		for name := range n.files {
			look = look || name != backlog && !t.judged[name]
		}
		session := f.Facts.Session
		if look {
			more = t.readAll() // the end of one session comes before the start of the next
			t.search()
		}
		more = t.readAll() || more
		if t.streamed && f.Facts.Session != session {
			t.observer.claim(t, f.Facts.Session)
			t.search()
			more = t.readAll() || more
		}
		if t.db != nil {
			t.trouble("read the agent's session store", t.db.close())
			t.db = nil
		}
	}
	for _, s := range n.statuses {
		f.applyStatus(s, t.driver.locate != nil && len(t.saved.Sources) == 0)
	}
	f.noteWaiting(time.Now())
	return more
}

func (t *Tracker) search() {
	s := &search{
		place: t.place, t: t, store: t.store, pid: t.target.PID, streamed: t.streamed, resumed: t.target.Session != "",
		session: cmp.Or(t.saved.Fold.Facts.Session, t.target.Session), since: t.saved.Searched.Add(-timeSlack), watches: map[watch]bool{},
	}
	if t.streamed {
		s.watch(filepath.Dir(t.target.Stream), filepath.Base(t.target.Stream))
	}
	if t.streamed || s.since.Before(t.rules.since) {
		s.since = t.rules.since.Add(-10 * time.Millisecond)
	}
	if now := time.Now(); !t.streamed || !t.driver.streamIsWhole && s.session != "" {
		t.driver.locate(s)
		if t.db == nil || t.db.err == nil {
			t.saved.Searched = now
		}
	}
	t.setWatches(s.watches)
}

func (t *Tracker) setWatches(next map[watch]bool) {
	for _, watches := range []map[watch]bool{t.watches, next} {
		for old := range watches {
			if !next[old] {
				t.observer.watcher.remove(t, old)
			}
		}
	}
	t.watches = next
}

func (t *Tracker) judge(name string) {
	if len(t.judged) > 4096 { // a busy neighbour must not grow it for ever
		clear(t.judged)
		for _, src := range t.saved.Sources {
			t.judged[filepath.Base(src.Path)] = true
		}
	}
	t.judged[name] = true
}

// judgeSource spares later writes to a session file a search. A database or an ambiguous file may yet change hands.
func (t *Tracker) judgeSource(src *source) {
	if src.Stream || t.driver.database == nil && !src.Ambiguous {
		t.judge(filepath.Base(src.Path))
	}
}

// position places a source at the run's first record.
func (t *Tracker) position(src *source) {
	if t.driver.database == nil {
		if file, size, err := openRegular(src.Path); err == nil {
			skipEarlierRuns(src, file, size, t.rules.since, t.driver.prime)
			file.Close()
		}
	}
}

func (t *Tracker) add(src *source) {
	t.position(src)
	t.saved.Sources = append(t.saved.Sources, src)
	t.judgeSource(src)
}

// firstSeen is when the run began to use a session: at its first record, or now if it has none.
func (t *Tracker) firstSeen(src *source) (at time.Time, used bool) {
	if t.driver.database != nil {
		return later(t.rules.since, src.began), true
	}
	if file, size, err := openRegular(src.Path); err == nil {
		defer file.Close()
		ahead := cursor{Offset: src.Offset}
		for line := range ahead.lines(file, size) {
			if record, ok := parseRecord(line); ok && !recordTime(record).IsZero() {
				return later(t.rules.since, recordTime(record)), true
			}
		}
	}
	return time.Now(), false
}

func (t *Tracker) connection(path string) *connection {
	if t.db == nil {
		t.db = connect(path)
	}
	return t.db
}

// readAll reads transcripts before the stream, so that the stream's result finds the usage complete.
func (t *Tracker) readAll() (more bool) {
	sources := t.saved.Sources
	if t.streamed {
		sources = append(slices.Clone(sources[1:]), sources[0])
	}
	for _, src := range sources {
		if !src.Ambiguous {
			more = t.read(t.saved.Fold, src) || more
			continue
		}
		// Its events are kept, flagged, for logs --include-ambiguous. They count for nothing.
		stray := &fold{Facts: State{Session: src.Session}, rules: &t.rules}
		more = t.read(stray, src) || more
		for _, event := range stray.events {
			if event.Ambiguous = true; event.Listed() {
				t.saved.Fold.events = append(t.saved.Fold.events, event)
				t.doubt()
			}
		}
	}
	return more
}

// doubt notes that the agent may be at work in a session that counts for nobody.
func (t *Tracker) doubt() {
	t.saved.Fold.Turn = Unknown
}

func (t *Tracker) read(f *fold, src *source) (more bool) {
	decoder := t.driver.transcript
	if src.Stream {
		decoder = t.driver.stream
	} else if t.driver.database != nil {
		t.driver.database.read(f, src, t.connection(src.Path))
		return false
	}
	file, size, err := openRegular(src.Path)
	if err != nil {
		if !errors.Is(err, fs.ErrNotExist) {
			t.trouble("read the agent's session", err)
		}
		return false
	}
	defer file.Close()
	if size < src.Offset { // rewritten: what it holds now has been read
		src.cursor = cursor{Offset: size}
	}
	start := src.Offset
	defer func() { t.observer.bytes.Add(src.Offset - start) }()
	for line := range src.lines(file, size) {
		t.observer.records.Add(1)
		if !f.decode(src, line, decoder) {
			t.observer.unreadable(t.rules.kind)
		}
		if src.Offset-start >= passBytes {
			return true
		}
	}
	return false
}

// readUnterminated reads a stream's last line if it lacks only its line feed.
func (t *Tracker) readUnterminated() {
	if !t.streamed {
		return
	}
	src := t.saved.Sources[0]
	if file, size, err := openRegular(src.Path); err == nil {
		defer file.Close()
		if line := readLine(file, min(src.Offset, size), size); json.Valid([]byte(line)) {
			t.saved.Fold.decode(src, line, t.driver.stream)
		}
	}
}
