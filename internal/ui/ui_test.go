package ui

import (
	"bufio"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/charmbracelet/x/ansi"

	"harness/internal/api"
)

func theme(variables ...string) *Theme {
	return NewTheme(func(name string) string {
		for _, variable := range variables {
			if value, ok := strings.CutPrefix(variable, name+"="); ok {
				return value
			}
		}
		return ""
	})
}

func TestColourFollowsTheEnvironment(t *testing.T) {
	for want, variables := range map[string][]string{
		"\x1b[38;5;35mok\x1b[0m": {"TERM=xterm-256color", "CI=true"},
		"\x1b[38;5;78mok\x1b[0m": {"TERM=xterm-256color", "COLORFGBG=15;0"},
		"\x1b[38;5;28mok\x1b[0m": {"TERM=xterm-256color", "COLORFGBG=0;default;15"},
		"\x1b[32mok\x1b[0m":      {"TERM=linux"},
		"ok":                     {"TERM=xterm-256color", "NO_COLOR=1"},
	} {
		if got := theme(variables...).Paint(Good, "ok"); got != want {
			t.Errorf("%v: got %q, want %q", variables, got, want)
		}
	}
}

func TestTableFitsAndCannotControlTheTerminal(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"a", "word ", "日本", "👩‍💻", "é", "\x1b[2J", "\x1b]0;x\a", "\u009b", "\n", "\r", "\u202e", "\xff"}
	text := func() Span {
		var b strings.Builder
		for range random.IntN(30) {
			b.WriteString(pieces[random.IntN(len(pieces))])
		}
		return Span{b.String(), Tone(random.IntN(int(tones)))}
	}
	colours := theme("TERM=xterm-256color")
	for range 300 {
		table := NewTable(Column{Title: "A", Min: 8}, Column{Title: "B", Drop: 1, Right: true}, Column{Title: "C", Min: 5, Drop: 2})
		table.Row(text(), text(), text())
		table.Note(text())
		table.Row(text(), text(), text())
		limit := 10 + random.IntN(150)
		plain := string(table.Render(nil, limit))
		if painted := ansi.Strip(string(table.Render(colours, limit))); painted != plain {
			t.Fatalf("colour changed the layout:\n%s\n%s", plain, painted)
		}
		lines := strings.Split(strings.TrimSuffix(plain, "\n"), "\n")
		if len(lines) != 4 {
			t.Fatalf("%d lines:\n%q", len(lines), plain)
		}
		for _, line := range lines {
			if Width(line) > limit || strings.ContainsFunc(line, unicode.IsControl) || strings.ContainsRune(line, '\u202e') {
				t.Fatalf("at width %d: %q", limit, line)
			}
		}
	}
}

func TestTableLayout(t *testing.T) {
	table := NewTable(Column{Title: "NAME"}, Column{Title: "N", Right: true, Drop: 1}, Column{Title: "EMPTY", Drop: 3}, Column{Title: "TEXT", Min: 6, Drop: 2})
	table.Row(Plain.Of("日本"), Plain.Of("7"), Span{}, Plain.Of("a long description"))
	table.Row(Plain.Of("b"), Plain.Of("100"))
	for limit, want := range map[int]string{
		0:  "NAME    N  EMPTY  TEXT\n日本    7  —      a long description\nb     100  —\n",
		80: "NAME    N  TEXT\n日本    7  a long description\nb     100\n",
		20: "NAME    N  TEXT\n日本    7  a long d…\nb     100\n",
		12: "NAME    N\n日本    7\nb     100\n",
		2:  "NAME\n日本\nb\n",
	} {
		if got := string(table.Render(nil, limit)); got != want {
			t.Errorf("at %d:\n%swant:\n%s", limit, got, want)
		}
	}
}

func TestCells(t *testing.T) {
	now := time.Date(2026, 10, 16, 12, 0, 0, 0, time.UTC) // a Friday
	hook := []api.TriggerSource{{Source: "webhook.ci"}}
	for want, h := range map[string]api.Harness{
		"● running||":                          {State: api.Running},
		"◐ degraded||retry in 8s":              {State: api.Degraded, NextRetryInMS: 7400},
		"⏱ armed|daily 10:00|in 4h3m":          {State: api.Stopped, Schedule: "0 10 * * *", Cadence: "daily 10:00", NextRun: now.Add(243 * time.Minute)},
		"⏱ disarmed|@x, webhook.ci|suppressed": {State: api.Stopped, Schedule: "@x", ScheduleSuppressed: true, Triggers: hook},
		"↯ armed|webhook.ci|on event":          {State: api.Stopped, Triggers: hook},
		"○ off-hours|09:00-13:00|opens Mon 09:00": {
			State: api.Stopped, Enabled: true, OperatingHours: "TZ=UTC 09:00-13:00", HeldBy: api.HoldHours, HoursNext: now.Add(69 * time.Hour),
		},
		"● running|TZ=Asia/Tokyo 09:00-22:00|closes 13:00": {
			State: api.Running, Enabled: true, OperatingHours: "TZ=Asia/Tokyo 09:00-22:00", InHours: true, HoursNext: now.Add(time.Hour),
		},
		"● closing||stops by 12:15":      {State: api.Running, ClosingUntil: now.Add(15 * time.Minute)},
		"● running||lease until 21:00":   {State: api.Running, LeaseUntil: now.Add(9 * time.Hour)},
		"○ parked||resumes Oct 24 12:00": {State: api.Stopped, HeldBy: api.HoldQuota, HeldUntil: now.Add(8 * day)},
	} {
		if got := State(&h).Text + "|" + Schedule(&h, now) + "|" + Next(&h, now); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestFormats(t *testing.T) {
	for _, c := range [][2]string{
		{Duration(0), "0s"}, {Millis(850), "850ms"}, {Millis(252_000), "4m12s"}, {Duration(23 * time.Hour), "23h"}, {Duration(53 * time.Hour), "2d5h"},
		{Dollars(0.004), "$0.0040"}, {Count(2, "harness"), "2 harnesses"}, {Count(1, "run"), "1 run"}, {Join("", "a", "", "b"), "a · b"},
		{wrap("run it with --over-budget now\nok", 14), "run it with\n--over-budget\nnow\nok"},
		{Sparkline([]float64{0, 0.001, 50, 100}), "▁▂▅█"}, {Sparkline([]float64{0, 0}), "▁▁"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}

func TestOnlyYesConfirms(t *testing.T) {
	for typed, want := range map[string]bool{"y\n": true, " YES\r\n": true, "y": true, "\n": false, "": false, "yeah\n": false} {
		got, err := (&Output{Writer: io.Discard}).Confirm(t.Context(), bufio.NewReader(strings.NewReader(typed)), "Go on?")
		if got != want || err != nil {
			t.Errorf("%q: got %v, %v", typed, got, err)
		}
	}
}
