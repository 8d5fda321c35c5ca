package broker

import (
	"bytes"
	"encoding/json"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"harness/internal/paths"
)

// Adopt resumes the runs that an earlier daemon left in the fd store, and deletes their entries from files.
// It also compresses the finished runs' files that the daemon left plain. It must come before any other use of the Broker.
func (b *Broker) Adopt(files map[string]*os.File) {
	var sessions []*Session
	for _, name := range slices.Sorted(maps.Keys(files)) {
		id, ok := strings.CutPrefix(name, tapeEntry)
		if !ok {
			continue
		}
		s, err := b.adoptLane(files[name], files[sourceEntry+id])
		if delete(files, name); err != nil {
			b.Log.Error("cannot resume a stored run", "entry", name, "error", err)
			b.Store.Drop(name)
			continue
		}
		if delete(files, sourceEntry+id); !slices.Contains(sessions, s) {
			sessions = append(sessions, s)
		}
	}
	for name, file := range files {
		if strings.HasPrefix(name, sourceEntry) {
			_ = file.Close()
			delete(files, name)
			b.Store.Drop(name)
		}
	}
	// New lines wait until now, when every interrupted write has been completed.
	var live []string
	for _, s := range sessions {
		live = append(live, s.run.RunLog, s.run.Stream)
		s.resume()
	}
	b.archiver.SweepRuns(b.Layout.RunDir(""), func(path string) bool {
		return (strings.HasSuffix(path, string(paths.RunLog)) || strings.HasSuffix(path, string(paths.RunStream))) && !slices.Contains(live, path)
	})
}

func (b *Broker) adoptLane(tapeFile, sourceFile *os.File) (*Session, error) {
	t, stored, err := openTape(tapeFile)
	if err != nil {
		return nil, err
	}
	header, rest, _ := bytes.Cut(stored, []byte("\n"))
	var c checkpoint
	var src source
	if err = json.Unmarshal(header, &c); err == nil && sourceFile != nil {
		src, err = adoptSource(sourceFile)
	}
	if err != nil {
		t.close()
		return nil, err
	}
	s := b.Transient(c.Name, c.Unit, c.Owner)
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, secret := range c.Secrets {
		c.Run.Secrets = append(c.Run.Secrets, string(secret))
	}
	if s.run == nil {
		s.setRun(c.Run, c.Began)
	}
	if c.ScreenBytes > 0 {
		s.setScreen(c.Cols, c.Rows, append(scrollOff(c.History, c.Rows), rest[:c.ScreenBytes]...))
		s.painted = c.Painted
	}
	l := s.addLane(c.Kind, src, t)
	l.lines.text, l.lines.whole, l.lines.carry = bytes.Clone(rest[c.ScreenBytes:]), c.Whole, c.Carry
	l.replay()
	return s, nil
}

// scrollOff returns the output that leaves a screen blank, with these rows as its history.
func scrollOff(history []byte, rows int) []byte {
	if len(history) == 0 {
		return nil
	}
	return slices.Concat(bytes.ReplaceAll(history, []byte("\n"), []byte("\r\n")), bytes.Repeat([]byte("\n"), rows-1), []byte("\x1b[H"))
}

// replay brings the lane to where the last daemon was, and completes the write that it died in.
func (l *lane) replay() {
	t, at := l.tape, 0
	advance := func(to position) (settled bool) {
		l.feed(t.data[at:to.offset()])
		at = to.offset()
		return l.gather(to)
	}
	l.replaying = true
	for i, w := range l.targets {
		w.Lose(int(max(t.lost[i].Load()-w.Lost(), 0))) // another lane may have told it already
	}
	for _, to := range [...]position{position(t.settled.Load()), position(t.written.Load())} {
		if to != 0 {
			advance(to)
			l.remember(l.lines.masked())
			l.lines.discard()
		}
	}
	if to := position(t.writing.Load()); to != 0 {
		settled := advance(to)
		text := l.lines.masked()
		for i, w := range l.targets {
			if offset := t.offsets[i].Load(); offset >= 0 {
				l.session.report(w.Finish(text, offset, time.Now()))
			}
		}
		l.commit(to, settled)
	}
	l.feed(t.data[at:t.head.Load()])
	l.replaying, l.unflushed = false, true
}

// resume starts reading again, or completes the End that the last daemon died in.
func (s *Session) resume() {
	s.mu.Lock()
	over := false
	last := s.run.began.UnixNano()
	for _, l := range s.run.lanes {
		last = max(last, l.tape.lastOutput.Load())
		over = over || l.source.file == nil || position(l.tape.written.Load()).final()
	}
	s.heard(time.Unix(0, last))
	for _, l := range s.run.lanes {
		l.take(l.tape.unrecorded())
		if !over {
			if l.kind == terminalLane {
				l.source.resize(s.size())
			}
			l.flushSoon()
			if err := s.broker.poller.add(l); err != nil {
				s.broker.Log.Error("cannot read a stored run's output", "harness", s.name, "error", err)
			}
		}
	}
	s.mu.Unlock()
	if over {
		s.End()
	}
}
