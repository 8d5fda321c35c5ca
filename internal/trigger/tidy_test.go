package trigger

import (
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"
)

func TestATidyThatFailedIsTriedAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		first := openSpool(t, dir)
		seq := must(first.Put(delivery("one", "{}"), []string{"a"}))
		check(t, first.Close())

		s, obstacle := openSpool(t, dir), filepath.Join(dir, seenFile)
		synctest.Wait()
		check(t, os.MkdirAll(filepath.Join(obstacle, "in the way"), 0o700))
		check(t, s.Done(seq, "a"))
		synctest.Wait()
		equal(t, s.Trouble() != nil, true)

		check(t, os.RemoveAll(obstacle))
		time.Sleep(tidyRetry)
		synctest.Wait()
		check(t, s.Trouble())
		equal(t, len(segmentFiles(dir)), 1)
	})
}
