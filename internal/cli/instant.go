package cli

import (
	"errors"
	"time"

	"harness/internal/config"
)

// instant is a flag that takes a time, or how long ago it was.
type instant time.Time

func (t *instant) Type() string { return "when" }

func (t *instant) String() string {
	if time.Time(*t).IsZero() {
		return ""
	}
	return time.Time(*t).Format(time.RFC3339)
}

func (t *instant) Set(text string) error {
	if ago, err := config.ParseDuration(text); err == nil && ago >= 0 {
		*t = instant(time.Now().Add(-ago))
		return nil
	}
	for _, layout := range []string{time.RFC3339, time.DateTime, "2006-01-02T15:04:05", "2006-01-02 15:04", time.DateOnly} {
		if parsed, err := time.ParseInLocation(layout, text, time.Local); err == nil {
			*t = instant(parsed)
			return nil
		}
	}
	return errors.New("write how long ago (90m, 36h, 7d), a local date (2026-03-01, 2026-03-01 09:30) or an RFC 3339 time")
}
