package reconnect

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"harness/internal/api"
	"harness/internal/problem"
)

func TestOnlyADaemonThatWasThereIsWaitedFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, first := range []string{api.CodeDaemonDown, api.CodeDaemonLost} {
			began, code := time.Now(), first
			err := Through(t.Context(), api.NewClient("unused"), func() error {
				defer func() { code = api.CodeDaemonDown }()
				return problem.New(code, "away")
			})
			_, gaveUp := errors.AsType[GaveUp](err)
			if wasThere := first == api.CodeDaemonLost; gaveUp != wasThere || time.Since(began) > Patience != wasThere || !problem.Is(err, api.CodeDaemonDown) {
				t.Errorf("after %s: %#v in %s", first, err, time.Since(began))
			}
		}
	})
}
