package ledger

import (
	"bytes"
	"os"
	"slices"
)

// sieve is a filter applied to the digest of the block that a walk is in.
type sieve struct {
	digest
	file bytes.Buffer

	block    int64
	applies  bool // the block has a usable digest
	verdicts [blockEntries]verdict

	unchanged map[day]bool
}

// verdict is what a walk needs of an entry: nothing, only to meet it, or for n > 0 the row at offset n-1.
type verdict int32

const (
	needless verdict = 0
	unwanted verdict = -1
)

func newSieve() *sieve { return &sieve{block: -1, unchanged: map[day]bool{}} }

// read reports whether the block has an intact digest.
func (s *sieve) read(es entries, block int64) bool {
	file, err := os.Open(es.digestPath(block))
	if err != nil {
		return false
	}
	defer file.Close()
	s.file.Reset()
	_, err = s.file.ReadFrom(file)
	data, intact := unseal(s.file.Bytes(), es.seed(block))
	return err == nil && intact && s.decode(data)
}

// enter moves to the block of entry n.
func (s *sieve) enter(v *view, f *filter, n int64) {
	if n/blockEntries == s.block {
		return
	}
	s.block = n / blockEntries
	stale := func(first blockDay) bool {
		return !v.live(first.day, s.block*blockEntries+first.entry) || !s.stands(v, first.day)
	}
	s.applies = (s.block+1)*blockEntries <= v.entries.Stored && s.read(v.entries, s.block) && !slices.ContainsFunc(s.days, stale)
	if !s.applies {
		return
	}
	clear(s.verdicts[:])
	s.verdicts[blockEntries-1] = unwanted // meeting it tells the walk how far back it has come
	for _, entry := range s.carried {
		*s.verdict(entry) = unwanted
	}
	at := 0
	for r := s.row(at); r != nil; r = s.row(at) {
		if f.wantsKind(s.text(r, harnessField), Outcome(s.text(r, outcomeField)), Trigger(s.text(r, triggerField))) &&
			(f.Skim == nil || f.Skim(s.text(r, harnessField), r.id(), s.text(r, wordsField))) {
			*s.verdict(int64(r.field(entryField))) = verdict(at + 1)
		}
		at += len(r)
	}
}

// stands reports whether a day file is still the one that was indexed, which no line will be read to find out.
func (s *sieve) stands(v *view, d day) bool {
	unchanged, known := s.unchanged[d]
	if !known {
		path, e := d.path(v.entries.dir), v.days[d]
		info, err := os.Stat(path)
		unchanged = err == nil && info.Size() >= e.Size && (!e.stamped || e.holds(path, info))
		s.unchanged[d] = unchanged
	}
	return unchanged
}

func (s *sieve) verdict(n int64) *verdict { return &s.verdicts[uint64(n)%blockEntries] }

// judged reports whether the sieve knows entry n, and if so gives the row of a run that may be wanted.
func (s *sieve) judged(n int64) (r row, ok bool) {
	if s == nil || !s.applies || n/blockEntries != s.block {
		return nil, false
	}
	if at := *s.verdict(n); at > 0 {
		r = s.row(int(at - 1))
	}
	return r, true
}

// skip passes back from n over the entries of its block that a walk need not meet. It may end just before the block.
func (s *sieve) skip(n int64) int64 {
	for start := s.block * blockEntries; s.applies && n >= start && *s.verdict(n) == needless; {
		n--
	}
	return n
}
