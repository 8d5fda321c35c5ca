package units

import (
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"harness/internal/config"
	"harness/internal/paths"
	"harness/systemd"
)

func translator() Translator {
	return New(paths.Layout{Home: "/home/u", State: "/home/u/.local/state/harness", Runtime: "/run/user/7/harness",
		Socket: "/run/user/7/harness.sock", Prefix: "harness"}, "/home/u/.config/harness/harness.toml")
}

func TestNames(t *testing.T) {
	tr := translator()
	for got, want := range map[string]string{
		tr.ServiceName("web"):         "harness-web.service",
		tr.ServiceName("code-rev_1"):  "harness-code-rev_1.service",
		tr.ServiceName("shop/api"):    "harness-shop:api.service",
		tr.ServiceName("a b%$"):       `harness-a\x20b\x25\x24.service`,
		tr.PinName("code-rev"):        `harness-code\x2drev.slice`,
		tr.TimerName("nightly-sweep"): "harness.cron-nightly-sweep.timer",
	} {
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestEveryNameHasItsOwnValidUnits(t *testing.T) {
	tr, random := translator(), rand.New(rand.NewPCG(1, 2))
	valid := regexp.MustCompile(`^[A-Za-z0-9:_.\\-]{1,215}$`)
	pieces := []string{"a", "-", "_", "/", ":", `\`, `\x2d`, `\x5f`, "x2d", " ", "@", "日", "\xff", ".", strings.Repeat("a", 79)}
	owners := map[string]string{}
	for range 20_000 {
		name := ""
		for range 1 + random.IntN(6) {
			name += pieces[random.IntN(len(pieces))]
		}
		for _, unit := range []string{tr.ServiceName(name), tr.PinName(name), tr.TimerName(name)} {
			if owner, taken := owners[unit]; !valid.MatchString(unit) || taken && owner != name {
				t.Fatalf("%q has the unit %s (also: %q)", name, unit, owner)
			}
			owners[unit] = name
		}
	}
}

func TestOnlyTheUnitsOwnSettingsChangeIt(t *testing.T) {
	base := config.Harness{Name: "a", Restart: config.RestartAlways, StopGrace: time.Second}
	for what, c := range map[string]struct {
		edit    func(*config.Harness)
		changes bool
	}{
		"the user's text": {func(h *config.Harness) {
			h.Args, h.Argv, h.Prompt, h.Description = []string{"marker"}, []string{"marker"}, "marker", "marker"
			h.Env, h.Workdir = map[string]string{"KEY": "marker"}, "/marker"
		}, false},
		"a live limit": {func(h *config.Harness) { h.Limits.MemoryMax = 1 << 30 }, false},
		"nice":         {func(h *config.Harness) { h.Limits.Nice = 5 }, true},
		"restart":      {func(h *config.Harness) { h.Restart = config.RestartOnFailure }, true},
		"a trigger":    {func(h *config.Harness) { h.Triggers = []string{"webhook.ci"} }, true},
		"stop_grace":   {func(h *config.Harness) { h.StopGrace = time.Minute }, true},
		"a sandbox":    {func(h *config.Harness) { h.Sandbox = &config.Sandbox{} }, true},
	} {
		h := base
		c.edit(&h)
		s := translator().Service(&h)
		if changed := s.Fingerprint() != translator().Service(&base).Fingerprint(); changed != c.changes || strings.Contains(s.String(), "marker") {
			t.Errorf("%s: changed = %v\n%s", what, changed, s)
		}
	}
}

func TestWhatASandboxMayWrite(t *testing.T) {
	tr := translator()
	tr.StateDirs = func(kind config.Kind, home string) []string {
		if kind != config.KindClaudeCode {
			return nil
		}
		return []string{home + "/.claude", home + "/.claude.json"}
	}
	for _, c := range []struct {
		h             config.Harness
		write, create []string
	}{
		{config.Harness{Workdir: "/srv/x"}, []string{"/srv/x"}, nil},
		{config.Harness{Workdir: "/home/u"}, nil, nil},
		{config.Harness{Workdir: "/"}, nil, nil},
		{config.Harness{Workdir: "/srv/runs/r-{{run.id}}/x", WorkdirTemplated: true}, []string{"/srv/runs"}, []string{"/srv/runs"}},
		{config.Harness{Workdir: "/home/u", Kind: config.KindClaudeCode}, []string{"/home/u/.claude", "/home/u/.claude.json"}, []string{"/home/u/.claude"}},
	} {
		c.h.Sandbox = &config.Sandbox{}
		s := tr.Service(&c.h).Sandbox
		own := func(path string) bool { return systemd.Within(path, tr.layout.Runtime) }
		if write, create := slices.DeleteFunc(s.Write, own), slices.DeleteFunc(s.Create, own); !slices.Equal(write, c.write) || !slices.Equal(create, c.create) {
			t.Errorf("workdir %s: writes %v and creates %v", c.h.Workdir, write, create)
		}
	}
}
