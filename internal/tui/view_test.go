package tui

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"harness/internal/api"
	"harness/ledger"
)

const hostile = "\x1b]0;title\a\x1b[2J\u202e\r\n日本語"

// offline returns a model with a fleet in every state. Its commands are never run, so it needs no daemon.
func offline(t testing.TB, size int) *model {
	m := newModel(t.Context(), api.NewClient(t.TempDir()+"/none"), Options{Where: hostile, Env: []string{"TERM=xterm-256color"}})
	m.send = func(update) {}
	got := listing{whole: true, daemon: api.Daemon{Version: api.Version()}, profiles: []api.Profile{{Name: "few", Harnesses: []string{"h0"}}}}
	states := []api.State{api.Running, api.Stopped, api.Failed, api.Degraded, api.Starting}
	for i := range size {
		name := fmt.Sprintf([]string{"h%d", "監視エージェント%d", strings.Repeat("long-", 20) + "%d"}[i%3], i)
		got.all = append(got.all, api.Harness{
			Name: name, State: states[i%5], PID: (i + 1) % 2 * 99, RestartCount: i, Waiting: i%7 == 6, Question: hostile, LastFailure: hostile,
			Description: hostile, Action: hostile[:i%2*len(hostile)], Adapter: "codex", Budget: &api.Budget{CostTodayUSD: new(float64(i))},
		})
		m.hear([]sentence{{m.now, name, "read " + hostile}})
	}
	m.absorb(got)
	return m
}

func press(m *model, keys ...string) {
	special := map[string]rune{"enter": tea.KeyEnter, "esc": tea.KeyEscape, "tab": tea.KeyTab, "down": tea.KeyDown, "right": tea.KeyRight, "pgdown": tea.KeyPgDown}
	for _, key := range keys {
		if code, ok := special[key]; ok {
			m.Update(tea.KeyPressMsg{Code: code})
		} else {
			m.Update(tea.KeyPressMsg{Code: []rune(key)[0], Text: key})
		}
	}
}

func someRuns(m *model) (all []api.Run) {
	for i, r := range m.rows {
		began := m.now.Add(-time.Duration(i) * time.Hour)
		all = append(all, api.Run{
			Harness: r.Name, ID: int64(i), StartedAt: began, EndedAt: began.Add(time.Hour), Detail: hostile,
			Outcome: []ledger.Outcome{ledger.Success, ledger.Failed, ledger.Running, ledger.Skipped}[i%4],
		})
	}
	return all
}

func TestEveryFrameFitsItsWindow(t *testing.T) {
	keys := strings.Fields("j k g G enter esc esc esc tab down right pgdown / : ! a p s x r t n d y l i C R T ? 1 2 語 q")
	for seed := range uint64(24) {
		random := rand.New(rand.NewPCG(seed, 0))
		m := offline(t, []int{0, 1, 3, 60}[seed%4])
		for step := range 150 {
			switch {
			case step%10 == 0:
				m.attached = false
				m.Update(tea.WindowSizeMsg{Width: 1 + random.IntN(1<<(2+seed%7)), Height: 1 + random.IntN(40)})
			case step%17 == 0:
				m.Update(tea.PasteMsg{Content: hostile})
			default:
				press(m, keys[random.IntN(len(keys))])
			}
			if page, ok := m.page().(*runs); ok && !page.loaded {
				page.replace(nil, someRuns(m))
			}
			frame := m.frame()
			if len(frame) != m.height {
				t.Fatalf("seed %d step %d: %d rows in a window of %d", seed, step, len(frame), m.height)
			}
			for _, text := range frame {
				// The renderer crops a window that is too narrow for a box or a wide character.
				if m.width >= 20 && ansi.StringWidth(text) > m.width || strings.ContainsAny(text, "\a\r\n\u202e") || strings.Contains(text, "\x1b[2J") {
					t.Fatalf("seed %d step %d: in %d columns: %q", seed, step, m.width, text)
				}
			}
		}
	}
}

func TestJumpReachesEveryHarnessInNeed(t *testing.T) {
	m := offline(t, 10)
	m.profile, m.filter = "few", "h0"
	m.narrow()
	var visited []int
	for range 4 {
		press(m, "!")
		visited = append(visited, slices.Index(m.rows, m.selected()))
	}
	if want := []int{2, 6, 7, 2}; !slices.Equal(visited, want) {
		t.Errorf("visited %v, want %v", visited, want)
	}
}

func TestAStopThatOnlyAPersonEndsIsANeed(t *testing.T) {
	for i, c := range []struct {
		api.Harness
		want bool
	}{
		{api.Harness{LastIntentSource: api.IntentLoopGuard}, true},
		{api.Harness{LastIntentSource: "verb:stop"}, false},
		{api.Harness{LastIntentSource: api.IntentLoopGuard, Triggers: []api.TriggerSource{{Source: "webhook.ci"}}}, false},
		{api.Harness{HeldBy: api.HoldBudget}, true},
		{api.Harness{HeldBy: api.HoldBudget, HeldUntil: time.Now()}, false},
	} {
		c.State = api.Stopped
		if need := (&row{Harness: c.Harness}).need().Text; (need != "") != c.want {
			t.Errorf("case %d: the need is %q", i, need)
		}
	}
}

func TestOnlyVisibleRowsAreSampled(t *testing.T) {
	m := offline(t, 500)
	m.Update(tea.WindowSizeMsg{Width: 80, Height: 24})
	if got, want := m.feed.pending.sample, namesOf(m.rows[:10]); !slices.Equal(got, want) {
		t.Errorf("sampled %v, want %v", got, want)
	}
}

func TestMeterTurnsCPUTimeIntoPercent(t *testing.T) {
	var s meter
	for i, cpu := range []int64{1000, 1040, 3040, 7040} {
		s.record(&api.Usage{CPUMS: cpu, MemoryBytes: 3 << 20}, time.Unix(int64(4*i), 0))
	}
	if got, want := sparkline(s.cpu, 8, idleCPU).Text+" "+s.cpuText()+" "+s.memoryText(), "▂▅█ 100% 3.0 MiB"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestTheCostGaugeFollowsTodayAndOutlastsIt(t *testing.T) {
	m, first := offline(t, 1), time.Date(2026, 3, 1, 12, 0, 0, 0, time.Local)
	m.preview.costs = dailyCosts([]api.StatsRow{{Key: "2026-03-13", Cost: new(2.0)}}, first)
	for want, budget := range map[string]*api.Budget{
		"cost ▁▁▁▁▁▁▁▁▁▁▁▁█▁ $2.00 in 14 days": nil,
		"cost ▁▁▁▁▁▁▁▁▁▁▁▁██ $2.00 today":      {CostTodayUSD: new(2.0)},
	} {
		m.rows[0].Budget = budget
		if got := strings.TrimSpace(ansi.Strip(m.line(100, m.gauges(m.rows[0], 100)...))); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestTimelinePlacesRunsByTheirTime(t *testing.T) {
	now := time.Date(2026, 3, 2, 12, 0, 0, 0, time.UTC)
	run := func(ago, hours float64, outcome ledger.Outcome) api.Run {
		began := now.Add(-time.Duration(ago * float64(time.Hour)))
		return api.Run{Harness: "job", StartedAt: began, EndedAt: began.Add(time.Duration(hours * float64(time.Hour))), Outcome: outcome}
	}
	all := []api.Run{run(1.5, 0, ledger.Running), run(5.5, 0, ledger.Success), run(11.5, 2, ledger.Failed), run(17.5, 0, ledger.Missed), run(30, 7.5, ledger.Success)}
	rows := new(timeline).draw(&model{now: now}, all, &all[1], 34, 5)
	if got, want := rows[1], " job     ■■····○·····━━✖···◆···━━ "; got != want {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func BenchmarkKey(b *testing.B) {
	m := offline(b, 500)
	m.Update(tea.WindowSizeMsg{Width: 200, Height: 60})
	for b.Loop() {
		press(m, "j")
		m.View()
	}
}
