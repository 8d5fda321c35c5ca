package units

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"harness/internal/config"
	"harness/internal/schedule"
	"harness/systemd"
)

func timerAfter(t *testing.T, cron string, now time.Time) systemd.Timer {
	t.Helper()
	c, err := schedule.ParseCron(cron)
	if err != nil {
		t.Fatal(err)
	}
	return translator().Timer(&config.Harness{Name: "a", Schedule: c}, c.Next(now))
}

func TestOnCalendar(t *testing.T) {
	const june, spring, autumn = "2027-06-01T00:00:00Z", "2027-03-13T12:00:00Z", "2027-11-06T12:00:00Z"
	for _, c := range []struct{ cron, now, want string }{
		{"0 9 13 * 5", june, "*-*-13 09:00:00 | Fri *-*-* 09:00:00"},
		{"10 7 * * 2-7", june, "Tue..Sun *-*-* 07:10:00"},
		{"*/20 9-11,15 * Jan 0,1", june, "Mon,Sun *-01-* 09..11,15:00,20,40:00"},
		{"TZ=UTC @weekly", june, "Sun *-*-* 00:00:00 UTC"},
		{"@every 90m", june, "2027-06-01 01:30:00 UTC"},
		{"TZ=America/New_York 30 2 * * *", june, "*-*-* 02:30:00 America/New_York"},
		{"TZ=America/New_York 30 2 * * *", spring, "2027-03-14 07:30:00 UTC"},
		{"TZ=America/New_York 30 1 * * *", autumn, "2027-11-07 05:30:00 UTC"},
	} {
		now, _ := time.Parse(time.RFC3339, c.now)
		if got := strings.Join(timerAfter(t, c.cron, now).OnCalendar(), " | "); got != c.want {
			t.Errorf("%s after %s: got %q, want %q", c.cron, c.now, got, c.want)
		}
	}
}

func randomCron(random *rand.Rand) string {
	field := func(low, high, starOdds int) string {
		if random.IntN(100) < starOdds {
			return "*"
		}
		items := make([]string, 1+random.IntN(3))
		for i := range items {
			a := low + random.IntN(high-low+1)
			b, step := a+random.IntN(high-a+1), 1+random.IntN(high/2+1)
			forms := []string{fmt.Sprint(a), fmt.Sprint(a), fmt.Sprintf("%d-%d", a, b), fmt.Sprintf("%d-%d/%d", a, b, step), fmt.Sprintf("*/%d", step)}
			items[i] = forms[random.IntN(len(forms))]
		}
		return strings.Join(items, ",")
	}
	hours := field(0, 23, 25)
	if random.IntN(2) == 0 { // when clocks change
		hours = []string{"0", "1", "2", "3", "23", "1-3", "0,2"}[random.IntN(7)]
	}
	return strings.Join([]string{field(0, 59, 10), hours, field(1, 31, 65), field(1, 12, 75), field(0, 7, 65)}, " ")
}

// elapses asks systemd when each line first elapses after base. A line that never does is left out.
func elapses(t *testing.T, base time.Time, lines []string) map[string]time.Time {
	cmd := exec.Command("systemd-analyze", append([]string{"calendar", fmt.Sprintf("--base-time=@%d", base.Unix())}, lines...)...)
	cmd.Env = append(os.Environ(), "TZ=UTC", "LC_ALL=C", "SYSTEMD_COLORS=0")
	out, err := cmd.CombinedOutput()
	answers := strings.Split(strings.TrimSpace(string(out)), "\n\n")
	if err != nil || len(answers) != len(lines) {
		t.Fatalf("systemd-analyze: %v\n%.2000s", err, out)
	}
	found := map[string]time.Time{}
	for i, answer := range answers {
		for row := range strings.Lines(answer) {
			_, value, _ := strings.Cut(strings.TrimSpace(row), ": ")
			if at, err := time.Parse("Mon 2006-01-02 15:04:05 UTC", value); err == nil && !strings.Contains(row, " form:") {
				found[lines[i]] = at
			}
		}
	}
	return found
}

func TestTimersElapseWhenCronFires(t *testing.T) {
	if _, err := exec.LookPath("systemd-analyze"); err != nil && os.Getenv("CI") != "true" {
		t.Skip(err)
	}
	// Changes at 02:00, at 01:00 UTC, at midnight, by half an hour, and none.
	for seed, zone := range []string{"America/New_York", "Europe/Berlin", "America/Santiago", "Australia/Lord_Howe", "Asia/Kolkata"} {
		t.Run(zone, func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(uint64(seed), 4))
			location, err := time.LoadLocation(zone)
			if err != nil {
				t.Fatal(err)
			}
			var bases []time.Time
			for _, month := range []time.Month{time.January, time.July} {
				start := time.Date(2027, month, 1, 0, 0, 0, 0, location)
				_, change := start.ZoneBounds()
				if change.IsZero() {
					change = start
				}
				for _, minutes := range []time.Duration{-40 * 24 * 60, -1500, -200, -70, -20, 0, 20, 50, 80, 200, 3000} {
					bases = append(bases, change.Add(minutes*time.Minute+time.Duration(random.IntN(2)*random.IntN(300))*time.Second))
				}
			}
			total, recurring := 0, 0
			for _, base := range bases {
				timers := map[string]systemd.Timer{}
				var lines []string
				for len(timers) < 60 {
					cron := "TZ=" + zone + " " + randomCron(random)
					if _, err := schedule.ParseCron(cron); err != nil { // it never fires
						continue
					}
					timers[cron] = timerAfter(t, cron, base)
					lines = append(lines, timers[cron].OnCalendar()...)
				}
				found := elapses(t, base, lines)
				for cron, timer := range timers {
					var times []time.Time
					for _, line := range timer.OnCalendar() {
						if at, ok := found[line]; ok {
							times = append(times, at)
						}
					}
					if len(times) == 0 || !slices.MinFunc(times, time.Time.Compare).Equal(timer.At) {
						t.Errorf("%s after %s: cron fires at %s, but %q at %v", cron, base, timer.At.UTC(), timer.OnCalendar(), times)
					}
					if total++; len(timer.Calendar) > 0 {
						recurring++
					}
				}
			}
			if recurring < total/3 {
				t.Errorf("only %d of %d timers were translated as calendars", recurring, total)
			}
		})
	}
}
