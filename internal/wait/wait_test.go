package wait

import (
	"context"
	"testing"
	"testing/synctest"
	"time"
)

func TestOutlastEndsOneGraceAfterItsParent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		parent, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		longer, stop := Outlast(parent, time.Second)
		defer stop()
		began := time.Now()
		if !Sleep(longer, time.Minute) || Sleep(longer, time.Hour) || time.Since(began) != time.Minute+time.Second {
			t.Errorf("it ended after %s", time.Since(began))
		}
	})
}
