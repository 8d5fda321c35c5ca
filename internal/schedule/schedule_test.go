package schedule

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

const stamp = "2006-01-02 15:04 -0700"

func TestCronFirings(t *testing.T) {
	for _, c := range [][]string{
		{"TZ=Europe/Berlin 30 2 * * *", "2027-03-27 12:00 +0100", "2027-03-28 03:30 +0200", "2027-03-29 02:30 +0200"},
		{"TZ=Europe/Berlin 30 2,3 * * *", "2027-03-28 00:00 +0100", "2027-03-28 03:30 +0200", "2027-03-29 02:30 +0200"},
		{"TZ=Europe/Berlin 30 2 * * *", "2027-10-31 00:00 +0200", "2027-10-31 02:30 +0200", "2027-11-01 02:30 +0100"},
		{"TZ=Europe/Berlin 30 * * * *", "2027-10-31 02:00 +0200", "2027-10-31 02:30 +0200", "2027-10-31 02:30 +0100", "2027-10-31 03:30 +0100"},
		{"TZ=UTC 0 0 13 * Fri", "2027-01-07 00:00 +0000", "2027-01-08 00:00 +0000", "2027-01-13 00:00 +0000"},
		{"CRON_TZ=UTC 0 0 * * 6-7", "2027-01-01 00:00 +0000", "2027-01-02 00:00 +0000", "2027-01-03 00:00 +0000", "2027-01-09 00:00 +0000"},
		{"TZ=UTC 0 0 * * 7", "2027-01-01 00:00 +0000", "2027-01-03 00:00 +0000", "2027-01-10 00:00 +0000"},
		{"TZ=UTC 0 0 29 2 *", "2096-03-01 00:00 +0000", "2104-02-29 00:00 +0000"},
		{"TZ=UTC @every 90m", "2027-01-01 00:07 +0000", "2027-01-01 01:37 +0000"},
	} {
		cron, at := must(ParseCron(c[0])), must(time.Parse(stamp, c[1]))
		for _, want := range c[2:] {
			if at = cron.Next(at); at.In(cron.Location()).Format(stamp) != want {
				t.Errorf("%s: got %v, want %s", c[0], at, want)
			}
		}
	}
}

// Around each clock change, Next and NextChange must agree with a walk through every minute.
func TestAgainstAWalk(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, name := range []string{"Europe/Berlin", "America/Santiago", "Australia/Lord_Howe", "America/New_York"} {
		zone := must(time.LoadLocation(name))
		shift := time.Date(2027, 1, 1, 0, 0, 0, 0, zone)
		for range 24 {
			shift = nextShift(shift, zone)
			from, to := shift.Truncate(time.Minute).Add(-6*time.Hour), shift.Add(6*time.Hour)
			hour := []string{"*", "0-3", "2", "1,23"}[random.IntN(4)]
			c := must(ParseCron(fmt.Sprintf("TZ=%s %d,%d %s * * *", name, random.IntN(60), random.IntN(60), hour)))
			h := must(ParseHours(fmt.Sprintf("TZ=%s %02d:%02d-%02d:59", name, random.IntN(4), random.IntN(59), random.IntN(4))))
			matches := func(wall time.Time) bool { return c.spec.Hour>>wall.Hour()&(c.spec.Minute>>wall.Minute())&1 == 1 }
			due, latest := map[int64]bool{}, wallClock(from, zone)
			for at := from.Add(time.Minute); at.Before(to); at = at.Add(time.Minute) {
				wall := wallClock(at, zone)
				if c.RealTime() {
					due[at.Unix()] = matches(wall)
				}
				for late := time.Duration(0); !c.RealTime() && latest.Before(wall); late += time.Minute {
					if latest = latest.Add(time.Minute); matches(latest) {
						due[at.Unix()] = due[at.Unix()] || latest.Equal(wall)
						due[at.Add(late).Unix()] = due[at.Add(late).Unix()] || !latest.Equal(wall)
					}
				}
				before := at.Add(-time.Minute)
				if got := c.Next(before).Equal(at); got != due[at.Unix()] {
					t.Fatalf("%s at %v: fires is %v", c, at.In(zone), got)
				}
				if got := h.NextChange(before).Equal(at); got != (h.Contains(before) != h.Contains(at)) {
					t.Fatalf("%s at %v: changes is %v", h, at.In(zone), got)
				}
			}
		}
	}
}

func TestFaultsPointAtTheirCause(t *testing.T) {
	cron := func(text string) error { _, err := ParseCron(text); return err }
	hours := func(text string) error { _, err := ParseHours(text); return err }
	for want, err := range map[string]error{
		"1: has 6 fields":          cron("0 0 0 * * *"),
		"7: has 0 fields":          cron("TZ=UTC"),
		"4: unknown time zone":     cron("TZ=Mars/Base @daily"),
		"4: bad hour":              cron("0  24 * * *"),
		"9: bad weekday":           cron("0 0 * * 8"),
		"1: bad minute":            cron(", * * * *"),
		"1: never fires":           cron("0 0 30 2 *"),
		"8: \"0s\" is not":         cron("@every 0s"),
		"1: unknown descriptor":    cron("@reboot"),
		"1: a window needs":        hours(""),
		"6: unknown day \"Tues\"":  hours("Mon, Tues 09:00-17:00"),
		"1: \"24:00\" is not":      hours("24:00-01:00"),
		"14: the window starts":    hours("09:00-10:00; 11:00-11:00"),
		"5: \"09:00\" is not HH:M": hours("Mon 09:00"),
	} {
		if fault, ok := errors.AsType[*Error](err); !ok || fault.Hint == "" || !strings.HasPrefix(err.Error(), "column "+want) {
			t.Errorf("got %v, want column %s", err, want)
		}
	}
}

func TestDescribe(t *testing.T) {
	for text, want := range map[string]string{
		"TZ=UTC 0 10 * * *": "daily 10:00 UTC", "30 9 * * 1-5": "Mon-Fri 09:30", "*/15 * * * *": "every 15m", "@hourly": "hourly", "5 * * * *": "hourly at :05",
		"0 */6 * * *": "every 6h", "@monthly": "monthly on day 1 00:00", "@every 90m": "every 1h30m", "*/7 * * * *": "*/7 * * * *", "0 0 1 * Mon": "0 0 1 * Mon",
	} {
		if got := must(ParseCron(text)).Describe(); got != want {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}

func TestHoursWrapAndUnite(t *testing.T) {
	h := must(ParseHours("TZ=UTC fri-MON 22:00-02:00 ; Tue 02:00-03:00"))
	at := must(time.Parse(stamp, "2027-01-04 12:00 +0000")) // a Monday
	for _, want := range []string{"Mon 22:00 true", "Tue 03:00 false", "Fri 22:00 true", "Sat 02:00 false"} {
		if at = h.NextChange(at); fmt.Sprint(at.Format("Mon 15:04 "), h.Contains(at)) != want {
			t.Errorf("got %v, want %s", at, want)
		}
	}
	if always := must(ParseHours("00:00-24:00")); !always.WholeWeek() || !always.NextChange(at).IsZero() || h.WholeWeek() {
		t.Error("only hours that never close are the whole week")
	}
}

func TestDayBounds(t *testing.T) {
	day := must(ParseDay("TZ=Europe/Berlin 06:00"))
	for text, want := range map[string]string{
		"2027-03-28 05:59 +0200": "27 06:00 23h0m0s", "2027-03-28 06:00 +0200": "28 06:00 24h0m0s", "2027-10-30 23:00 +0200": "30 06:00 25h0m0s",
	} {
		if start, end := day.Bounds(must(time.Parse(stamp, text))); fmt.Sprint(start.Format("02 15:04 "), end.Sub(start)) != want {
			t.Errorf("%s: got %v to %v, want %s", text, start, end, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("TZ=Europe/Berlin */5 1-3 ? Jan Fri-7/2", uint32(0))
	f.Add("TZ=America/New_York Mon-Fri,Sun 22:00-02:00; 09:00-24:00", uint32(2240524800))
	f.Fuzz(func(t *testing.T, text string, unix uint32) {
		now := time.Unix(int64(unix), 0)
		if c, err := ParseCron(text); err == nil && (!c.Next(now).After(now) || c.Describe() == "") {
			t.Errorf("next is %v", c.Next(now))
		}
		if h, err := ParseHours(text); err == nil && !h.WholeWeek() && h.Contains(h.NextChange(now)) == h.Contains(now) {
			t.Errorf("nothing changes at %v", h.NextChange(now))
		}
		if d, err := ParseDay(text); err == nil {
			if start, end := d.Bounds(now); start.After(now) || !end.After(now) {
				t.Errorf("%v is not in %v to %v", now, start, end)
			}
		}
	})
}
